/* For `twzsim crash` with checkpoints. Each case sets up one kind of kernel state, lets checkpoints
 * pass while it uses that, and must find it whole wherever power was cut. */
#include "../../../lib/os.h"

#define ROUNDS 3

static uint64_t last_time;

static void pass_a_checkpoint(void)
{
    TWZ_CHECK(twz_checkpoint_wait(TWZ_CHECKPOINT_NOW) >= 0);
    TWZ_CHECK(twz_now() > last_time);
    last_time = twz_now();
}

static uint32_t flags_of(twz_id id)
{
    struct twz_object_info info;
    OK(twz_obj_info(id, &info));
    return info.flags;
}

CASE(pages_roll_back_as_they_warm_and_cool)
{
    volatile uint64_t *words = new_object(TWZ_RW | TWZ_VOLATILE);
    TWZ_CHECK(flags_of(id_of(words)) & TWZ_CHECKPOINTED);
    uint64_t counts[4] = {0};
    /* Page N is written in runs of N + 1 checkpoints, with rests as long between them. */
    for (uint64_t round = 0; round < 16; round++) {
        for (uint64_t page = 0; page < 4; page++) {
            for (uint64_t word = 0; word < PAGE_WORDS; word += 61)
                TWZ_CHECK(words[page * PAGE_WORDS + word] == counts[page]);
            if (round / (page + 1) % 2 != 0)
                continue;
            counts[page]++;
            for (uint64_t word = 0; word < PAGE_WORDS; word += 61)
                words[page * PAGE_WORDS + word]++;
        }
        pass_a_checkpoint();
    }
    destroy(words);
}

CASE(freed_pages_come_back_and_new_ones_go)
{
    volatile uint64_t *words = new_object(TWZ_RW | TWZ_VOLATILE);
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        TWZ_CHECK(words[0] == 0);
        words[0] = round;
        twz_id copy;
        OK(twz_obj_copy(&copy, TWZ_RW | TWZ_VOLATILE, id_of(words)));
        pass_a_checkpoint();
        volatile uint64_t *copied = twz_obj_map(copy, TWZ_RW);
        TWZ_CHECK(words[0] == round && copied[0] == round);
        OK(twz_obj_discard(pages(words, 0, 1)));
        destroy(copied);
        TWZ_CHECK(!exists(copy));
    }
    destroy(words);
}

CASE(protections_hold)
{
    volatile uint64_t *words = new_object(TWZ_RW | TWZ_VOLATILE);
    words[0] = words[PAGE_WORDS] = 7;
    OK(twz_obj_protect(pages(words, 0, 1), TWZ_READ));
    OK(twz_obj_protect(pages(words, 1, 600), 0));
    pass_a_checkpoint();
    TWZ_CHECK(words[0] == 7 && cause_of(words, true) == TWZ_CAUSE_DENIED);
    TWZ_CHECK(cause_of(words + 600 * PAGE_WORDS, false) == TWZ_CAUSE_DENIED);
    OK(twz_obj_protect(pages(words, 0, 2), TWZ_RW));
    OK(twz_obj_discard(pages(words, 600, 1)));
    pass_a_checkpoint();
    TWZ_CHECK(words[PAGE_WORDS]++ == 7 && words[600 * PAGE_WORDS] == 0);
    destroy(words);
}

CASE(ties_and_mappings_keep_deleted_objects)
{
    twz_id holder, tied;
    OK(twz_obj_create(&holder, TWZ_RW | TWZ_VOLATILE));
    OK(twz_obj_create(&tied, TWZ_RW | TWZ_VOLATILE));
    OK(twz_obj_tie(tied, holder));
    OK(twz_obj_delete(tied, 0));
    volatile uint64_t *hidden = new_object(TWZ_RW | TWZ_VOLATILE);
    *hidden = 5;
    OK(twz_obj_delete(id_of(hidden), TWZ_HIDDEN));
    uint64_t objects = twz_info().objects;
    pass_a_checkpoint();
    TWZ_CHECK(twz_info().objects == objects && exists(tied) && *hidden == 5);
    OK(twz_obj_delete(holder, 0));
    unmap(hidden);
    pass_a_checkpoint();
    TWZ_CHECK(twz_info().objects == objects - 3);
}

CASE(a_context_keeps_its_denials)
{
    twz_id context;
    volatile uint64_t *secret = new_object(TWZ_RW | TWZ_VOLATILE);
    OK(twz_context_create(&context, TWZ_VOLATILE));
    OK(twz_context_grant(context, id_of(secret), TWZ_READ));
    OK(twz_context_attach(context));
    OK(twz_context_switch(context));
    pass_a_checkpoint();
    TWZ_CHECK(*secret == 0 && cause_of(secret, true) == TWZ_CAUSE_DENIED);
    OK(twz_context_switch(TWZ_ROOT_CONTEXT));
    TWZ_CHECK(cause_of(secret, true) == TWZ_CAUSE_NONE);
    destroy(secret);
}

static struct twz_mutex mutex;
static volatile uint64_t guarded;

