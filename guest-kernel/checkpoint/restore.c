/* Rebuilds the object tree from the last checkpoint, and from it the page tables, the run queue and
 * the sleepers. Persistent objects stay as the store has them, so whatever refers to one that is
 * gone loses that reference. Nothing here changes what the checkpoint means: it can be cut short.
 */
#include "../arch/host.h"
#include "../arch/string.h"
#include "../objects/pages.h"
#include "../objects/store.h"
#include "../objects/tie.h"
#include "../threads/files.h"
#include "../threads/scheduler.h"
#include "../threads/sync.h"
#include "page.h"

#define BUCKETS 1024

static struct object *by_serial[BUCKETS]; /* chained through `work` */

static void require_memory(bool enough)
{
    if (!enough)
        panic("DRAM is too small to restore the checkpoint");
}

static void index_object(struct object *object)
{
    object->work = by_serial[object->serial % BUCKETS];
    by_serial[object->serial % BUCKETS] = object;
}

static struct object *find(uint64_t serial)
{
    struct object *object = serial == 0 ? NULL : by_serial[serial % BUCKETS];
    while (object != NULL && object->serial != serial)
        object = object->work;
    return object;
}

static void restore_object(root_t *root, uint64_t *since)
{
    struct backup backup;
    struct twz_saved_object saved;
    backup_open(&backup, root);
    backup_get(&backup, &saved, sizeof saved);
    struct object *object = find(root->serial);
    if (object == NULL && saved.flags & TWZ_VOLATILE) {
        if (object_find(saved.id) != NULL) /* a persistent one has taken its ID since */
            saved.flags |= TWZ_DELETED | TWZ_HIDDEN;
        object = object_add(saved.id, saved.owner, saved.flags, root->serial);
        require_memory(object != NULL);
        index_object(object);
    }
    if (object == NULL) {
        root_retire(root);
        return;
    }
    object->node.root = root;
    object->is_arena = saved.flags & TWZ_SAVED_ARENA;
    tally(kind_of(object), true, 1, since);
}

static uint64_t *leaf_for(struct object *object, root_t *root)
{
    if (root->place >= TWZ_SLOT_SIZE)
        nvm_corrupt();
    uint64_t *leaf = page_entry(object, root->place, true);
    require_memory(leaf != NULL);
    return leaf;
}

static void restore_protections(root_t *root, uint64_t *since)
{
    struct object *object = find(root->serial);
    if (object == NULL || (root->place & -TWZ_PAGE_SIZE) % (1UL << LEVEL_LARGE) != 0) {
        root_retire(root);
        return;
    }
    uint64_t *leaves = leaf_for(object, root);
    struct table *table = table_for(object, root->place, leaves);
    require_memory(table != NULL);
    table->node.root = root;
    struct backup backup;
    backup_open(&backup, root);
    for (unsigned first = 0; first < TABLE_ENTRIES; first += 16)
        for (uint64_t word = get_word(&backup), i = first; word != 0; word >>= 4, i++)
            leaves[i] = pte_protection(~word);
    tally(kind_of(object), true, 0, since);
}

static void restore_page(root_t *root, uint64_t *since)
{
    struct object *object = find(root->serial);
    if (object == NULL || !object->checkpointed) {
        root_retire(root);
        return;
    }
    uint64_t *leaf = leaf_for(object, root);
    require_memory(tracked_adopt(object, root->place, leaf, root));
    *leaf = make_leaf(physical_of(nvm_at(root->backups[1].frame)), *leaf, false);
    if (object->is_arena) /* its first fault gives it its protection */
        *leaf &= ~PTE_PRESENT;
    tally(kind_of(object), true, 0, since);
}

/* Reads an object's backup up to its address spaces. */
static bool restore_ties(struct backup *backup, struct object *holder, bool apply)
{
    struct twz_saved_object saved;
    backup_open(backup, holder->node.root);
    backup_get(backup, &saved, sizeof saved);
    for (uint64_t serial; (serial = get_word(backup)) != 0;) {
        struct object *object = find(serial);
        if (apply && object != NULL && (object->record == NULL || holder->record == NULL))
            require_memory(tie_adopt(object, holder, NULL));
    }
    return saved.has_thread;
}

/* Each space is entered once more than it has threads, until restore_tree ends. */
static void restore_spaces(struct backup *backup, struct object *view)
{
    while (get_word(backup) != 0) {
        uint64_t context = get_word(backup);
        bool usable = view != NULL && (context == 0 || find(context) != NULL);
        struct space *space = usable ? space_enter(view, find(context)) : NULL;
        require_memory(space != NULL || !usable);
        for (uint64_t serial; (serial = get_word(backup)) != 0;) {
            uint64_t slot = get_word(backup) % TWZ_USER_SLOTS;
            if (usable && find(serial) != NULL)
                require_memory(space_hold(space, slot, find(serial)));
        }
    }
}

/* A word outside checkpointed memory may have changed, so its sleeper wakes to look. */
static void restore_waits(struct backup *backup, struct thread *thread,
                          const struct twz_saved_thread *saved)
{
    const struct waiter *unsure = NULL;
    thread->waiter_count = saved->waits;
    for (struct waiter *w = thread->waiters; w < thread->waiters + saved->waits; w++) {
        uint64_t serial = get_word(backup);
        uint64_t place = get_word(backup);
        *w = (struct waiter){NULL, NULL, thread, serial, place, place >> 32};
        if (find(serial) == NULL || !find(serial)->checkpointed)
            unsure = w;
    }
    sync_put_to_sleep(thread, saved->deadline);
    if (unsure != NULL)
        sync_finish(thread, unsure->index);
}

