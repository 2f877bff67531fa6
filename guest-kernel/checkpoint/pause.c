/* Stops the world. Core 0 leads, and the others come by an interrupt, so each is in ring 3, in a
 * protected call or idle, and none is changing the kernel's state. The leader saves the tree while
 * the others work on pages, and then joins them. */
#include "../arch/apic.h"
#include "../objects/loans.h"
#include "../threads/pacing.h"
#include "../threads/scheduler.h"
#include "../threads/sync.h"
#include "output.h"
#include "page.h"

bool checkpoint_failed;
static bool requested;
static uint64_t last_ended;
static unsigned starved; /* pauses in a row that took a page back before its writer could use it */

/* Each is the number of the last pause that got so far. */
static _Alignas(64) uint64_t started, released;
static struct {
    _Alignas(64) uint64_t arrived, finished;
    struct page_work work;
    uint64_t retries_until; /* a write that has faulted twice may not be done before this */
} by_core[TWZ_MAX_CORES];

static uint64_t load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void store(uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

/* The fence also covers all that this core wrote back since the last pause. */
static void work_on_pages(uint64_t pause)
{
    struct page_work work = {.cycles = now()};
    close_written_pages();
    copy_hot_pages(&work);
    twz_sfence();
    work.cycles = now() - work.cycles;
    by_core[this_core()->number].work = work;
    store(&by_core[this_core()->number].finished, pause);
}

static void follow(const struct trap_frame *frame)
{
    uint64_t *arrived = &by_core[this_core()->number].arrived;
    uint64_t pause = *arrived + 1;
    if (current() != NULL)
        capture(frame);
    store(arrived, pause);
    while (load(&started) != pause && load(&released) < pause)
        relax();
    if (load(&started) != pause)
        return;
    work_on_pages(pause);
    while (load(&released) < pause)
        __builtin_ia32_pause();
    flush_tlb();
}

static void gather(const struct trap_frame *frame, uint64_t pause)
{
    for (unsigned core = 1; core < core_count; core++)
        apic_send(core, VECTOR_CHECKPOINT);
    if (current() != NULL)
        capture(frame);
    for (unsigned core = 1; core < core_count; core++) {
        while (load(&by_core[core].arrived) != pause)
            relax();
    }
    kernel_lock();
    for (const struct core *core = cores; core < cores + core_count; core++) {
        if (core->thread != NULL) {
            note_safety(core->thread);
            object_changed(core->thread->state);
        }
    }
}

static enum twz_outcome take(uint64_t pause)
{
    loans_recall_rewritten();
    store(&started, pause);
    bool fitted = save_tree();
    report.tree_saved = now();
    work_on_pages(pause);
    for (unsigned core = 1; core < core_count; core++)
        while (load(&by_core[core].finished) != pause)
            __builtin_ia32_pause();
    report.pages_saved = now();
    if (fitted)
        commit(0);
    return fitted ? TWZ_COMMITTED : TWZ_NO_ROOM;
}

/* The other cores run again, but they cannot enter the kernel yet. */
static void follow_up(void)
{
    flush_tlb();
    checkpoint_failed = report.outcome == TWZ_NO_ROOM;
    stop_waiting();
    if (!checkpoint_failed) {
        output_release();
        roots_reap();
    }
    kernel_announce(EVENT_CHECKPOINT);
    drop_cold_pages();
    describe_pages();
    bool too_soon = false;
    for (unsigned core = 0; core < core_count; core++) {
        too_soon |= load(&by_core[core].retries_until) > report.began;
        const struct page_work *work = &by_core[core].work;
        report.hot_dirty += work->hot_dirty;
        report.warmed += work->warmed;
        if (core != 0 && work->cycles > report.others)
            report.others = work->cycles;
    }
    starved = too_soon ? starved + 1 : 0;
}

static void lead(const struct trap_frame *frame)
{
    report.began = now();
    uint64_t pause = released + 1;
    gather(frame, pause);
    requested = false;
    report.stopped = now();
    report.outcome = all_are_safe() ? take(pause) : TWZ_POSTPONED;
    store(&released, pause);
    report.ended = now();
    if (report.outcome != TWZ_POSTPONED)
        follow_up();
    send_report();
    last_ended = now();
    kernel_unlock();
}

bool checkpoint_fault(const struct trap_frame *frame, uint64_t address)
{
    if (!stood_still(&current()->at_write_fault, frame))
        return copy_on_write(address);
    uint64_t began = now();
    bool copied = copy_on_write(address);
    /* The way back to the instruction takes less than the copy did. */
    if (copied)
        store(&by_core[this_core()->number].retries_until, 2 * now() - began);
    return copied;
}

void checkpoint_request(void)
{
    if (!requested)
        apic_send(0, VECTOR_CHECKPOINT);
    requested = true;
}

void checkpoint_interrupt(const struct trap_frame *frame)
{
    if (this_core()->number != 0)
        follow(frame);
    else if (__atomic_load_n(&requested, __ATOMIC_RELAXED))
        lead(frame);
}

void checkpoint_tick(const struct trap_frame *frame)
{
    if (timer_ticks() % checkpoint_settings.ticks != 0)
        return;
    /* Programs get at least a quarter of an interval, however long a pause takes, and more if
     * that was too little for one write. */
    uint64_t interval = checkpoint_settings.ticks * checkpoint_settings.period * APIC_DIVIDER;
    if (now() - last_ended < interval / 4 << starved)
        return;
    /* Threads that stopped for a checkpoint that did not come get an interval to themselves. */
    kernel_lock();
    scheduler_admit_all();
    bool gave_up = stop_waiting();
    kernel_unlock();
    if (!gave_up)
        lead(frame);
}
