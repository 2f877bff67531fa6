/* Who gets which x87 and SSE state: handlers, threads, children and new programs. */
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../unit_state.h"
#include "parts.h"

static void show(const char *who, struct unit_state state)
{
    printf("%s: control %x, status %x, tags %x, MXCSR %x, stack %lx\n", who, state.control,
           state.status, state.tags, state.mxcsr, state.stack);
}

static struct unit_state in_handler;

static void disturb(int number)
{
    in_handler = take_unit();
    fill_unit(number);
}

static void edit_saved_state(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    fpregset_t saved = ((ucontext_t *)context)->uc_mcontext.fpregs;
    saved->cwd ^= 0xc00;
    saved->mxcsr ^= 0x6000;
    saved->_st[2].significand[3] ^= 0x1234;
}

static void mask_and_retry(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    fpregset_t saved = ((ucontext_t *)context)->uc_mcontext.fpregs;
    in_handler = take_unit();
    saved->mxcsr |= 0x1f80;
    saved->cwd |= 0x3f;
    saved->swd &= 0x7f00;
}

void handlers(void)
{
    signal(SIGUSR1, disturb);
    fill_unit(1);
    raise(SIGUSR1);
    show("after a handler", take_unit());
    show("in it", in_handler);

    struct sigaction action = {.sa_sigaction = edit_saved_state, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    fill_unit(2);
    raise(SIGUSR1);
    show("after an edit", take_unit());

    action.sa_sigaction = mask_and_retry;
    sigaction(SIGFPE, &action, NULL);
    static const uint32_t sse_traps = 0x1d80;
    static const uint16_t x87_traps = 0x37b;
    double quotient = 1;
    __asm__ volatile("ldmxcsr %1; divsd %2, %0"
                     : "+x"(quotient)
                     : "m"(sse_traps), "x"(0.0)
                     : "memory");
    show("after an SSE exception", take_unit());
    show("in its handler", in_handler);
    printf("the retry gave %g\n", quotient);

    /* The exception stays pending through a system call and a signal, until the fwait. */
    signal(SIGUSR1, disturb);
    __asm__ volatile("fldcw %0; fldz; fld1; fdiv %%st(1), %%st" : : "m"(x87_traps) : "memory");
    raise(SIGUSR1);
    __asm__ volatile("fwait" : : : "memory");
    show("after an x87 exception", take_unit());
    show("in its handler", in_handler);
}

#define THREADS 3
static struct unit_state at_start[THREADS], at_end[THREADS];
static unsigned filled;

static void *keep_state(void *argument)
{
    const uintptr_t member = (uintptr_t)argument;
    at_start[member] = take_unit();
    fill_unit(member + 1);
    /* On one core, only the timer can end this wait. */
    __atomic_fetch_add(&filled, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&filled, __ATOMIC_SEQ_CST) < THREADS)
        continue;
    sched_yield();
    at_end[member] = take_unit();
    return NULL;
}

void switches(void)
{
    pthread_t threads[THREADS];
    set_modes(3);
    for (uintptr_t member = 0; member < THREADS; member++)
        pthread_create(&threads[member], NULL, keep_state, (void *)member);
    for (size_t member = 0; member < THREADS; member++)
        pthread_join(threads[member], NULL);
    show("the parent", take_unit());
    for (size_t member = 0; member < THREADS; member++) {
        show("a thread's start", at_start[member]);
        show("its end", at_end[member]);
    }
}

void after_exec(void)
{
    show("a new program", take_unit());
}

void processes(void)
{
    fill_unit(1);
    if (fork() == 0) {
        show("a child", take_unit());
        fflush(stdout);
        fill_unit(2);
        execl("/proc/self/exe", "parts", "after_exec", NULL);
        _exit(1);
    }
    wait(NULL);
    show("its parent", take_unit());
}