static void restore_thread(struct backup *backup, struct object *state, uint64_t *since)
{
    struct twz_saved_thread saved;
    backup_get(backup, &saved, sizeof saved);
    if (saved.seat >= TWZ_MAX_THREADS || thread_at(saved.seat) != NULL ||
        saved.attached > TWZ_MAX_ATTACHED || saved.waits > TWZ_SYNC_LIMIT)
        nvm_corrupt();
    if (find(saved.view) == NULL || (saved.context != 0 && find(saved.context) == NULL))
        return;
    struct thread *thread = thread_add(state, find(saved.view), find(saved.context), saved.seat);
    require_memory(thread != NULL);
    object_hold(state);
    memcpy(thread->floating_point, saved.floating_point, sizeof saved.floating_point);
    frame_for_user(&thread->frame, &saved.registers);
    thread->fs = saved.fs;
    thread->gs = saved.gs;
    thread->fault_entry = saved.fault_entry;
    thread->fault_stack = saved.fault_stack;
    thread->fault_stack_size = saved.fault_stack_size;
    thread->linux_entry = saved.linux_entry;
    thread->signals = saved.signals;
    for (unsigned role = 0; role < TWZ_ROLES; role++) {
        thread->identity.users[role] = saved.user;
        thread->identity.groups[role] = saved.group;
    }
    thread->expendable = saved.flags & TWZ_SAVED_EXPENDABLE;
    thread->listener = saved.flags & TWZ_SAVED_LISTENER;
    thread->keeps_frame = saved.flags & TWZ_SAVED_KEEPS_FRAME;
    for (unsigned i = 0; i < saved.attached; i++) {
        uint64_t serial = get_word(backup);
        if (serial == 0 || find(serial) != NULL)
            thread->attached[thread->attached_count++] = find(serial);
        if (find(serial) != NULL)
            object_hold(find(serial));
    }
    if (saved.flags & TWZ_SAVED_CYCLES) {
        thread->cycles = get_word(backup);
        const uint64_t all = (1UL << core_count) - 1, kept_from = get_word(backup) & all;
        thread->kept_from = kept_from == all ? 0 : kept_from; /* there may be fewer cores now */
    }
    if (saved.flags & TWZ_SAVED_IDENTITY)
        backup_get(backup, &thread->identity, sizeof thread->identity);
    if (thread->identity.supplementary.count > TWZ_MAX_GROUPS)
        nvm_corrupt();
    files_note_caller(thread);
    if (saved.flags & TWZ_SAVED_ASLEEP) {
        tally(TWZ_SAVED_THREAD, true, 0, since);
        restore_waits(backup, thread, &saved);
        tally(TWZ_SAVED_NOTIFICATION, true, saved.waits, since);
    } else {
        make_runnable(thread);
    }
}

static void restore_relations(struct object *object, uint64_t *since)
{
    struct backup backup;
    restore_ties(&backup, object, true);
    /* Entering a view frees its lock, but here the holder comes back too. */
    const uint64_t lock_at = offsetof(struct twz_view, header.lock);
    const uint32_t *lock = page_peek(object, TWZ_NULL_PAGE_SIZE + lock_at);
    bool locked = object->flags & TWZ_VIEW_OBJECT && object->checkpointed && lock != NULL && *lock;
    restore_spaces(&backup, object);
    if (locked)
        *(uint32_t *)view_reach(object, lock_at) = 1;
    tally(kind_of(object), true, 0, since);
}

static void restore_own_thread(struct object *object, uint64_t *since)
{
    struct backup backup;
    if (!(object->flags & TWZ_THREAD) || !restore_ties(&backup, object, false))
        return;
    restore_spaces(&backup, NULL);
    restore_thread(&backup, object, since);
    tally(TWZ_SAVED_THREAD, true, 0, since);
}

/* A thread whose persistent view or context is gone has been killed. */
static void settle(struct object *object, uint64_t *since)
{
    (void)since;
    const struct twz_thread_state *shown =
        object->flags & TWZ_THREAD ? page_peek(object, TWZ_NULL_PAGE_SIZE) : NULL;
    if (shown != NULL && shown->running && object->thread == NULL)
        thread_show_end(object, TWZ_STATUS_SIGNALLED | TWZ_SIGNAL_KILL);
    for (struct space *space = object->spaces, *next; space != NULL; space = next) {
        next = space->sibling;
        space_leave(space);
    }
}

static void each_root(root_t *root, void (*restore)(root_t *, uint64_t *))
{
    uint64_t since = now();
    for (root_t *next; root != NULL; root = next) {
        next = (root_t *)root->scratch;
        restore(root, &since);
    }
}

/* Every object is held meanwhile, so none is freed and no chain changes. */
static void each_saved_object(void (*restore)(struct object *, uint64_t *))
{
    for (unsigned bucket = 0; bucket < BUCKETS; bucket++) {
        for (struct object *object = by_serial[bucket]; object != NULL; object = object->work) {
            uint64_t since = now();
            if (object->node.root != NULL)
                restore(object, &since);
        }
    }
}

void restore_tree(void)
{
    root_t *roots[TWZ_ROOT_PAGE + 1] = {0};
    roots_recover(roots);
    report.stopped = now();
    store_visit(index_object);
    each_root(roots[TWZ_ROOT_OBJECT], restore_object);
    each_root(roots[TWZ_ROOT_PROTECTION], restore_protections);
    each_root(roots[TWZ_ROOT_PAGE], restore_page);
    each_saved_object(restore_relations);
    each_saved_object(restore_own_thread);
    each_saved_object(settle);
    /* An object that is still held here is never freed by another's release. */
    for (unsigned bucket = 0; bucket < BUCKETS; bucket++) {
        for (struct object *object = by_serial[bucket], *next; object != NULL; object = next) {
            next = object->work;
            if (object->checkpointed)
                object_release(object);
        }
    }
}
