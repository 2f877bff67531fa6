/* kernels-unseen [PASSES]: programs that were first run after the quick engine's model was final.
 * They stay a fair test only while no change to the model is made for their sake. */
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <twz/persist.h>

#include "../../lib/kernels.h"

#define NODES 20000
#define DEGREE 4
#define GRID 96
#define POINTS 512
#define TEXT_SIZE 8000

static char text[TEXT_SIZE + 1];
static uint32_t (*edges)[DEGREE];
static double (*plane)[GRID];
static uint64_t *log_file;
static regex_t pattern;

static uint64_t sieve(void)
{
    static char composite[20000];
    uint64_t primes = 0;
    memset(composite, 0, sizeof composite);
    for (size_t n = 2; n < sizeof composite; n++) {
        primes += !composite[n];
        for (size_t multiple = n * n; !composite[n] && multiple < sizeof composite; multiple += n)
            composite[multiple] = 1;
    }
    return primes;
}

static uint64_t checksum(void)
{
    static uint32_t table[256];
    for (uint32_t n = 0; n < 256; n++) {
        table[n] = n;
        for (int bit = 0; bit < 8; bit++)
            table[n] = table[n] >> 1 ^ (table[n] & 1 ? 0xedb88320 : 0);
    }
    uint32_t crc = ~0U;
    for (int n = 0; n < TEXT_SIZE; n++)
        crc = table[(crc ^ text[n]) & 0xff] ^ crc >> 8;
    return crc;
}

static int queens_from(int row, unsigned columns, unsigned rising, unsigned falling)
{
    int found = row == 8;
    for (unsigned column = 1; row < 8 && column < 256; column <<= 1)
        if (((columns | rising | falling) & column) == 0)
            found += queens_from(row + 1, columns | column, (rising | column) << 1,
                                 (falling | column) >> 1);
    return found;
}

static uint64_t queens(void)
{
    return queens_from(0, 0, 0, 0);
}

static uint64_t edit_distance(void)
{
    enum { LENGTH = 80 };
    int rows[2][LENGTH + 1] = {{0}};
    for (int i = 1; i <= LENGTH; i++) {
        int *now = rows[i % 2], *before = rows[1 - i % 2];
        now[0] = i;
        for (int j = 1; j <= LENGTH; j++) {
            int best = before[j - 1] + (text[i] != text[500 + j]);
            best = before[j] + 1 < best ? before[j] + 1 : best;
            now[j] = now[j - 1] + 1 < best ? now[j - 1] + 1 : best;
        }
    }
    return rows[LENGTH % 2][LENGTH];
}

static uint64_t priority_queue(void)
{
    static uint32_t heap[1024];
    uint64_t sum = 0;
    for (uint32_t n = 0; n < 900; n++) {
        uint32_t place = 1, value = heap[1] + scattered(n) % 4096;
        sum += heap[1];
        for (uint32_t child = 2; child + 1 < COUNT(heap); place = child, child *= 2) {
            child += heap[child + 1] < heap[child];
            if (heap[child] >= value)
                break;
            heap[place] = heap[child];
        }
        heap[place] = value;
    }
    return sum;
}

static uint64_t graph_search(void)
{
    static uint32_t queue[NODES];
    static char seen[NODES];
    uint32_t count = 1;
    memset(seen, 0, sizeof seen);
    for (uint32_t next = 0; next < count && next < 4000; next++) {
        for (int edge = 0; edge < DEGREE; edge++) {
            uint32_t node = edges[queue[next]][edge];
            if (node != 0 && !seen[node]) {
                seen[node] = 1;
                queue[count++] = node;
            }
        }
    }
    return count;
}

static uint64_t stencil(void)
{
    for (int row = 1; row < GRID - 1; row++)
        for (int column = 1; column < GRID - 1; column++)
            plane[row][column] = 0.25 * (plane[row - 1][column] + plane[row + 1][column] +
                                         plane[row][column - 1] + plane[row][column + 1]);
    return (uint64_t)plane[40][40];
}

static uint64_t fourier(void)
{
    static float real[POINTS], imaginary[POINTS];
    for (int n = 0; n < POINTS; n++)
        real[n] = imaginary[n] = text[n];
    for (int span = POINTS / 2; span > 0; span /= 2) {
        for (int k = 0; k < span; k++) {
            float angle = (float)M_PI * (float)k / (float)span, c = cosf(angle), s = -sinf(angle);
            for (int n = k; n < POINTS; n += 2 * span) {
                float x = real[n] - real[n + span], y = imaginary[n] - imaginary[n + span];
                real[n] += real[n + span];
                imaginary[n] += imaginary[n + span];
                real[n + span] = x * c - y * s;
                imaginary[n + span] = x * s + y * c;
            }
        }
    }
    return (uint64_t)real[0];
}

static uint64_t modular_power(void)
{
    uint64_t sum = 0;
    for (uint32_t n = 0; n < 40; n++) {
        uint64_t modulus = scattered(n + 9) | 1, base = n + 2, result = 1;
        for (uint32_t exponent = scattered(n); exponent != 0; exponent /= 2) {
            result = exponent % 2 ? result * base % modulus : result;
            base = base * base % modulus;
        }
        sum += result;
    }
    return sum;
}

