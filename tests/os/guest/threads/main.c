/* Threads, views and shootdowns, on any number of cores */
#include "../../../lib/client.h"
#include "../../../lib/os.h"

#define WORKERS 3

static struct twz_thread spawn(int (*entry)(uint64_t), uint64_t argument)
{
    struct twz_thread thread;
    OK(twz_thread_spawn(&thread, entry, argument, TWZ_EXPENDABLE));
    return thread;
}

static int join(struct twz_thread thread)
{
    return twz_thread_join(&thread);
}

static void run_workers(int (*entry)(uint64_t))
{
    struct twz_thread threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        threads[i] = spawn(entry, i);
    for (int i = 0; i < WORKERS; i++)
        TWZ_CHECK(join(threads[i]) == i);
}

static void sleep_cycles(uint64_t cycles)
{
    TWZ_CHECK(twz_thread_sync(NULL, 0, twz_now() + cycles) == -TWZ_ETIMEDOUT);
}

static volatile uint32_t turn;

/* Nobody yields, so on one core only the timer passes the turn. */
static int take_turns(uint64_t me)
{
    double sum = (double)me;
    for (uint32_t round = 0; round < 2; round++) {
        while (turn != round * WORKERS + me)
            __asm__ volatile("pause" : "+x"(sum));
        sum += 0.5;
        turn++;
    }
    return (int)(sum - 1);
}

CASE(threads_are_preempted_with_their_sse_state)
{
    run_workers(take_turns);
}

static struct twz_mutex mutex;
static volatile uint64_t counter;

static int count_up(uint64_t me)
{
    twz_region_begin("worker");
    for (int i = 0; i < 30; i++) {
        twz_mutex_lock(&mutex);
        uint64_t seen = counter;
        if (i % 8 == 0)
            twz_thread_yield();
        counter = seen + 1;
        twz_mutex_unlock(&mutex);
    }
    twz_region_end("worker");
    return (int)me;
}

CASE(a_mutex_excludes)
{
    run_workers(count_up);
    TWZ_CHECK(counter == 30UL * WORKERS);
}

static uint32_t words[3];

static int wait_on_all(uint64_t unused)
{
    (void)unused;
    struct twz_sync waits[3];
    for (int i = 0; i < 3; i++)
        waits[i] = (struct twz_sync){&words[i], TWZ_SYNC_WAIT, 0};
    return twz_thread_sync(waits, 3, TWZ_FOREVER);
}

CASE(thread_sync_waits_on_several_words)
{
    struct twz_thread thread = spawn(wait_on_all, 0);
    /* The same word, through another slot */
    char *alias = twz_obj_map(id_of(words), TWZ_READ);
    while (twz_wake((uint32_t *)(alias - TWZ_NULL_PAGE_SIZE + (uintptr_t)&words[2]), 5) != 1)
        twz_thread_yield();
    TWZ_CHECK(join(thread) == 2 && twz_wake(&words[0], 1) == 0);
    words[1] = 1;
    TWZ_CHECK(wait_on_all(0) == 1);
    uint64_t deadline = twz_now() + 50000;
    TWZ_CHECK(twz_wait(words, 0, deadline) == -TWZ_ETIMEDOUT && twz_now() >= deadline);
    unmap(alias);
}

static volatile uint64_t last_signal;
static volatile uint32_t ready;

static bool note_signal(struct twz_fault *fault)
{
    last_signal = fault->code;
    return fault->vector == TWZ_VECTOR_SIGNAL && fault->depth == 0 && fault->pc < TWZ_SLOT_SIZE;
}

static int await_signal(uint64_t how)
{
    ready = 1;
    while (how == 0 && last_signal == 0)
        __builtin_ia32_pause();
    if (how == 1)
        TWZ_CHECK(twz_wait(words, 0, TWZ_FOREVER) == -TWZ_EINTR);
    if (how == 2) {
        const struct twz_sync wait = {words, TWZ_SYNC_WAIT, 0};
        TWZ_CHECK(serve(SLEEP_ON, (uintptr_t)&wait, (uintptr_t)&last_signal) == 0);
        twz_ticks();
    }
    return (int)last_signal;
}

static int signalled(uint64_t how, unsigned number)
{
    last_signal = ready = 0;
    struct twz_thread thread = spawn(await_signal, how);
    while (!ready)
        twz_thread_yield();
    sleep_cycles(30000);
    OK(twz_thread_signal(thread.state, number));
    return join(thread);
}

