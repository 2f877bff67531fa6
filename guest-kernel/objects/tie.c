#include "tie.h"

#include "../checkpoint/hooks.h"
#include "../mm/frames.h"
#include "store.h"

struct tie {
    struct object *object, *holder;
    struct twz_tie_record *record;
    struct tie *sibling; /* of the same holder */
    struct tie *next, **previous;
};

static struct pool pool = {.size = sizeof(struct tie)};
static struct tie *all;

bool tie_adopt(struct object *object, struct object *holder, struct twz_tie_record *record)
{
    struct tie *tie = pool_take(&pool);
    if (tie == NULL)
        return false;
    *tie = (struct tie){object, holder, record, holder->ties, all, &all};
    if (all != NULL)
        all->previous = &tie->next;
    all = holder->ties = tie;
    object_hold(object);
    object_changed(holder);
    return true;
}

/* Whether `object` is `target`, or holds it through any chain */
static bool reaches(struct object *object, const struct object *target)
{
    static uint64_t walk;
    object->visited = ++walk;
    object->work = NULL;
    for (; object != NULL && object != target; object = object->work) {
        for (const struct tie *tie = object->ties; tie != NULL; tie = tie->sibling) {
            if (tie->object->visited != walk) {
                tie->object->visited = walk;
                tie->object->work = object->work;
                object->work = tie->object;
            }
        }
    }
    return object != NULL;
}

int tie_add(struct object *object, struct object *holder)
{
    HOLD(lock(LOCK_TREE));
    if (reaches(object, holder))
        return -TWZ_ELOOP;
    struct twz_tie_record *record = NULL;
    if (object->record != NULL && holder->record != NULL) {
        record = store_add_tie(object->record, holder->record);
        if (record == NULL)
            return -TWZ_ENOSPC;
    }
    if (tie_adopt(object, holder, record))
        return 0;
    if (record != NULL)
        store_remove_tie(record);
    return -TWZ_ENOMEM;
}

static struct object *take(struct tie **place)
{
    struct tie *tie = *place;
    struct object *object = tie->object;
    if (tie->record != NULL)
        store_remove_tie(tie->record);
    object_changed(tie->holder);
    *place = tie->sibling;
    *tie->previous = tie->next;
    if (tie->next != NULL)
        tie->next->previous = tie->previous;
    pool_give(&pool, tie);
    return object;
}

static bool untie(const struct object *object, struct object *holder)
{
    HOLD(lock(LOCK_TREE));
    for (struct tie **place = &holder->ties; *place != NULL; place = &(*place)->sibling)
        if ((*place)->object == object)
            return take(place) != NULL;
    return false;
}

int tie_remove(struct object *object, struct object *holder)
{
    if (!untie(object, holder))
        return -TWZ_ENOENT;
    object_release(object);
    return 0;
}

struct object *tie_pop(struct object *holder)
{
    return holder->ties == NULL ? NULL : take(&holder->ties);
}

void ties_visit_unrecorded(const struct object *holder,
                           void (*visit)(void *argument, const struct object *object),
                           void *argument)
{
    for (const struct tie *tie = holder->ties; tie != NULL; tie = tie->sibling)
        if (tie->record == NULL)
            visit(argument, tie->object);
}

int ties_record(const struct object *object, const struct twz_object_record *record)
{
    for (struct tie *tie = all; tie != NULL; tie = tie->next) {
        if (tie->object == object && tie->holder->record != NULL)
            tie->record = store_add_tie(record, tie->holder->record);
        else if (tie->holder == object && tie->object->record != NULL)
            tie->record = store_add_tie(tie->object->record, record);
        else
            continue;
        if (tie->record == NULL) {
            ties_unrecord(object);
            return -TWZ_ENOSPC;
        }
    }
    return 0;
}

void ties_unrecord(const struct object *object)
{
    for (struct tie *tie = all; tie != NULL; tie = tie->next) {
        if (tie->record != NULL && (tie->object == object || tie->holder == object)) {
            store_remove_tie(tie->record);
            tie->record = NULL;
            object_changed(tie->holder);
        }
    }
}