static uint64_t compress(void)
{
    static uint16_t last_seen[4096];
    uint64_t output = 0;
    for (int place = 1; place < TEXT_SIZE - 20; output++) {
        uint32_t word = 0;
        memcpy(&word, text + place, 3);
        uint16_t *slot = &last_seen[word * 2654435761U >> 20];
        int length = 0;
        while (length < 18 && *slot < place && text[*slot + length] == text[place + length])
            length++;
        *slot = place;
        place += length < 3 ? 1 : length;
    }
    return output;
}

static uint64_t match(void)
{
    uint64_t found = 0;
    for (int n = 0; n < 12; n++)
        found += regexec(&pattern, text + TEXT_SIZE - 30 - n * 7, 0, NULL, 0) == 0;
    return found;
}

static uint64_t decimal(void)
{
    double sum = 0;
    for (uint32_t n = 1; n < 30; n++) {
        char digits[40];
        TWZ_CHECK(snprintf(digits, sizeof digits, "%.9g", scattered(n) / 777.0) > 0);
        sum += strtod(digits, NULL);
    }
    return (uint64_t)sum;
}

static uint64_t growing_buffers(void)
{
    char *buffers[16] = {NULL};
    size_t sizes[16] = {0};
    for (uint32_t n = 0; n < 400; n++) {
        uint32_t which = scattered(n) % 16, more = scattered(n + 1) % 200;
        char *grown = realloc(buffers[which], sizes[which] + more + 1);
        TWZ_CHECK(grown != NULL);
        memmove(grown + sizes[which], text + n, more);
        buffers[which] = grown;
        sizes[which] += more;
    }
    for (int n = 0; n < 16; n++)
        free(buffers[n]);
    return sizes[3];
}

static uint64_t files(void)
{
    char line[64];
    uint64_t sum = 0;
    FILE *file = fopen("/nvm/lines", "w+");
    TWZ_CHECK(file != NULL);
    for (int n = 0; n < 150; n++)
        TWZ_CHECK(fwrite(text + n, 1, 50, file) == 50 && fputc('\n', file) != EOF);
    TWZ_CHECK(fsync(fileno(file)) == 0 && fseek(file, 0, SEEK_SET) == 0);
    while (fgets(line, sizeof line, file) != NULL)
        sum += (uint8_t)line[7];
    return sum + fclose(file);
}

static volatile sig_atomic_t signals_seen;

static void count_signal(int number)
{
    signals_seen += number;
}

static void *signal_self(void *unused)
{
    for (int n = 0; n < 10; n++)
        TWZ_CHECK(raise(SIGUSR1) == 0);
    return unused;
}

static uint64_t threads_and_signals(void)
{
    for (int n = 0; n < 3; n++) {
        pthread_t thread = 0;
        TWZ_CHECK(pthread_create(&thread, NULL, signal_self, NULL) == 0 &&
                  pthread_join(thread, NULL) == 0);
    }
    return signals_seen;
}

static uint64_t streaming_log(void)
{
    uint64_t end = 8;
    for (uint32_t n = 0; n < 400; n++) {
        for (uint32_t words = 4 + scattered(n) % 28; words > 0; words--)
            twz_ntstore(&log_file[end++], n);
        twz_sfence();
        log_file[0] = end;
        twz_persist(log_file, sizeof *log_file);
    }
    return end;
}

static void prepare(void)
{
    static const char *const words[] = {"the ",  "object ", "of ", "a ",
                                        "view ", "maps ",   "42 ", "pointer, "};
    for (uint32_t size = 0, n = 0; size < TEXT_SIZE; n++)
        for (const char *next = words[scattered(n) % COUNT(words)]; *next != 0 && size < TEXT_SIZE;)
            text[size++] = *next++;
    edges = allocate(NODES * sizeof *edges);
    for (uint32_t n = 0; n < NODES * DEGREE; n++)
        edges[n / DEGREE][n % DEGREE] = scattered(n + 5) % NODES;
    plane = allocate(GRID * sizeof *plane);
    for (uint32_t n = 0; n < GRID * GRID; n++)
        plane[n / GRID][n % GRID] = scattered(n) % 1000;
    log_file = memset(map_new_file(1 << 17), 0, 1 << 17);
    TWZ_CHECK(regcomp(&pattern, "(view|object) [a-z]+ [0-9]+ the", REG_EXTENDED | REG_NOSUB) == 0);
    TWZ_CHECK(signal(SIGUSR1, count_signal) != SIG_ERR);
}

int main(int argc, char **argv)
{
    static const struct kernel kernels[] = {
        {"sieve", sieve},
        {"checksum", checksum},
        {"queens", queens},
        {"edit_distance", edit_distance},
        {"priority_queue", priority_queue},
        {"graph_search", graph_search},
        {"stencil", stencil},
        {"fourier", fourier},
        {"modular_power", modular_power},
        {"compress", compress},
        {"match", match},
        {"decimal", decimal},
        {"growing_buffers", growing_buffers},
        {"files", files},
        {"threads_and_signals", threads_and_signals},
        {"streaming_log", streaming_log},
    };
    prepare();
    return run_kernels(kernels, COUNT(kernels), argc, argv);
}
