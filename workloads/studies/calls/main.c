/* Simurgh's call costs. docs/method.md describes each loop. */
#include <twz/bench.h>
#include <twz/twz.h>

#include "entries.h"

#ifdef TWZ_LINUX
#include <errno.h>
#include <sys/syscall.h>
#define STEADY "linux-steady"
#define ONE_SHOT "linux"
#else
#define STEADY "steady"
#define ONE_SHOT "one-shot"
#endif

#define PASSES 9
#define CALLS 128

static long passes;
static twz_module module;

#define MEASURE_BOTH(name, operation)                                                              \
    static __attribute__((noinline, aligned(64))) void measure_##name(void)                        \
    {                                                                                              \
        __attribute__((unused)) const uintptr_t entries = module;                                  \
        TWZ_MEASURE(#name ".steady", passes, , TWZ_REPEAT(CALLS, operation))                       \
        TWZ_MEASURE(#name ".one-shot", passes, , operation)                                        \
    }

MEASURE_BOTH(nothing, )

static void row(const char *name, const char *variant, const char *method, uint64_t calls)
{
    char region[64];
    char baseline[64];
    twz_row_timed("calls", name, variant, "cycles",
                  twz_format(region, sizeof region, "%s.%s", name, method),
                  twz_format(baseline, sizeof baseline, "nothing.%s", method), calls);
}

static void rows(const char *name)
{
    row(name, STEADY, "steady", CALLS);
    row(name, ONE_SHOT, "one-shot", 1);
}

#ifdef TWZ_LINUX

/* Linux has no empty call. This one has a place in its table, where it only returns ENOSYS. */
MEASURE_BOTH(empty_syscall, twz_syscall(SYS_tuxcall, 0, 0, 0))
MEASURE_BOTH(getuid, twz_syscall(SYS_getuid, 0, 0, 0))

static void measure_all(void)
{
    TWZ_CHECK(twz_syscall(SYS_tuxcall, 0, 0, 0) == -ENOSYS);

    twz_setup_done();
    measure_nothing();
    measure_empty_syscall();
    measure_getuid();

    rows("empty_syscall");
    rows("getuid");
}

#else

static __attribute__((noinline, aligned(64))) void empty_function(void)
{
    __asm__ volatile("");
}

/* With no arguments to set up, unlike twz_jmpp */
static inline void bare_jmpp(uintptr_t entry)
{
    __asm__ volatile(TWZ_ASM_JMPP("%V0") : : "r"(entry) : "cc", "memory");
}

static inline void bare_syscall(void)
{
    __asm__ volatile("syscall" : : : "rcx", "r11", "memory");
}

MEASURE_BOTH(call_ret, empty_function())
MEASURE_BOTH(jmpp_pret, bare_jmpp(twz_entry(entries, ENTRY_BARE)))
MEASURE_BOTH(empty_protected_call, twz_jmpp(twz_entry(entries, ENTRY_EMPTY), 0, 0, 0, 0))
MEASURE_BOTH(empty_syscall, twz_syscall(TWZ_SYS_NULL, 0, 0, 0))

static void bypass_kernel(bool bypass)
{
    twz_jmpp(twz_entry(module, ENTRY_BYPASS_KERNEL), bypass, 0, 0, 0);
    TWZ_CHECK(twz_syscall(TWZ_SYS_NULL, 0, 0, 0) == (bypass ? TWZ_SYS_NULL : 0));
}

static __attribute__((noinline, aligned(64))) void measure_syscall_sysret(void)
{
    bypass_kernel(true);
    TWZ_MEASURE("syscall_sysret.steady", passes, , TWZ_REPEAT(CALLS, bare_syscall()))
    TWZ_MEASURE("syscall_sysret.one-shot", passes, , bare_syscall())
    bypass_kernel(false);
}

static void measure_all(void)
{
    TWZ_CHECK(twz_load_protected("calls", &module) == 0);

    twz_setup_done();
    measure_nothing();
    measure_call_ret();
    measure_jmpp_pret();
    measure_empty_protected_call();
    measure_syscall_sysret();
    measure_empty_syscall();

    rows("call_ret");
    rows("jmpp_pret");
    rows("empty_protected_call");
    rows("syscall_sysret");
    rows("empty_syscall");
    twz_row_timed("calls", "marks", "one-shot", "cycles", "nothing.one-shot", NULL, 1);
}

#endif

int main(int argc, char **argv)
{
    passes = PASSES * (argc > 1 ? atol(argv[1]) : 1);
    TWZ_CHECK(passes > 0);
    measure_all();
    return 0;
}
