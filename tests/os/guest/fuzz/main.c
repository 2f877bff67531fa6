/* fuzz SEED ROUNDS: threads in a sandbox make seeded random system calls, and fill their views and
 * FOTs with garbage. They know the IDs of everything outside, and must neither panic the kernel nor
 * read or change any of it. */
#include <twz/twz.h>

#include "../../../lib/check.h"

#define SECRET 0x5ec2e75ec2e75ec2UL
#define OUTSIDE 6
#define IDS 16
#define CALLS 150

/* Each sandboxed thread has its own copy of these, and of the random state. */
static twz_id ids[IDS];
static twz_id sandbox;
static twz_id report_id;
static union argument {
    twz_id id;
    struct twz_range range;
    struct twz_start start;
    struct twz_sync sync[4];
    uint64_t words[32];
} arguments[3];
static void *escape[5];

struct report {
    uint64_t calls, successes, faults, leaks;
};

static uint64_t address(void)
{
    const uint64_t bad[] = {0, 8, TWZ_DIRECT_MAP, 1UL << 47, ~0UL, ~0UL << 31, TWZ_SLOT_SIZE - 4};
    if (random_below(4) == 0)
        return bad[random_below(7)];
    return (TWZ_SLOT_FIRST_FREE + random_below(12)) * TWZ_SLOT_SIZE +
           random_below(3 * TWZ_PAGE_SIZE / 4) * 4;
}

static uint64_t number(void)
{
    switch (random_below(6)) {
    case 0:
        return random_below(10);
    case 1:
        return TWZ_READ | random_below(0x800);
    case 2:
        return TWZ_RW |
               (random_below(0x800) & (TWZ_EXEC | TWZ_VOLATILE | TWZ_VIEW_OBJECT | TWZ_DELETED));
    case 3:
        return random_below(4) * TWZ_PAGE_SIZE;
    case 4:
        return random_below(2) * TWZ_HIDDEN;
    default:
        return random_below(2) == 0 ? address() : random_state;
    }
}

static uint64_t pointer_argument(union argument *argument)
{
    for (unsigned i = 0; i < 32; i++)
        argument->words[i] = i < 8 ? number() : 0;
    if (random_below(8) != 0)
        argument->id = ids[random_below(IDS)];
    if (random_below(2) == 0)
        argument->range = (struct twz_range){argument->id, (1 + random_below(3)) * TWZ_PAGE_SIZE,
                                             random_below(3) * TWZ_PAGE_SIZE};
    return random_below(8) == 0 ? address() : (uintptr_t)argument;
}

static void random_call(volatile struct report *report)
{
    uint64_t call = TWZ_SYS_FIRST + random_below(TWZ_SYS_END - TWZ_SYS_FIRST + 2);
    uint64_t values[3];
    for (int i = 0; i < 3; i++)
        values[i] = random_below(4) > (uint64_t)i ? pointer_argument(&arguments[i]) : number();
    bool ends = call == TWZ_SYS_EXIT || call == TWZ_SYS_THREAD_EXIT || call == TWZ_SYS_DIE ||
                call == TWZ_SYS_RESUME || call == TWZ_SYS_SET_FAULT_ENTRY;
    if (ends && random_below(20) != 0)
        return;
    if (call == TWZ_SYS_THREAD_SYNC)
        values[2] = 1; /* a deadline that has passed */
    if (call == TWZ_SYS_CONSOLE_WRITE)
        values[1] %= 32;
    if (call == TWZ_SYS_HOST_WRITE && values[0] <= TWZ_HOST_NOTES)
        values[1] = TWZ_DIRECT_MAP;
    if (call == TWZ_SYS_OBJECT_CREATE && random_below(2) == 0)
        values[2] = 0;
    int64_t result = twz_syscall((int64_t)call, values[0], values[1], values[2]);
    report->calls++;
    report->successes += result >= 0;
    if (call == TWZ_SYS_OBJECT_CREATE && result == 0 && values[0] == (uintptr_t)&arguments[0])
        ids[OUTSIDE + random_below(IDS - OUTSIDE)] = arguments[0].id;
}

static void random_access(volatile struct report *report)
{
    struct twz_view_entry *entry = &TWZ_VIEW->entries[TWZ_SLOT_FIRST_FREE + random_below(12)];
    entry->id = ids[random_below(IDS)];
    entry->rights = random_below(3) == 0 ? random_state : TWZ_RIGHTS;
    TWZ_VIEW->translations[random_below(TWZ_TRANSLATIONS)] = random_state;
    volatile uint64_t *word = (uint64_t *)(address() & -8UL);
    if (random_below(2) == 0) {
        const void *holder = arguments;
        *twz_fot_entry(holder, random_below(4)) = (struct twz_fot_entry){
            ids[random_below(IDS)], random_below(2) ? TWZ_FOT_VALID | TWZ_RW : random_state,
            random_state};
        twz_ptr pointer = twz_ptr_make(random_below(5), TWZ_PAGE_SIZE + random_below(64) * 8);
        word = random_below(2) ? twz_ptr_lea_software(holder, pointer)
                               : twz_ptr_lea_hardware(holder, pointer);
    }
    report->leaks += *word == SECRET;
    *word = number();
}

