/* Debian's memcached, unmodified, with THREADS workers, and client threads that reach it over the
 * guest's loopback TCP. Each client sends REQUESTS SETs on its own KEYS, and then as many GETs, one
 * at a time. With `sets` the GETs are left out. At the end every value is checked. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "../../lib/threads.h"

#define PORT 11211
#define VALUE_SIZE 100
#define MESSAGE_SIZE 256
#define CONNECT_TRIES 10000

static struct client {
    int connection;
    uint32_t *sets; /* of each key */
    uint64_t random;
} __attribute__((aligned(64))) clients[MAX_THREADS];
static uint64_t requests, keys, *latencies;
static unsigned client_count;

static pid_t start_server(uint64_t workers)
{
    char count[24];
    snprintf(count, sizeof count, "%lu", workers);
    char *words[] = {"memcached", "-u", "root", "-l", "127.0.0.1", "-m", "1024", "-t", count, NULL};
    pid_t server;
    TWZ_CHECK(posix_spawn(&server, "/usr/bin/memcached", NULL, NULL, words, NULL) == 0);
    return server;
}

static int connect_when_ready(pid_t server)
{
    const struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    for (int tries = 0; tries < CONNECT_TRIES && waitpid(server, NULL, WNOHANG) == 0; tries++) {
        const int connection = socket(AF_INET, SOCK_STREAM, 0);
        TWZ_CHECK(connection >= 0);
        if (connect(connection, (const struct sockaddr *)&address, sizeof address) == 0) {
            TWZ_CHECK(setsockopt(connection, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
            return connection;
        }
        close(connection);
        usleep(2000);
    }
    twz_printf("memcached did not start\n");
    exit(1);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000UL + time.tv_nsec;
}

/* Gives the ns until the whole of the expected answer has come. */
static uint64_t exchange(unsigned client, const char *request, const char *expected)
{
    char answer[MESSAGE_SIZE];
    const ssize_t size = (ssize_t)strlen(request), answer_size = (ssize_t)strlen(expected);
    const uint64_t start = now();
    TWZ_CHECK(write(clients[client].connection, request, size) == size);
    for (ssize_t done = 0, part; done < answer_size; done += part) {
        part = read(clients[client].connection, answer + done, answer_size - done);
        TWZ_CHECK(part > 0 && memcmp(answer + done, expected + done, part) == 0);
    }
    return now() - start;
}

static uint64_t value_of(unsigned client, uint64_t key)
{
    return fold(fold(0, key * MAX_THREADS + client), clients[client].sets[key]);
}

static uint64_t set(unsigned client, uint64_t key)
{
    char request[MESSAGE_SIZE];
    clients[client].sets[key]++;
    snprintf(request, sizeof request, "set %u:%lu 0 0 %d\r\n%0*lx\r\n", client, key, VALUE_SIZE,
             VALUE_SIZE, value_of(client, key));
    return exchange(client, request, "STORED\r\n");
}

static uint64_t get(unsigned client, uint64_t key)
{
    char request[MESSAGE_SIZE], expected[MESSAGE_SIZE];
    snprintf(request, sizeof request, "get %u:%lu\r\n", client, key);
    snprintf(expected, sizeof expected, "VALUE %u:%lu 0 %d\r\n%0*lx\r\nEND\r\n", client, key,
             VALUE_SIZE, VALUE_SIZE, value_of(client, key));
    return exchange(client, request, expected);
}

static void load(unsigned client)
{
    clients[client].sets = zeroed(keys, sizeof(uint32_t));
    clients[client].random = fold(0, client);
    for (uint64_t key = 0; key < keys; key++)
        set(client, key);
}

static void set_some(unsigned client)
{
    for (uint64_t n = 0; n < requests; n++)
        latencies[client * requests + n] = set(client, draw(&clients[client].random, keys));
}

static void get_some(unsigned client)
{
    for (uint64_t n = 0; n < requests; n++)
        latencies[(client_count + client) * requests + n] =
            get(client, draw(&clients[client].random, keys));
}

static void get_all(unsigned client)
{
    for (uint64_t key = 0; key < keys; key++)
        get(client, key);
}

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void report(const char *operation, uint64_t *samples)
{
    static const unsigned ranks[] = {50, 95};
    const uint64_t count = client_count * requests;
    qsort(samples, count, sizeof *samples, compare);
    for (unsigned n = 0; n < sizeof ranks / sizeof *ranks; n++) {
        const uint64_t place = (count * ranks[n] + 99) / 100 - 1;
        char row[32];
        snprintf(row, sizeof row, "%s_p%u", operation, ranks[n]);
        twz_row("memcached", row, "", (double)samples[place] / 1000, "us", count);
    }
}

int main(int argc, char **argv)
{
    requests = number_argument(argc, argv, 1, "the requests", 200, 1 << 24);
    client_count = number_argument(argc, argv, 2, "the clients", 1, MAX_THREADS);
    const pid_t server =
        start_server(number_argument(argc, argv, 3, "the threads", 1, MAX_THREADS));
    keys = number_argument(argc, argv, 4, "the keys", 100, 1 << 18);
    const bool gets = argc <= 5;
    TWZ_CHECK(gets || strcmp(argv[5], "sets") == 0);
    latencies = zeroed(2 * requests * client_count, sizeof *latencies);
    for (unsigned n = 0; n < client_count; n++)
        clients[n].connection = connect_when_ready(server);
    run_threads(client_count, load);

    twz_setup_done();
    twz_region_begin("work");
    run_in_region("set", client_count, set_some);
    if (gets)
        run_in_region("get", client_count, get_some);
    twz_region_end("work");

    run_threads(client_count, get_all);
    TWZ_CHECK(kill(server, SIGKILL) == 0 && waitpid(server, NULL, 0) == server);
    report("set", latencies);
    if (gets)
        report("get", latencies + client_count * requests);
    printf("%lu requests on %lu keys\n", (1 + gets) * requests * client_count, keys * client_count);
    return 0;
}
