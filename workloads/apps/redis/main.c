/* Redis in a process of its own, and client threads that reach it over the guest's loopback TCP.
 * Each client sends REQUESTS SETs on its own KEYS, and then as many GETs, one at a time.
 *
 * With LOG, a folder such as /nvm, Redis syncs its append-only file there before each reply. At the
 * end it is then killed and started again, and must still have every value. */
#include <hiredis.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "../../lib/threads.h"

#define SERVER "redis-server"
#define ADDRESS "127.0.0.1"
#define PORT 6379
#define LARGEST_VALUE 16384
#define HEAD_ROOM 128
#define CONNECT_TRIES 10000

int redis_main(int argc, char **argv);

static struct client {
    redisContext *connection;
    uint32_t *sets; /* of each key */
    uint64_t random;
} clients[MAX_THREADS];
static uint64_t requests, keys, value_size;
static unsigned client_count;
static const char *log_folder;

static pid_t start_server(void)
{
    const pid_t server = fork();
    TWZ_CHECK(server >= 0);
    if (server == 0) {
        execl("/proc/self/exe", SERVER, "--bind", ADDRESS, "--save", "", "--logfile",
              "/tmp/redis.log", "--maxclients", "128", "--dir", log_folder ? log_folder : "/tmp",
              "--appendonly", log_folder ? "yes" : "no", "--appendfsync", "always", NULL);
        _exit(1);
    }
    return server;
}

/* Redis accepts connections before it has loaded its log. */
static redisContext *connect_when_ready(pid_t server)
{
    for (int tries = 0; tries < CONNECT_TRIES && waitpid(server, NULL, WNOHANG) == 0; tries++) {
        redisContext *connection = redisConnect(ADDRESS, PORT);
        TWZ_CHECK(connection != NULL);
        redisReply *reply = connection->err ? NULL : redisCommand(connection, "DBSIZE");
        const int ready = reply != NULL && reply->type == REDIS_REPLY_INTEGER;
        freeReplyObject(reply);
        if (ready)
            return connection;
        redisFree(connection);
        usleep(2000);
    }
    twz_printf("Redis did not start. Its log:\n");
    FILE *log = fopen("/tmp/redis.log", "r");
    for (int letter; log != NULL && (letter = getc(log)) != EOF;)
        putchar(letter);
    exit(1);
}

static void connect_all(pid_t server)
{
    for (unsigned n = 0; n < client_count; n++)
        clients[n].connection = connect_when_ready(server);
}

static void kill_server(pid_t server)
{
    TWZ_CHECK(kill(server, SIGKILL) == 0 && waitpid(server, NULL, 0) == server);
    for (unsigned n = 0; n < client_count; n++)
        redisFree(clients[n].connection);
}

static void make_value(uint64_t *value, unsigned client, uint64_t key)
{
    const uint64_t seed = fold(fold(0, key * MAX_THREADS + client), clients[client].sets[key]);
    for (uint64_t n = 0; n * sizeof *value < value_size; n++)
        value[n] = seed + n;
}

/* Without hiredis, whose allocations would make the clients queue for the C library's one lock */
static void ask(unsigned client, const char *request, size_t size, const char *reply,
                size_t reply_size)
{
    char found[LARGEST_VALUE + HEAD_ROOM];
    const int socket = clients[client].connection->fd;
    for (ssize_t part; size != 0; request += part, size -= part)
        TWZ_CHECK((part = write(socket, request, size)) > 0);
    for (size_t done = 0; done < reply_size;) {
        const ssize_t part = read(socket, found + done, reply_size - done);
        TWZ_CHECK(part > 0 && memcmp(found + done, reply + done, part) == 0);
        done += part;
    }
}

/* These two write in Redis's protocol, and give the end. */
static char *put_command(char *to, const char *start, unsigned client, uint64_t key)
{
    char name[32];
    const int length = snprintf(name, sizeof name, "%u:%lu", client, key);
    return to + sprintf(to, "%s$%d\r\n%s\r\n", start, length, name);
}

static char *put_value(char *to, unsigned client, uint64_t key)
{
    uint64_t value[LARGEST_VALUE / 8];
    make_value(value, client, key);
    to += sprintf(to, "$%lu\r\n", value_size);
    memcpy(to, value, value_size);
    return stpcpy(to + value_size, "\r\n");
}

static void set(unsigned client, uint64_t key)
{
    static const char reply[] = "+OK\r\n";
    char request[LARGEST_VALUE + HEAD_ROOM];
    clients[client].sets[key]++;
    const char *end =
        put_value(put_command(request, "*3\r\n$3\r\nSET\r\n", client, key), client, key);
    ask(client, request, end - request, reply, sizeof reply - 1);
}

static void get(unsigned client, uint64_t key)
{
    char request[HEAD_ROOM], reply[LARGEST_VALUE + HEAD_ROOM];
    const char *end = put_command(request, "*2\r\n$3\r\nGET\r\n", client, key);
    ask(client, request, end - request, reply, put_value(reply, client, key) - reply);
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
        set(client, draw(&clients[client].random, keys));
}

static void get_some(unsigned client)
{
    for (uint64_t n = 0; n < requests; n++)
        get(client, draw(&clients[client].random, keys));
}

static void get_all(unsigned client)
{
    for (uint64_t key = 0; key < keys; key++)
        get(client, key);
}

int main(int argc, char **argv)
{
    if (strcmp(argv[0], SERVER) == 0)
        return redis_main(argc, argv);
    requests = number_argument(argc, argv, 1, "the requests", 200, UINT32_MAX);
    client_count = number_argument(argc, argv, 2, "the clients", 1, MAX_THREADS);
    keys = number_argument(argc, argv, 3, "the keys", 100, 1 << 22);
    value_size = number_argument(argc, argv, 4, "a value's bytes", 100, LARGEST_VALUE);
    log_folder = argc > 5 ? argv[5] : NULL;
    pid_t server = start_server();
    connect_all(server);
    run_threads(client_count, load);

    twz_setup_done();
    twz_region_begin("work");
    run_in_region("set", client_count, set_some);
    run_in_region("get", client_count, get_some);
    twz_region_end("work");

    if (log_folder != NULL) {
        kill_server(server);
        server = start_server();
        connect_all(server);
    }
    run_threads(client_count, get_all);
    kill_server(server);
    printf("%lu requests on %lu keys\n", 2 * requests * client_count, keys * client_count);
    return 0;
}
