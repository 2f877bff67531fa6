/* Objects by ID, and their lifetimes. */
#include "object.h"

#include "../checkpoint/hooks.h"
#include "../mm/frames.h"
#include "context.h"
#include "pages.h"
#include "promises.h"
#include "store.h"
#include "tie.h"

#define BUCKETS 16384

static struct object *buckets[BUCKETS];
static struct pool pool = {.size = sizeof(struct object)};
static uint64_t id_state;
static uint64_t serials;
static uint64_t count;

static struct object **bucket_of(twz_id id)
{
    return &buckets[mix(id.low ^ mix(id.high)) % BUCKETS];
}

void objects_init(uint64_t seed)
{
    id_state = mix(seed + 1);
}

uint64_t objects_count(void)
{
    return count;
}

struct object *object_find(twz_id id)
{
    struct object *object = *bucket_of(id);
    while (object != NULL && (!twz_id_equal(object->id, id) || object->flags & TWZ_HIDDEN))
        object = object->next;
    return object;
}

struct object *object_find_hidden(twz_id id, const struct object *after)
{
    struct object *object = after == NULL ? *bucket_of(id) : after->next;
    while (object != NULL && (!twz_id_equal(object->id, id) || !(object->flags & TWZ_HIDDEN)))
        object = object->next;
    return object;
}

struct object *object_of_record(const struct twz_object_record *record)
{
    struct object *object = *bucket_of(record->id);
    while (object != NULL && object->record != record)
        object = object->next;
    return object;
}

struct object *object_add(twz_id id, twz_id owner, uint32_t flags, uint64_t serial)
{
    struct object *object = pool_take(&pool);
    if (object != NULL) {
        object->id = id;
        object->owner = owner;
        object->serial = serial;
        object->flags = flags;
        object->checkpointed = checkpointing && flags & TWZ_VOLATILE;
        object->references = 1;
        object->next = *bucket_of(id);
        __atomic_store_n(bucket_of(id), object, __ATOMIC_RELEASE);
        count++;
    }
    return object;
}

static twz_id fresh_id(void)
{
    twz_id id;
    do {
        id.low = mix(++id_state);
        id.high = mix(id.low + store_boot_count()) ^ store_identity();
    } while (twz_id_is_null(id) || object_find(id) != NULL);
    return id;
}

static int add_hidden(const twz_id *id, uint32_t flags, const struct object *context,
                      struct object **result)
{
    HOLD(lock(LOCK_TREE));
    if (flags & TWZ_CHOSEN_ID && object_find(*id) != NULL)
        return -TWZ_EEXIST;
    if ((serials + 1) >> TWZ_SERIAL_COUNTER_BITS != 0)
        return -TWZ_ENOSPC;
    *result = object_add(flags & TWZ_CHOSEN_ID ? *id : fresh_id(), context_id(context),
                         (flags & (TWZ_VOLATILE | TWZ_THREAD | TWZ_VIEW_OBJECT)) | TWZ_DELETED |
                             TWZ_HIDDEN,
                         store_boot_count() << TWZ_SERIAL_COUNTER_BITS | ++serials);
    return *result == NULL ? -TWZ_ENOMEM : 0;
}

int object_prepare(const twz_id *id, uint32_t flags, const struct object *context,
                   struct object **result)
{
    struct object *object;
    int error = add_hidden(id, flags, context, &object);
    if (error != 0)
        return error;
    error = flags & TWZ_VOLATILE ? 0 : store_add_object(object);
    if (error != 0)
        object_release(object);
    else
        *result = object;
    return error;
}

void object_publish(struct object *object, uint32_t flags)
{
    object->flags = flags & ~TWZ_CHOSEN_ID;
    object_changed(object);
    store_update_object(object);
}

void object_delete(struct object *object, uint32_t flags)
{
    object_hold(object);
    object->flags |= TWZ_DELETED | flags;
    object_changed(object);
    store_update_object(object);
    object_release(object);
}

/* Frees the pages and the record. */
static void empty(struct object *object)
{
    promise_drop(object);
    pages_free(object);
    if (object->record != NULL)
        store_remove_object(object->record);
}

static void forget(struct object *object)
{
    require_lock(LOCK_KERNEL);
    struct object **place = bucket_of(object->id);
    while (*place != object)
        place = &(*place)->next;
    *place = object->next;
    node_retire(&object->node);
    pool_give(&pool, object);
    count--;
}

static bool drop_reference(struct object *object)
{
    return --object->references == 0 && object->flags & TWZ_DELETED;
}

void object_release(struct object *object)
{
    while (!is_alone()) {
        const uint32_t seen = __atomic_load_n(&object->references, __ATOMIC_RELAXED);
        if (seen == 1 && object->flags & TWZ_DELETED)
            kernel_lock();
        else if (__sync_bool_compare_and_swap(&object->references, seen, seen - 1))
            return;
    }
    if (!drop_reference(object))
        return;
    object->work = NULL;
    while (object != NULL) {
        for (struct object *held; (held = tie_pop(object)) != NULL;) {
            if (drop_reference(held)) {
                held->work = object->work;
                object->work = held;
            }
        }
        struct object *next = object->work;
        empty(object);
        forget(object);
        object = next;
    }
}

/* The pages are copied into a twin, which then takes the old ones away. In NVM the move happens
 * with one change of the record's state. */
int object_move(struct object *object, bool to_dram)
{
    if (to_dram == (object->record == NULL))
        return 0;
    if (object->flags & TWZ_RESUMABLE)
        return -TWZ_EBUSY;
    struct object twin = {.id = object->id,
                          .owner = object->owner,
                          .serial = object->serial,
                          .flags = object->flags,
                          .checkpointed = checkpointing && to_dram,
                          .is_arena = object->is_arena};
    int error = to_dram ? 0 : store_add_object(&twin);
    if (error == 0)
        error = pages_copy(&twin, 0, object, 0, TWZ_SLOT_SIZE);
    if (error == 0 && !to_dram)
        error = ties_record(object, twin.record);
    if (error == 0) {
        pages_exchange(object, &twin);
        object->flags ^= TWZ_VOLATILE;
        object_changed(object);
        if (to_dram) {
            store_condemn(twin.record);
            ties_unrecord(object);
        }
        store_update_object(object);
    }
    empty(&twin);
    return error;
}
