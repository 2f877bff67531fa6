/* A held mutex has the boot's number above its two state bits. */
#include <twz/abi/view.h>
#include <twz/object.h>
#include <twz/sync.h>

#define HELD 1U
#define CONTENDED 2U

static bool replace(struct twz_mutex *mutex, uint32_t seen, uint32_t wanted)
{
    return __atomic_compare_exchange_n(&mutex->word, &seen, wanted, false, __ATOMIC_ACQUIRE,
                                       __ATOMIC_RELAXED);
}

/* A restore brings back the holders of locks in checkpointed memory, and of no others. */
static bool holder_was_restored(const struct twz_mutex *mutex)
{
    twz_id id;
    struct twz_object_info info;
    return TWZ_VIEW->header.checkpoints & TWZ_CHECKPOINTS_RESTORED &&
           (twz_obj_id(mutex, &id) != 0 || twz_obj_info(id, &info) != 0 ||
            info.flags & TWZ_CHECKPOINTED);
}

void twz_mutex_lock(struct twz_mutex *mutex)
{
    const uint32_t held = TWZ_VIEW->header.boot << 2 | HELD;
    /* A thread that has slept cannot know whether others still do. */
    for (uint32_t mine = held;; mine = held | CONTENDED) {
        uint32_t seen = __atomic_load_n(&mutex->word, __ATOMIC_RELAXED);
        if (seen == 0 || ((seen & ~CONTENDED) != held && !holder_was_restored(mutex))) {
            if (replace(mutex, seen, mine))
                return;
        } else if (replace(mutex, seen, seen | CONTENDED)) {
            twz_wait(&mutex->word, seen | CONTENDED, TWZ_FOREVER);
        }
    }
}

int twz_mutex_release(struct twz_mutex *mutex)
{
    if (!(__atomic_exchange_n(&mutex->word, 0, __ATOMIC_RELEASE) & CONTENDED))
        return 0;
    twz_wake(&mutex->word, 1);
    return 1;
}

void twz_mutex_unlock(struct twz_mutex *mutex)
{
    twz_mutex_release(mutex);
}
