/* Saves the parts of the object tree that changed, and commits. Pages are not copied here. */
#include "../arch/string.h"
#include "../objects/tie.h"
#include "../threads/protected.h"
#include "output.h"
#include "page.h"

static struct link *changed;
static unsigned modules_named;

void note_change(struct node *node)
{
    if (link_is_listed(&node->changed))
        return;
    HOLD(lock(LOCK_CHANGES));
    link_add(&changed, &node->changed);
}

void node_retire(struct node *node)
{
    link_remove(&node->changed);
    if (node->root != NULL)
        root_retire(node->root);
}

static uint64_t serial_of(const struct object *context)
{
    return context == NULL ? 0 : context->serial;
}

static void save_tie(void *backup, const struct object *object)
{
    put_word(backup, object->serial);
}

static void save_link(void *backup, const struct object *object, uint64_t slot)
{
    const uint64_t pair[] = {object->serial, slot};
    backup_put(backup, pair, sizeof pair);
}

/* One user and one group say all of it. */
static bool is_plain(const struct twz_identity *identity)
{
    bool plain = identity->supplementary.count == 0;
    for (unsigned role = 1; role < TWZ_ROLES; role++)
        plain &= identity->users[role] == identity->users[0] &&
                 identity->groups[role] == identity->groups[0];
    return plain;
}

static void save_thread(struct backup *backup, const struct thread *thread)
{
    struct twz_saved_thread saved;
    const size_t first = offsetof(struct twz_saved_thread, registers);
    registers_of(&thread->frame, &saved.registers);
    saved.fs = thread->fs;
    saved.gs = thread->gs;
    saved.fault_entry = thread->fault_entry;
    saved.fault_stack = thread->fault_stack;
    saved.fault_stack_size = thread->fault_stack_size;
    saved.linux_entry = thread->linux_entry;
    saved.signals = thread->signals;
    saved.seat = thread->seat;
    saved.flags = (thread->expendable ? TWZ_SAVED_EXPENDABLE : 0) |
                  (thread->listener ? TWZ_SAVED_LISTENER : 0) |
                  (thread->sleep == ASLEEP ? TWZ_SAVED_ASLEEP : 0) |
                  (thread->keeps_frame ? TWZ_SAVED_KEEPS_FRAME : 0);
    saved.deadline = thread->deadline;
    saved.view = thread->space->view->serial;
    saved.context = serial_of(thread->space->context);
    saved.user = thread->identity.users[TWZ_FOR_FILES];
    saved.group = thread->identity.groups[TWZ_FOR_FILES];
    saved.flags |= TWZ_SAVED_CYCLES | (is_plain(&thread->identity) ? 0 : TWZ_SAVED_IDENTITY);
    saved.attached = thread->attached_count;
    saved.waits = thread->sleep == ASLEEP ? thread->waiter_count : 0;
    backup_put(backup, thread->floating_point, first);
    backup_put(backup, &saved.registers, sizeof saved - first);
    for (unsigned i = 0; i < thread->attached_count; i++)
        put_word(backup, serial_of(thread->attached[i]));
    const uint64_t running[] = {thread_cycles(thread), thread->kept_from};
    backup_put(backup, running, sizeof running);
    if (saved.flags & TWZ_SAVED_IDENTITY)
        backup_put(backup, &thread->identity, sizeof thread->identity);
}

static void save_waits(struct backup *backup, const struct thread *thread)
{
    for (const struct waiter *w = thread->waiters; w < thread->waiters + thread->waiter_count;
         w++) {
        const uint64_t pair[] = {w->serial, (uint64_t)w->index << 32 | w->offset};
        backup_put(backup, pair, sizeof pair);
    }
}

static void begin(struct backup *backup, struct node *node, enum twz_root_kind kind,
                  uint64_t serial, uint64_t offset)
{
    if (node->root == NULL)
        node->root = root_take(kind, serial, offset);
    backup_create(backup, node->root);
}

static bool save_object(struct object *object, uint64_t *since)
{
    /* The store has all that there is to know of most persistent objects. */
    if (object->node.root == NULL && !object->checkpointed && object->ties == NULL &&
        object->spaces == NULL)
        return true;
    const struct thread *thread = object->thread;
    const struct twz_saved_object saved = {object->id, object->owner,
                                           object->flags | (object->is_arena ? TWZ_SAVED_ARENA : 0),
                                           thread != NULL};
    bool first = object->node.root == NULL;
    struct backup backup;
    begin(&backup, &object->node, TWZ_ROOT_OBJECT, object->serial, 0);
    backup_put(&backup, &saved, sizeof saved);
    ties_visit_unrecorded(object, save_tie, &backup);
    put_word(&backup, 0);
    for (const struct space *space = object->spaces; space != NULL; space = space->sibling) {
        put_word(&backup, 1);
        put_word(&backup, serial_of(space->context));
        space_visit_links(space, save_link, &backup);
        put_word(&backup, 0);
    }
    put_word(&backup, 0);
    if (thread != NULL)
        save_thread(&backup, thread);
    if (thread != NULL && thread->sleep == ASLEEP && thread->waiter_count != 0) {
        tally(TWZ_SAVED_THREAD, first, 0, since);
        save_waits(&backup, thread);
        tally(TWZ_SAVED_NOTIFICATION, first, thread->waiter_count, since);
    }
    bool fitted = backup_finish(&backup);
    tally(kind_of(object), first, 1, since);
    return fitted;
}

static bool save_protections(struct table *table)
{
    struct backup backup;
    begin(&backup, &table->node, TWZ_ROOT_PROTECTION, table->serial, table->offset);
    for (unsigned first = 0; first < TABLE_ENTRIES; first += 16) {
        uint64_t word = 0;
        for (unsigned i = 0; i < 16; i++)
            if (table->leaves[first + i] & PTE_PROTECTION)
                word |= (uint64_t)pte_denied(table->leaves[first + i]) << 4 * i;
        put_word(&backup, word);
    }
    return backup_finish(&backup);
}

bool save_tree(void)
{
    uint64_t since = now();
    while (changed != NULL) {
        struct node *node = OWNER(changed, struct node, changed);
        if (node->is_table ? !save_protections(OWNER(node, struct table, node))
                           : !save_object(OWNER(node, struct object, node), &since))
            return false;
        if (node->is_table)
            since = now();
        link_remove(&node->changed);
    }
    for (; protected_module_name(modules_named) != NULL; modules_named++) {
        volatile char *name = header->module_names[modules_named];
        memcpy((char *)name, protected_module_name(modules_named), sizeof *header->module_names);
        write_back(name, sizeof *header->module_names);
    }
    return true;
}

void commit(uint64_t ended)
{
    volatile struct twz_checkpoint_globals *globals = &header->globals[(committed() + 1) % 2];
    uint64_t since = now();
    globals->program = checkpoint_settings.program;
    globals->ended = ended;
    globals->time = since;
    globals->boot_time = boot_time;
    globals->threads_spawned = threads_spawned;
    globals->modules = modules_named;
    output_save(globals);
    tally(TWZ_SAVED_CONNECTION, committed() == 0, TWZ_RINGS, &since);
    write_back(globals, sizeof *globals);
    twz_sfence();
    header->version = ++checkpoint_info.version;
    persist(&header->version, sizeof header->version);
}