CASE(signals_reach_running_and_sleeping_threads)
{
    twz_on_fault(note_signal);
    TWZ_CHECK(signalled(0, 10) == 10 && signalled(1, 64) == 64);
    TWZ_CHECK(signalled(0, TWZ_SIGNAL_KILL) == (TWZ_STATUS_SIGNALLED | TWZ_SIGNAL_KILL));
    twz_on_fault(NULL);
    TWZ_CHECK(signalled(1, 15) == (TWZ_STATUS_SIGNALLED | 15));
    TWZ_CHECK(twz_thread_signal(twz_thread_self(), 65) == -TWZ_EINVAL);
}

CASE(protected_code_may_block_and_signals_wait_for_it)
{
    module();
    twz_on_fault(note_signal);
    TWZ_CHECK(signalled(2, 12) == 12);
}

static volatile uint64_t stacks[WORKERS];

static int call_protected(uint64_t me)
{
    stacks[me] = serve(GET_STACK, 0, 0);
    for (int i = 0; i < WORKERS; i++) /* one that ended would pass its stack on */
        while (stacks[i] == 0)
            twz_thread_yield();
    TWZ_CHECK(serve(WAIT_FOR_TICK, 0, 0) == 1 && serve(NEST, 3, 0) == 12);
    return (int)me;
}

CASE(each_thread_has_its_own_protected_stack_and_depth)
{
    run_workers(call_protected);
    TWZ_CHECK(stacks[0] != stacks[1] && stacks[1] != stacks[2] && stacks[0] != stacks[2]);
}

static twz_ptr *link;
static volatile uint64_t *window;
static volatile uint64_t expected;
static volatile uint64_t seen[WORKERS];

/* Whatever was current before a read began, the read gives it or something later. */
static int watch(uint64_t me)
{
    for (uint64_t least; (least = expected) != 0; seen[me] = least) {
        TWZ_CHECK(*(volatile uint64_t *)twz_ptr_lea_software(link, *link) >= least);
        TWZ_CHECK(*(volatile uint64_t *)twz_ptr_lea_hardware(link, *link) >= least);
        TWZ_CHECK(*window >= least);
        __builtin_ia32_pause();
    }
    return (int)me;
}

CASE(shootdowns_reach_every_core)
{
    const unsigned slot = TWZ_SLOT_FIRST_FREE - 1;
    link = new_object(TWZ_RW | TWZ_VOLATILE);
    window = twz_obj_base((void *)(slot * TWZ_SLOT_SIZE));
    struct twz_thread threads[WORKERS];
    for (uint64_t version = 1; version <= 3; version++) {
        uint64_t *target = new_object(TWZ_RW | TWZ_VOLATILE);
        *target = version;
        if (version == 1) {
            OK(twz_ptr_store(link, target, TWZ_READ));
            OK(twz_view_set(TWZ_VIEW, slot, id_of(target), TWZ_READ));
        } else {
            OK(twz_fot_retarget(link, 1, id_of(target), TWZ_READ));
            TWZ_VIEW->entries[slot].id = id_of(target);
            OK(twz_syscall(TWZ_SYS_INVALIDATE_VIEW, slot, 1, 0));
        }
        expected = version;
        for (int i = 0; i < WORKERS; i++) {
            if (version == 1)
                threads[i] = spawn(watch, i);
            while (seen[i] != version)
                twz_thread_yield();
        }
    }
    expected = 0;
    for (int i = 0; i < WORKERS; i++)
        TWZ_CHECK(join(threads[i]) == i);
}

static int keep_counting(uint64_t address)
{
    volatile uint64_t *count = (uint64_t *)address;
    uint64_t mine = 0;
    while (count[1] == 0) {
        TWZ_CHECK(count[0] == mine);
        count[0] = ++mine;
        __builtin_ia32_pause();
    }
    return 0;
}

CASE(no_store_is_lost_to_a_copy_or_a_move)
{
    volatile uint64_t *count = new_object(TWZ_RW | TWZ_VOLATILE);
    struct twz_thread thread = spawn(keep_counting, (uintptr_t)count);
    for (unsigned step = 0; step < 2; step++) {
        unsigned memory = step == 0 ? TWZ_PERSISTENT : TWZ_VOLATILE;
        OK(twz_obj_move(id_of(count), memory));
        twz_id id;
        OK(twz_obj_copy(&id, TWZ_RW | memory, id_of(count)));
        volatile uint64_t *copy = twz_obj_map(id, TWZ_READ);
        uint64_t frozen = *copy;
        while (*count < frozen + 5)
            twz_thread_yield();
        TWZ_CHECK(*copy == frozen);
        destroy(copy);
    }
    count[1] = 1;
    TWZ_CHECK(join(thread) == 0);
}

static uint64_t private_word = 1;

static int change_private_word(uint64_t by)
{
    return (int)(private_word += by);
}