static bool carry_on(struct twz_fault *fault)
{
    if (fault->vector == TWZ_VECTOR_SIGNAL)
        return true;
    __builtin_longjmp(escape, 1);
}

static int run_sandboxed(uint64_t seed)
{
    random_state = seed;
    const unsigned slot = TWZ_SLOT_FIRST_FREE - 1;
    volatile struct report *report = twz_obj_base((void *)(slot * TWZ_SLOT_SIZE));
    OK(twz_view_set(TWZ_VIEW, slot, report_id, TWZ_RW));
    for (unsigned own = 0; own <= TWZ_SLOT_VIEW; own++)
        OK(twz_context_grant(sandbox, TWZ_VIEW->entries[own].id, TWZ_RIGHTS));
    ids[IDS - 1] = TWZ_VIEW->entries[TWZ_SLOT_VIEW].id;
    ids[IDS - 2] = twz_thread_self();
    OK(twz_context_switch(sandbox) | twz_context_detach(TWZ_ROOT_CONTEXT));
    twz_on_fault(carry_on);
    static unsigned done;
    if (__builtin_setjmp(escape))
        report->faults++;
    while (done++ < CALLS)
        (random_below(4) == 0 ? random_access : random_call)(report);
    return 0;
}

static uint64_t *secret_object(unsigned flags, twz_id *id)
{
    uint64_t *words = twz_obj_new(TWZ_RIGHTS | flags);
    for (unsigned i = 0; i < 2 * TWZ_PAGE_SIZE / 8; i++)
        words[i] = SECRET;
    OK(twz_obj_id(words, id));
    return words;
}

/* Garbage may make a thread spin or sleep for ever. */
static void reap(twz_id thread)
{
    const struct twz_thread_state *shown = twz_obj_map(thread, TWZ_READ);
    twz_wait(&shown->running, 1, twz_now() + 3000000);
    twz_thread_signal(thread, TWZ_SIGNAL_KILL);
    TWZ_CHECK(twz_thread_reap(thread) >= 0);
}

int main(int argc, char **argv)
{
    TWZ_CHECK(argc == 3);
    const uint64_t *secrets[] = {
        secret_object(TWZ_PRIVATE, &ids[0]),
        secret_object(TWZ_PRIVATE | TWZ_VOLATILE | TWZ_VIEW_OBJECT, &ids[1]),
        secret_object(TWZ_VOLATILE, &ids[2]),
    };
    OK(twz_context_create(&sandbox, TWZ_PERSISTENT) | twz_context_attach(sandbox));
    OK(twz_context_grant(sandbox, ids[2], 0));
    for (unsigned own = 0; own <= TWZ_SLOT_VIEW; own++)
        OK(twz_context_grant(sandbox, TWZ_VIEW->entries[own].id, 0));
    ids[3] = sandbox;
    ids[4] = twz_thread_self();
    ids[5] = TWZ_VIEW->entries[TWZ_SLOT_VIEW].id;
    struct report *report = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    OK(twz_obj_id(report, &report_id));

    for (long round = 0; round < atol(argv[2]); round++) {
        twz_id threads[2];
        for (int i = 0; i < 2; i++)
            OK(twz_view_spawn(run_sandboxed, NULL, atol(argv[1]) << 32 | (round * 2 + i),
                              TWZ_VOLATILE | TWZ_PRIVATE, &threads[i]));
        reap(threads[0]);
        reap(threads[1]);
    }

    for (int i = 0; i < 3; i++) {
        struct twz_object_info info;
        OK(twz_obj_info(ids[i], &info));
        TWZ_CHECK(info.pages == 2 && !(info.flags & TWZ_DELETED));
        TWZ_CHECK((info.flags & TWZ_VOLATILE) == (i == 0 ? 0 : TWZ_VOLATILE));
        for (unsigned j = 0; j < 2 * TWZ_PAGE_SIZE / 8; j++)
            TWZ_CHECK(secrets[i][j] == SECRET);
    }
    TWZ_CHECK(report->leaks == 0);
    twz_row("fuzz", "calls", "", (double)report->calls, "", 1);
    twz_row("fuzz", "successes", "", (double)report->successes, "", 1);
    twz_row("fuzz", "faults", "", (double)report->faults, "", 1);
    return 0;
}
