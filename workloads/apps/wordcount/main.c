/* Word count as map and reduce, with no persistence code. Each thread counts its share of the text
 * PASSES times into a table of its own, and then merges its share of the words from all tables.
 * The text's generator knows the right counts. */
#include <string.h>

#include "../../lib/threads.h"

#define VOCABULARY_BITS 12
#define VOCABULARY (1 << VOCABULARY_BITS)
#define SLOTS (2 * VOCABULARY)
#define LONGEST_WORD 12

struct entry {
    const char *word; /* in the text; NULL in a free slot */
    uint32_t length;
    uint32_t hash;
    uint64_t count;
};

static char *text;
static size_t text_size;
static uint64_t passes, written[VOCABULARY];
static unsigned threads;
static struct entry *mapped[MAX_THREADS], *reduced[MAX_THREADS];
static pthread_barrier_t all_mapped;

/* Three letters tell words apart, and some more make their lengths differ. Ends with a space. */
static size_t spell(char *to, unsigned word)
{
    const size_t length = 3 + fold(0, word) % (LONGEST_WORD - 2);
    for (size_t n = 0; n < length; n++)
        to[n] = (char)('a' + (word >> n % 3 * 4 & 15) + n / 3);
    to[length] = ' ';
    return length + 1;
}

/* As in prose, a word's frequency falls with about the inverse of its rank. */
static void write_text(size_t room)
{
    uint64_t random = 0;
    text = zeroed(room, 1);
    while (text_size + LONGEST_WORD < room) {
        const unsigned word = draw(&random, 2 << draw(&random, VOCABULARY_BITS));
        text_size += spell(text + text_size, word);
        written[word]++;
    }
}

static struct entry scan(const char *word)
{
    struct entry entry = {.word = word, .hash = 2166136261, .count = 1}; /* FNV-1a */
    for (; word[entry.length] != ' '; entry.length++)
        entry.hash = (entry.hash ^ word[entry.length]) * 16777619;
    return entry;
}

static struct entry *slot_of(struct entry *table, const struct entry *sought)
{
    for (uint32_t place = sought->hash;; place++) {
        struct entry *slot = &table[place % SLOTS];
        if (slot->word == NULL ||
            (slot->hash == sought->hash && memcmp(slot->word, sought->word, slot->length + 1) == 0))
            return slot;
    }
}

static void add(struct entry *table, const struct entry *entry)
{
    struct entry *slot = slot_of(table, entry);
    if (slot->word == NULL)
        *slot = *entry;
    else
        slot->count += entry->count;
}

static const char *share_start(unsigned thread)
{
    const char *start = text + text_size * thread / threads;
    while (start > text && start[-1] != ' ')
        start++;
    return start;
}

static void work(unsigned thread)
{
    const char *end = share_start(thread + 1);
    for (uint64_t pass = 0; pass < passes; pass++) {
        for (const char *next = share_start(thread); next < end;) {
            const struct entry entry = scan(next);
            add(mapped[thread], &entry);
            next += entry.length + 1;
        }
    }
    pthread_barrier_wait(&all_mapped);
    for (unsigned other = 0; other < threads; other++)
        for (const struct entry *entry = mapped[other]; entry < mapped[other] + SLOTS; entry++)
            if (entry->word != NULL && entry->hash % threads == thread)
                add(reduced[thread], entry);
}

int main(int argc, char **argv)
{
    passes = number_argument(argc, argv, 1, "the passes", 4, UINT32_MAX);
    threads = threads_argument(argc, argv, 2);
    write_text(1024 * number_argument(argc, argv, 3, "the text's KiB", 128, 900 << 10));
    for (unsigned thread = 0; thread < threads; thread++) {
        mapped[thread] = zeroed(SLOTS, sizeof(struct entry));
        reduced[thread] = zeroed(SLOTS, sizeof(struct entry));
    }
    TWZ_CHECK(pthread_barrier_init(&all_mapped, NULL, threads) == 0);

    twz_setup_done();
    twz_region_begin("work");
    run_threads(threads, work);
    twz_region_end("work");

    uint64_t words = 0, distinct = 0;
    for (unsigned word = 0; word < VOCABULARY; word++) {
        char letters[LONGEST_WORD + 1];
        spell(letters, word);
        const struct entry sought = scan(letters);
        const uint64_t count = slot_of(reduced[sought.hash % threads], &sought)->count;
        TWZ_CHECK(count == written[word] * passes);
        words += count;
        distinct += count > 0;
    }
    printf("%lu words, %lu distinct\n", words, distinct);
    return 0;
}
