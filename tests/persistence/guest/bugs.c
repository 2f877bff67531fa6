/* bugs NAME [planted]: small persistent structures, each with a bug that can be planted. */
#include <twz/twz.h>

#define STEPS 8

typedef volatile struct {
    _Alignas(TWZ_CACHE_LINE) uint64_t word[8];
} line;

struct state {
    line scenario, head, log, balance[2], items[2 * STEPS + 2];
};

static struct state *s;
static bool planted;

static void persist(line *l)
{
    twz_persist(l, sizeof *l);
}

static void publish(uint64_t n)
{
    s->head.word[0] = n;
    persist(&s->head);
}

static void missing_flush(uint64_t n)
{
    s->items[n].word[0] = n; /* the store of missing_flush */
    if (!planted)
        twz_clwb(&s->items[n]);
    twz_sfence();
    publish(n);
}

static void missing_fence(uint64_t n)
{
    s->items[n].word[0] = n;
    twz_clflushopt(&s->items[n]);
    if (!planted)
        twz_sfence();
    publish(n);
}

static void wrong_order(uint64_t n)
{
    if (planted)
        publish(n);
    s->items[n].word[0] = n;
    persist(&s->items[n]);
    publish(n);
}

static void flush_before_store(uint64_t n)
{
    twz_clwb(&s->items[n]);
    s->items[n].word[0] = n;
    if (!planted)
        twz_clwb(&s->items[n]);
    twz_sfence();
    publish(n);
}

static void flush_of_wrong_line(uint64_t n)
{
    s->items[n].word[0] = n;
    persist(&s->items[n - planted]);
    publish(n);
}

static void unfenced_stream(uint64_t n)
{
    twz_ntstore(&s->items[n].word[0], n);
    if (!planted)
        twz_sfence();
    publish(n);
}

static void items_are_whole(void)
{
    for (uint64_t n = 1; n <= s->head.word[0]; n++)
        TWZ_CHECK(s->items[n].word[0] == n);
}

/* The flag is in the data's line, which orders cached stores but not non-temporal ones. */
static void streamed_flag(uint64_t n)
{
    twz_ntstore(&s->items[n].word[0], n);
    if (!planted)
        twz_sfence();
    twz_ntstore(&s->items[n].word[1], 1);
    twz_sfence();
}

static void flags_have_data(void)
{
    for (uint64_t n = 1; n <= STEPS; n++)
        TWZ_CHECK(s->items[n].word[1] == 0 || s->items[n].word[0] == n);
}

static void short_flush(uint64_t n)
{
    s->items[2 * n].word[0] = s->items[2 * n + 1].word[0] = n;
    twz_persist(&s->items[2 * n], (planted ? 1 : 2) * sizeof(line));
    publish(n);
}

static void records_are_whole(void)
{
    for (uint64_t n = 1; n <= s->head.word[0]; n++)
        TWZ_CHECK(s->items[2 * n].word[0] == n && s->items[2 * n + 1].word[0] == n);
}

/* One 16-byte store in place, or into a spare copy that is then published */
static void torn_pair(uint64_t n)
{
    typedef uint64_t pair __attribute__((vector_size(16)));
    uint64_t copy = planted ? 0 : n % 2;
    *(volatile pair *)s->items[copy].word = (pair){n, n};
    persist(&s->items[copy]);
    if (!planted)
        publish(copy);
}

static void pair_matches(void)
{
    TWZ_CHECK(s->items[s->head.word[0]].word[0] == s->items[s->head.word[0]].word[1]);
}

static void transfer(uint64_t n, bool skip_log_flush, bool skip_data_fence)
{
    s->log.word[1] = s->balance[0].word[0];
    s->log.word[2] = s->balance[1].word[0];
    s->log.word[0] = 1;
    if (!skip_log_flush)
        persist(&s->log);
    s->balance[0].word[0] -= n;
    s->balance[1].word[0] += n;
    twz_write_back(s->balance, sizeof s->balance);
    if (!skip_data_fence)
        twz_sfence();
    s->log.word[0] = 0;
    persist(&s->log);
}

static void unflushed_undo_log(uint64_t n)
{
    transfer(n, planted, false);
}

static void undo_log_cleared_early(uint64_t n)
{
    transfer(n, false, planted);
}

static void money_is_conserved(void)
{
    TWZ_CHECK(s->log.word[0] ? s->log.word[1] + s->log.word[2] == 0
                             : s->balance[0].word[0] + s->balance[1].word[0] == 0);
}

static uint64_t *numbered_object(uint64_t n)
{
    char name[16];
    return twz_obj_open(twz_format(name, sizeof name, "target.%lu", n), TWZ_RW | TWZ_PERSISTENT);
}

static void pointer_to_unflushed(uint64_t n)
{
    uint64_t *target = numbered_object(n % 3);
    target[n] = n;
    if (!planted)
        twz_persist(&target[n], sizeof *target);
    TWZ_CHECK(twz_ptr_store((twz_ptr *)s->head.word, &target[n], TWZ_READ) == 0);
    persist(&s->head);
}

/* libtwz's retargeting, or a 16-byte ID overwritten in place */
static void torn_fot_entry(uint64_t n)
{
    uint64_t *target = numbered_object(n % 3);
    *target = 1;
    twz_persist(target, sizeof *target);
    twz_id id;
    twz_obj_id(target, &id);
    if (n == 1) {
        TWZ_CHECK(twz_ptr_store((twz_ptr *)s->head.word, target, TWZ_READ) == 0);
        persist(&s->head);
    } else if (planted) {
        twz_fot_entry(s, 1)->id = id;
        twz_persist(twz_fot_entry(s, 1), sizeof id);
    } else {
        TWZ_CHECK(twz_fot_retarget(s, 1, id, TWZ_READ) == 0);
    }
}

static void pointer_leads_to_data(void)
{
    const uint64_t *target = twz_ptr_load((twz_ptr *)s->head.word);
    TWZ_CHECK(s->head.word[0] == 0 || (target != NULL && *target != 0));
}

#define SCENARIO(step, check) {#step, step, check}

static const struct {
    const char *name;
    void (*step)(uint64_t n);
    void (*check)(void);
} scenarios[] = {
    SCENARIO(missing_flush, items_are_whole),
    SCENARIO(missing_fence, items_are_whole),
    SCENARIO(wrong_order, items_are_whole),
    SCENARIO(flush_before_store, items_are_whole),
    SCENARIO(flush_of_wrong_line, items_are_whole),
    SCENARIO(unfenced_stream, items_are_whole),
    SCENARIO(streamed_flag, flags_have_data),
    SCENARIO(short_flush, records_are_whole),
    SCENARIO(torn_pair, pair_matches),
    SCENARIO(unflushed_undo_log, money_is_conserved),
    SCENARIO(undo_log_cleared_early, money_is_conserved),
    SCENARIO(pointer_to_unflushed, pointer_leads_to_data),
    SCENARIO(torn_fot_entry, pointer_leads_to_data),
};

int main(int argc, char **argv)
{
    s = twz_obj_open("bugs", TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(s != NULL && argc > 1);
    if (strcmp(argv[1], "verify") == 0) {
        scenarios[s->scenario.word[0]].check();
        return 0;
    }
    planted = argc > 2;
    uint64_t chosen = 0;
    while (strcmp(scenarios[chosen].name, argv[1]) != 0)
        TWZ_CHECK(++chosen < sizeof scenarios / sizeof *scenarios);
    s->scenario.word[0] = chosen;
    persist(&s->scenario);
    for (uint64_t n = 1; n <= STEPS; n++)
        scenarios[chosen].step(n);
    return 0;
}
