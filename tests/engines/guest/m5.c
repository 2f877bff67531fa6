/* Runs its arguments as calls of libm5, with a loop of 2,000 instructions for each `work`. */
#include <gem5/m5ops.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <twz/region.h>
#include <unistd.h>

#define ROOM (1 << 16)

static __attribute__((noinline)) void work(long rounds)
{
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
}

/* The pages are untouched, or else shared with a parent that must not see the data. */
static void copy(const char *name)
{
    char *data = mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    data[0] = 'p';
    if (fork() == 0) {
        const uint64_t size = m5_read_file(data, ROOM, 3);
        m5_write_file(data, 5, 0, name);
        m5_write_file(data + 5, size - 5, 5, name);
        _exit(0);
    }
    wait(NULL);
    putchar(data[0]);
}

#define IS(name) (strcmp(*word, name) == 0)

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (char **word = argv + 1; word < argv + argc; word++) {
        if (IS("work"))
            work(1000);
        else if (IS("long"))
            work(200000);
        else if (IS("begin"))
            m5_work_begin(strtoul(*++word, NULL, 0), 0);
        else if (IS("end"))
            m5_work_end(strtoul(*++word, NULL, 0), 0);
        else if (IS("reset"))
            m5_reset_stats(0, 0);
        else if (IS("dump"))
            m5_dump_stats(0, 0);
        else if (IS("both"))
            m5_dump_reset_stats(0, 0);
        else if (IS("every"))
            m5_dump_reset_stats(0, strtoul(*++word, NULL, 0));
        else if (IS("exit"))
            m5_exit(strtoul(*++word, NULL, 0));
        else if (IS("fail"))
            m5_fail(0, 7);
        else if (IS("checkpoint"))
            m5_checkpoint(0, 0);
        else if (IS("switch"))
            m5_switch_cpu();
        else if (IS("time"))
            printf("%lu\n", m5_rpns());
        else if (IS("copy"))
            copy(*++word);
        else if (IS("overwrite"))
            m5_read_file((void *)"constant", 4, 0);
        else if (IS("quiesce"))
            TWZ_M5_CALL(0x01, 0, 0, 0, 0);
        else if (IS("open"))
            twz_region_begin(*++word);
        else if (IS("close"))
            twz_region_end(*++word);
        else if (IS("row"))
            twz_row("table", "row", "variant", 1, "ns", 1);
        else
            puts(*word);
    }
    return 0;
}
