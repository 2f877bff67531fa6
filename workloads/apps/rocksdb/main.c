/* Debian's db_bench, unmodified, loads THOUSANDS of keys, and then runs OPERATIONS of the
 * Prefix_dist mix (Cao et al., FAST 2020) on one thread. All data stay in the memtable. With LOG, a
 * folder such as /nvm, each write is synced to the write-ahead log there; without it there is no
 * log.
 *
 * The rows are db_bench's own figures. The region lies between its reports on the two phases. */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "../../lib/threads.h"

static FILE *start_bench(uint64_t operations, uint64_t keys, const char *log, pid_t *child)
{
    char reads[32], number[32], folder[256];
    snprintf(reads, sizeof reads, "--reads=%lu", operations);
    snprintf(number, sizeof number, "--num=%lu", keys);
    snprintf(folder, sizeof folder, "--db=%s/rocksdb", log == NULL ? "/tmp" : log);
    char *words[] = {
        "db_bench",
        "--benchmarks=fillseq,mixgraph",
        reads,
        number,
        folder,
        log == NULL ? "--disable_wal=1" : "--sync=1",
        "--write_buffer_size=1073741824",
        "--arena_block_size=1048576",
        "--compression_type=none",
        "--histogram=1",
        "--seed=1",
        "--key_size=48",
        "--key_dist_a=0.002312",
        "--key_dist_b=0.3467",
        "--keyrange_num=30",
        "--keyrange_dist_a=14.18",
        "--keyrange_dist_b=-2.917",
        "--keyrange_dist_c=0.0164",
        "--keyrange_dist_d=-0.08082",
        "--value_k=0.2615",
        "--value_sigma=25.45",
        "--iter_k=2.517",
        "--iter_sigma=14.236",
        "--mix_get_ratio=0.83",
        "--mix_put_ratio=0.14",
        "--mix_seek_ratio=0.03",
        NULL,
    };
    posix_spawn_file_actions_t actions;
    int ends[2];
    TWZ_CHECK(pipe(ends) == 0 && posix_spawn_file_actions_init(&actions) == 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/tmp/rocksdb.errors",
                                     O_WRONLY | O_CREAT, 0600);
    TWZ_CHECK(posix_spawn(child, "/usr/bin/db_bench", &actions, NULL, words, NULL) == 0);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

/* The rest of the next line that starts so */
static const char *line_after(FILE *output, const char *start)
{
    static char line[1024];
    while (fgets(line, sizeof line, output) != NULL) {
        if (strncmp(line, start, strlen(start)) == 0)
            return line + strlen(start);
    }
    twz_printf("db_bench ended before \"%s\". Its errors:\n", start);
    FILE *errors = fopen("/tmp/rocksdb.errors", "r");
    for (int letter; errors != NULL && (letter = getc(errors)) != EOF;)
        putchar(letter);
    exit(1);
}

static double number_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);
    TWZ_CHECK(found != NULL);
    return strtod(found + strlen(label), NULL);
}

int main(int argc, char **argv)
{
    const uint64_t operations = number_argument(argc, argv, 1, "the operations", 2000, 1 << 28);
    /* db_bench chooses an operation by its key's last three digits. */
    const uint64_t keys = 1000 * number_argument(argc, argv, 2, "the thousands of keys", 2, 2000);
    pid_t child;
    int status;
    FILE *output = start_bench(operations, keys, argc > 3 ? argv[3] : NULL, &child);
    TWZ_CHECK(output != NULL);
    line_after(output, "fillseq");

    twz_setup_done();
    twz_region_begin("work");
    const char *line = line_after(output, "mixgraph");
    twz_region_end("work");

    const double gets = number_after(line, "Gets:"), puts = number_after(line, "Puts:");
    TWZ_CHECK(gets + puts + number_after(line, "Seek:") == (double)operations);
    twz_row("rocksdb", "throughput", "", number_after(line, "micros/op"), "ops/s", operations);
    line_after(output, "Microseconds per write");
    line = line_after(output, "Percentiles:");
    twz_row("rocksdb", "write_p50", "", number_after(line, "P50:"), "us", (uint64_t)puts);
    twz_row("rocksdb", "write_p99", "", number_after(line, "P99:"), "us", (uint64_t)puts);
    while (getc(output) != EOF)
        continue;
    TWZ_CHECK(waitpid(child, &status, 0) == child && status == 0);
    printf("%.0f gets and %.0f puts on %lu keys\n", gets, puts, keys);
    return 0;
}