static int contend(uint64_t number)
{
    double sum = 0.5;
    for (int round = 0; round < ROUNDS; round++) {
        twz_mutex_lock(&mutex);
        uint64_t before = guarded;
        TWZ_CHECK(twz_checkpoint_wait(TWZ_CHECKPOINT_NOW) >= 0);
        guarded = before + 1;
        twz_mutex_unlock(&mutex);
        sum += 0.25;
    }
    uint64_t deadline = twz_now() + 50000;
    TWZ_CHECK(twz_thread_sync(NULL, 0, deadline) == -TWZ_ETIMEDOUT && twz_now() >= deadline);
    return (int)(number + sum * 4);
}

CASE(threads_keep_their_locks_and_their_sleep)
{
    struct twz_thread threads[3];
    for (int n = 0; n < 3; n++)
        OK(twz_thread_spawn(&threads[n], contend, n, 0));
    for (int n = 0; n < 3; n++)
        TWZ_CHECK(twz_thread_join(&threads[n]) == n + 2 + ROUNDS);
    TWZ_CHECK(guarded == 3 * ROUNDS);
}

static int call_slowly(uint64_t module)
{
    for (uint64_t n = 1; n <= 6; n++)
        TWZ_CHECK(twz_jmpp(twz_entry(module, 0), n, 4000, 0, 0) == 2 * n);
    return 0;
}

CASE(no_checkpoint_splits_a_protected_call)
{
    twz_module module;
    struct twz_thread thread;
    OK(twz_load_protected("ledger", &module));
    OK(twz_thread_spawn(&thread, call_slowly, module, 0));
    for (int round = 0; round < ROUNDS; round++)
        pass_a_checkpoint();
    OK(twz_thread_join(&thread));
}

struct bank {
    struct twz_tx tx;
    _Alignas(TWZ_CACHE_LINE) uint64_t debits;
    _Alignas(TWZ_CACHE_LINE) uint64_t credits;
};

static int transfer(uint64_t address)
{
    struct bank *bank = (struct bank *)address;
    for (uint64_t done = 0; done < 5; done++) {
        /* clang-format off */
        const int result = TXSTART(&bank->tx) {
            TWZ_CHECK(bank->debits == bank->credits && bank->credits >= done);
            TXRECORD(&bank->debits);
            TXRECORD(&bank->credits);
            bank->debits++;
            for (volatile int n = 0; n < 3000; n++)
                continue;
            bank->credits++;
        } TXEND;
        /* clang-format on */
        OK(result);
    }
    return 0;
}

CASE(transactions_are_whole_and_do_not_roll_back)
{
    struct bank *bank = twz_obj_open("bank", TWZ_RW);
    struct twz_thread threads[2];
    for (int n = 0; n < 2; n++)
        OK(twz_thread_spawn(&threads[n], transfer, (uintptr_t)bank, 0));
    for (int round = 0; round < ROUNDS; round++)
        pass_a_checkpoint();
    for (int n = 0; n < 2; n++)
        OK(twz_thread_join(&threads[n]));
    TWZ_CHECK(bank->debits == bank->credits && bank->credits >= 10);
}

CASE(a_deleted_persistent_object_stays_deleted)
{
    volatile uint64_t *words = new_object(TWZ_RW);
    const twz_id id = id_of(words);
    *words = 1;
    bool restored = twz_checkpoint_wait(TWZ_CHECKPOINT_NOW);
    if (!exists(id)) {
        TWZ_CHECK(cause_of(words, false) == TWZ_CAUSE_NO_OBJECT);
        struct twz_checkpoint_info info = {0};
        OK(twz_checkpoint_info(&info));
        TWZ_CHECK(restored || info.restored != 0);
    }
    twz_obj_delete(id, 0);
    unmap(words);
    TWZ_CHECK(!exists(id));
}

CASE(an_object_can_move_to_persistent_memory)
{
    volatile uint64_t *words = new_object(TWZ_RW | TWZ_VOLATILE);
    words[PAGE_WORDS] = 9;
    pass_a_checkpoint();
    OK(twz_obj_move(id_of(words), TWZ_PERSISTENT));
    TWZ_CHECK(words[PAGE_WORDS] == 9 && !(flags_of(id_of(words)) & TWZ_CHECKPOINTED));
    pass_a_checkpoint();
    TWZ_CHECK(words[PAGE_WORDS] == 9);
}

static volatile uint64_t last_taken, boot_seen;

static void taken(uint64_t version, void *unused)
{
    (void)unused;
    TWZ_CHECK(version > last_taken);
    last_taken = version;
}

static void restored(uint64_t version, void *unused)
{
    struct twz_checkpoint_info info = {0};
    (void)unused;
    OK(twz_checkpoint_info(&info));
    TWZ_CHECK(version >= last_taken);
    boot_seen = info.restored;
}

CASE(callbacks_run_and_a_restore_calls_them_first)
{
    struct twz_checkpoint_info first = {0}, info = {0};
    OK(twz_checkpoint_listen(taken, restored, NULL));
    OK(twz_checkpoint_info(&first));
    do {
        pass_a_checkpoint();
        OK(twz_checkpoint_info(&info));
        TWZ_CHECK(info.restored == first.restored || boot_seen >= info.restored);
    } while (last_taken < first.version + ROUNDS);
}
