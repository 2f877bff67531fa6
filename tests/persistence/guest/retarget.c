/* One thread retargets a pointer while two translate it. Once a retargeting has returned, no thread
 * may reach an earlier target. With fot.entries=1 nearly every translation is a fill. */
#include <twz/twz.h>

#define TARGETS 24
#define READERS 2

static twz_ptr *holder;
static uint64_t retargeted;

static int translate_until_done(uint64_t oldest)
{
    while (oldest < TARGETS - 1) {
        oldest = __atomic_load_n(&retargeted, __ATOMIC_ACQUIRE);
        TWZ_CHECK(*(uint64_t *)twz_ptr_lea_hardware(holder, holder[0]) >= oldest);
        if (oldest % 2 != 0) /* evicts, so the next retargeting meets a fill and its result stays */
            TWZ_CHECK(twz_ptr_lea_hardware(holder, holder[1]) != NULL);
    }
    return 0;
}

int main(void)
{
    twz_id ids[TARGETS];
    holder = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
    for (uint64_t i = 0; i < TARGETS; i++) {
        uint64_t *target = twz_obj_new(TWZ_RW | TWZ_VOLATILE);
        *target = i;
        TWZ_CHECK(twz_obj_id(target, &ids[i]) == 0);
        TWZ_CHECK(i > 1 || twz_ptr_store(&holder[i], target, TWZ_RW) == 0);
    }
    twz_setup_done();
    struct twz_thread readers[READERS];
    for (int i = 0; i < READERS; i++)
        TWZ_CHECK(twz_thread_spawn(&readers[i], translate_until_done, 0, 0) == 0);
    for (uint64_t i = 1; i < TARGETS; i++) {
        TWZ_CHECK(twz_fot_retarget(holder, holder[0] >> TWZ_PTR_INDEX_SHIFT, ids[i], TWZ_RW) == 0);
        __atomic_store_n(&retargeted, i, __ATOMIC_RELEASE);
    }
    for (int i = 0; i < READERS; i++)
        TWZ_CHECK(twz_thread_join(&readers[i]) == 0);
    return 0;
}