CASE(another_view_has_its_own_data_and_goes_with_its_thread)
{
    uint64_t objects = twz_info().objects;
    twz_id state;
    OK(twz_view_spawn(change_private_word, NULL, 4, TWZ_VOLATILE, &state));
    TWZ_CHECK(twz_thread_reap(state) == 5 && private_word == 1 && twz_info().objects == objects);
}

static _Noreturn void report_window(void)
{
    twz_thread_exit((int)*window);
}

static int become_other(uint64_t view)
{
    struct twz_start start = {
        .view = id_of((void *)view),
        .registers = {.rip = (uintptr_t)report_window,
                      .rsp = ((uintptr_t)__builtin_frame_address(0) & -16UL) - 8}};
    return twz_become(&start);
}

static int copy_and_become(uint64_t target)
{
    struct twz_view *view = twz_view_copy(TWZ_VOLATILE | TWZ_DELETED);
    OK(twz_view_set(view, (uintptr_t)window / TWZ_SLOT_SIZE, id_of((void *)target), TWZ_READ));
    return become_other((uintptr_t)view);
}

CASE(become_changes_what_addresses_mean)
{
    uint64_t *target = new_object(TWZ_RW | TWZ_VOLATILE);
    *target = 77;
    TWZ_CHECK(join(spawn(copy_and_become, (uintptr_t)target)) == 77 && *window == 3);
}

static struct twz_events events[2];

static int raise_second(uint64_t flags)
{
    sleep_cycles(10000);
    twz_event_raise(&events[0], 4); /* not wanted */
    twz_event_raise(&events[1], flags);
    return 0;
}

CASE(events_wake_a_waiter_on_several_words)
{
    struct twz_event_wait waits[] = {{&events[0], 1, 0}, {&events[1], 3, 0}};
    TWZ_CHECK(twz_event_wait(waits, 2, twz_now() + 100) == -TWZ_ETIMEDOUT);
    struct twz_thread thread = spawn(raise_second, 2);
    TWZ_CHECK(twz_event_wait(waits, 2, TWZ_FOREVER) == 1);
    TWZ_CHECK(waits[0].raised == 0 && waits[1].raised == 2 && join(thread) == 0);
}

#define STREAM_WORDS (TWZ_BSTREAM_SIZE / 8 + 500)
static struct twz_bstream stream;

static int produce(uint64_t unused)
{
    static uint64_t all[STREAM_WORDS];
    for (uint64_t i = unused; i < STREAM_WORDS; i++)
        all[i] = i;
    TWZ_CHECK(twz_bstream_write(&stream, all, sizeof all) == sizeof all);
    twz_bstream_close(&stream);
    return twz_bstream_write(&stream, all, 1) == -TWZ_EPIPE;
}

CASE(a_stream_carries_more_than_it_holds)
{
    uint64_t piece[97];
    TWZ_CHECK(twz_bstream_read(&stream, piece, sizeof piece, false) == -TWZ_EAGAIN);
    struct twz_thread thread = spawn(produce, 0);
    uint64_t next = 0;
    for (long size; (size = twz_bstream_read(&stream, piece, sizeof piece, true)) > 0;)
        for (long i = 0; i < size / 8; i++)
            TWZ_CHECK(piece[i] == next++);
    TWZ_CHECK(next == STREAM_WORDS && join(thread) == 1);
}

static struct twz_log_service service;
static char logged[2][64];

static void collect(enum twz_log_event event, const char *client, const char *line, uint32_t status)
{
    char *text = logged[client[0] - '0'];
    size_t used = strlen(text);
    twz_format(text + used, sizeof *logged - used, "%d %s %x;", event, line, status);
}

static int run_service(uint64_t unused)
{
    (void)unused;
    return twz_log_serve(&service, collect);
}

static int client(uint64_t dies)
{
    twz_on_fault(NULL);
    struct twz_bstream *log = twz_log_connect(&service, dies ? "1" : "0");
    TWZ_CHECK(log != NULL && twz_bstream_write(log, "one\ntwo", 7) == 7);
    if (dies)
        __builtin_trap();
    twz_bstream_close(log);
    return 0;
}

CASE(the_logging_service_notices_a_client_that_dies)
{
    struct twz_thread server = spawn(run_service, 0);
    struct twz_thread clients[] = {spawn(client, 0), spawn(client, 1)};
    TWZ_CHECK(join(clients[0]) == 0 && join(clients[1]) == (TWZ_STATUS_FAULTED | UD));
    twz_log_stop(&service);
    TWZ_CHECK(join(server) == 0);
    TWZ_CHECK(strcmp(logged[0], "0 one 0;0 two 0;1  0;") == 0);
    TWZ_CHECK(strcmp(logged[1], "0 one 0;0 two 0;2  10006;") == 0);
}
