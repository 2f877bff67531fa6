/* Every variable takes the values 1, 2, 3 in program order, so verify can compare them. It fails
 * on an order that x86 forbids, and prints the allowed losses that it sees. */
#include <twz/twz.h>

#define ROUNDS 150

typedef volatile struct {
    _Alignas(TWZ_CACHE_LINE) uint64_t first;
    uint64_t second;
} line;

struct litmus {
    line unflushed, written_back, flushed_opt, flushed, streamed, same_line, locked_before, done;
    line unfenced, after_clflush, after_lock, mixed;
};

static void round_of(struct litmus *l, uint64_t n)
{
    l->unflushed.first = n;
    l->written_back.first = n;
    twz_clwb(&l->written_back);
    l->flushed_opt.first = n;
    twz_clflushopt(&l->flushed_opt);
    twz_ntstore(&l->streamed.first, n);
    l->mixed.first = n;
    twz_ntstore(&l->mixed.second, n);
    twz_sfence();
    l->done.first = n;
    twz_persist(&l->done, sizeof l->done);

    l->same_line.first = n;
    if (n % 3 == 0)
        twz_clwb(&l->same_line);
    l->same_line.second = n;

    l->flushed.first = n;
    twz_clflush(&l->flushed);
    l->after_clflush.first = n;
    twz_clwb(&l->after_clflush);

    l->locked_before.first = n;
    twz_clwb(&l->locked_before);
    __atomic_exchange_n(&l->after_lock.first, n, __ATOMIC_SEQ_CST);
    twz_clwb(&l->after_lock);

    l->unfenced.first = n;
    twz_clwb(&l->unfenced);
}

static void verify(const struct litmus *l)
{
    uint64_t done = l->done.first;
    TWZ_CHECK(l->written_back.first >= done && l->flushed_opt.first >= done);
    TWZ_CHECK(l->streamed.first >= done && l->mixed.first >= done && l->mixed.second >= done);
    TWZ_CHECK(l->mixed.first >= l->mixed.second);
    TWZ_CHECK(l->same_line.first >= l->same_line.second);
    TWZ_CHECK(l->flushed.first >= l->after_clflush.first);
    TWZ_CHECK(l->locked_before.first >= l->after_lock.first);
    TWZ_CHECK(l->written_back.first <= done + 1);
    if (l->unflushed.first < done)
        twz_printf("lost unflushed\n");
    if (l->unfenced.first > l->after_lock.first)
        twz_printf("reordered unfenced\n");
    twz_printf(done == 0 ? "before\n" : "during\n");
}

int main(int argc, char **argv)
{
    struct litmus *l = twz_obj_open("litmus", TWZ_RW | TWZ_PERSISTENT);
    TWZ_CHECK(l != NULL);
    if (argc > 1 && strcmp(argv[1], "verify") == 0)
        verify(l);
    else
        for (uint64_t n = 1; n <= ROUNDS; n++)
            round_of(l, n);
    return 0;
}
