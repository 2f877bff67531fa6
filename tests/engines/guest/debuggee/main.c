/* For tests/engines/test_gdb.py. The argument "spin" waits for gdb to set `released`, "crash"
 * faults, and "threads" calls `scale` five times in each of two threads. */
#include <twz/twz.h>

volatile int released;
volatile long progress;
long offset = 1000;

__attribute__((noinline, optnone)) double scale(long count, double factor)
{
    double product = (double)count * factor;
    progress += count;
    return product;
}

__attribute__((noinline, optnone)) long outer(long count)
{
    return (long)scale(count, 1.5) + offset;
}

static void loop_tightly(void)
{
    __asm__ volatile("mov $20, %%ecx\n"
                     "each_turn: dec %%ecx\n"
                     "jnz each_turn"
                     :
                     :
                     : "rcx", "cc");
}

static void touch(char *fresh_page)
{
    __asm__ volatile("xor %%ecx, %%ecx; stc\n"
                     "first_touch: movb $7, (%0)\n"
                     "after_touch: adcb $0, (%0)"
                     :
                     : "a"(fresh_page)
                     : "rcx", "cc", "memory");
}

static int work(uint64_t number)
{
    for (int turn = 0; turn < 5; turn++)
        outer((long)number);
    return 0;
}

__attribute__((noinline)) static void race(void)
{
    __asm__ volatile("mov $20, %%ecx\n"
                     "1: lock incq progress(%%rip)\n"
                     "racing: lock decq progress(%%rip)\n"
                     "loop 1b"
                     :
                     :
                     : "rcx", "cc", "memory");
}

static int meet_and_work(uint64_t number)
{
    static int arrived;
    __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < 2)
        continue;
    race();
    return work(number);
}

static void work_on_two_cores(void)
{
    struct twz_thread other;
    TWZ_CHECK(twz_thread_spawn(&other, meet_and_work, 2, 0) == 0);
    meet_and_work(1);
    TWZ_CHECK(twz_thread_join(&other) == 0);
}

int main(int argc, char **argv)
{
    twz_printf("started\n");
    twz_setup_done();
    if (argc > 1 && argv[1][0] == 's')
        __asm__ volatile("spinning: incq progress(%rip); cmpl $0, released(%rip); je spinning");
    if (argc > 1 && argv[1][0] == 'c')
        __builtin_trap();
    if (argc > 1 && argv[1][0] == 't')
        work_on_two_cores();
    long sum = outer(4);
    loop_tightly();
    char *page = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
    touch(page);
    twz_module helper;
    TWZ_CHECK(twz_load_protected("the helper's", &helper) == 0);
    twz_printf("%ld %d %lu\n", sum, *page, twz_jmpp(twz_entry(helper, 0), 5, 0, 0, 0));
    return offset == 3 ? 3 : 0;
}
