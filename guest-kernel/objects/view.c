/* Address spaces, built from views as threads fault. One entry links an object's page tables into a
 * slot, with the view's request ANDed with the context's rights. A link holds the object, even
 * while it grants nothing. A view's spaces last while it has a thread. */
#include "view.h"

#include <twz/intrinsics.h>

#include "../arch/core.h"
#include "../checkpoint/hooks.h"
#include "../mm/frames.h"
#include "../mm/paging.h"
#include "context.h"
#include "large_pages.h"
#include "loans.h"
#include "map.h"
#include "page_locks.h"
#include "pages.h"
#include "store.h"

#define SLOTS_A_TABLE TABLE_ENTRIES

static struct pool pool = {.size = sizeof(struct space)};
static struct space *spaces;
unsigned resumable_views;

void *view_reach(struct object *view, uint64_t offset)
{
    return page_reach(view, TWZ_NULL_PAGE_SIZE + offset, true);
}

struct twz_view_entry entry_copy(const struct twz_view_entry *shared)
{
    struct twz_view_entry entry = {0};
    if (shared != NULL) {
        entry.rights = __atomic_load_n(&shared->rights, __ATOMIC_ACQUIRE);
        entry.id.low = __atomic_load_n(&shared->id.low, __ATOMIC_RELAXED);
        entry.id.high = __atomic_load_n(&shared->id.high, __ATOMIC_RELAXED);
        entry.mapped = __atomic_load_n(&shared->mapped, __ATOMIC_RELAXED);
    }
    return entry;
}

struct twz_view_entry view_entry(struct object *view, uint64_t slot)
{
    const uint64_t place = offsetof(struct twz_view, entries) + slot * sizeof *TWZ_VIEW->entries;
    return entry_copy(slot < TWZ_VIEW_SLOTS ? page_peek(view, TWZ_NULL_PAGE_SIZE + place) : NULL);
}

static bool is_left_to_map(struct twz_view_entry entry)
{
    return entry.rights == 0 || entry.mapped;
}

static uint64_t *link_of(const struct space *space, uint64_t slot, bool create)
{
    return table_entry(space->root, LEVEL_ROOT, LEVEL_SLOT, slot * TWZ_SLOT_SIZE, create);
}

static struct object *linked(const uint64_t *link)
{
    return link == NULL || *link == 0 ? NULL : frame_info(*link & PTE_FRAME)->object;
}

struct object *space_object(const struct space *space, uint64_t address)
{
    return linked(link_of(space, address / TWZ_SLOT_SIZE, false));
}

static uint64_t link_to(const struct object *object, unsigned rights)
{
    return object->directory | (rights & TWZ_READ ? pte_rights(rights) | PTE_USER : 0);
}

/* Returns whether TLBs are now stale. The caller shoots down before anything is allocated. */
static bool set_link(const struct space *space, uint64_t *link, struct object *object,
                     unsigned rights)
{
    uint64_t old = *link;
    struct object *before = linked(link);
    if (object != before)
        object_changed(space->view);
    if (object != NULL && object != before) {
        object_hold(object);
        object->sole_linker = object->links++ == 0 || object->sole_linker == space ? space : NULL;
    }
    __atomic_store_n(link, object == NULL ? 0 : link_to(object, rights), __ATOMIC_RELEASE);
    if (before != NULL && object != before) {
        require_lock(LOCK_KERNEL);
        before->links--;
        object_release(before);
    }
    return old & PTE_PRESENT && old != *link;
}

bool space_hold(const struct space *space, uint64_t slot, struct object *object)
{
    uint64_t *link = link_of(space, slot, true);
    if (link == NULL || (object->directory == 0 && page_entry(object, 0, true) == NULL))
        return false;
    set_link(space, link, object, 0);
    return true;
}

void space_visit_links(const struct space *space,
                       void (*visit)(void *argument, const struct object *object, uint64_t slot),
                       void *argument)
{
    const uint64_t *tables = direct(space->root);
    for (uint64_t first = 0; first < TWZ_USER_SLOTS; first += SLOTS_A_TABLE) {
        const uint64_t *links = *tables++ == 0 ? NULL : link_of(space, first, false);
        for (unsigned i = 0; links != NULL && i < SLOTS_A_TABLE; i++)
            if (links[i] != 0)
                visit(argument, linked(&links[i]), first + i);
    }
}

/* Brings existing links in line with the view and the context, or drops them all. */
static bool revise_links(const struct space *space, uint64_t slot, uint64_t end, bool drop)
{
    bool stale = false;
    while (slot < end) {
        uint64_t *link = link_of(space, slot, false);
        uint64_t table_end = (slot | (SLOTS_A_TABLE - 1)) + 1;
        for (; link != NULL && slot < end && slot < table_end; slot++, link++) {
            struct object *object = linked(link);
            if (object == NULL)
                continue;
            struct twz_view_entry entry = view_entry(space->view, slot);
            if (!drop && is_left_to_map(entry))
                entry = map_entry(map_of(space), slot);
            if (drop || entry.rights == 0 || !twz_id_equal(entry.id, object->id))
                stale |= set_link(space, link, NULL, 0);
            else
                stale |= set_link(space, link, object,
                                  entry.rights & context_rights(space->context, object));
        }
        slot = table_end;
    }
    return stale;
}

static bool leaf_denies(uint64_t leaf, unsigned access)
{
    return leaf & (PTE_DENY_READ | (access == TWZ_WRITE ? PTE_DENY_WRITE | TWZ_PTE_EP : 0) |
                   (access == TWZ_EXEC ? PTE_NO_EXECUTE | TWZ_PTE_EP : 0));
}

uint64_t *space_writable_leaf(const struct space *space, uint64_t address)
{
    const uint64_t *link =
        address < USER_LIMIT ? link_of(space, address / TWZ_SLOT_SIZE, false) : NULL;
    if (link == NULL || !(*link & PTE_WRITE))
        return NULL;
    pages_begin(false);
    pages_lock(linked(link));
    uint64_t *leaf = page_entry(linked(link), address % TWZ_SLOT_SIZE, false);
    return leaf != NULL && *leaf & PTE_PRESENT && !leaf_denies(*leaf, TWZ_WRITE) ? leaf : NULL;
}

static void *resolve_whole(const struct space *space, uint64_t address, unsigned access,
                           struct twz_view_entry entry, struct resolution *found)
{
    uint64_t offset = address % TWZ_SLOT_SIZE;
    if (address / TWZ_SLOT_SIZE >= TWZ_VIEW_SLOTS ||
        (address / TWZ_SLOT_SIZE == TWZ_SLOT_STACK && offset < TWZ_SLOT_SIZE - TWZ_STACK_SIZE))
        return refuse(found, TWZ_CAUSE_UNMAPPED);
    if (entry.rights >= TWZ_REACH(1) && TWZ_REACH(offset >> 20) >= (entry.rights & -TWZ_REACH(1)))
        return refuse(found, TWZ_CAUSE_UNMAPPED);
    if (offset < TWZ_NULL_PAGE_SIZE)
        return refuse(found, TWZ_CAUSE_NULL_PAGE);
    if (entry.rights == 0)
        return refuse(found, TWZ_CAUSE_EMPTY_SLOT);
    struct object *object = space_object(space, address);
    if (object == NULL || !twz_id_equal(object->id, entry.id))
        object = object_find(entry.id);
    if (object == NULL)
        return refuse(found, TWZ_CAUSE_NO_OBJECT);
    unsigned rights = entry.rights & context_rights(space->context, object);
    if (!(rights & TWZ_READ) || !(rights & access))
        return refuse(found, TWZ_CAUSE_DENIED);

    pages_lock(object);
    if (leaf_denies(leaf_of(object, offset), access))
        return refuse(found, TWZ_CAUSE_DENIED);
    *found = (struct resolution){object, object, offset, TWZ_CAUSE_NO_MEMORY};
    return page_reach(object, offset, access == TWZ_WRITE);
}

/* An arena's own page that is ready needs no look at the map. */
static void *resolve_ready(const struct space *space, uint64_t address, unsigned access,
                           struct resolution *found)
{
    const uint64_t *link = link_of(space, address / TWZ_SLOT_SIZE, false);
    const uint64_t needed = PTE_PRESENT | (access == TWZ_WRITE ? PTE_WRITE | PTE_DIRTY : 0);
    struct object *arena = linked(link);
    if (arena == NULL || !arena->is_arena || access == TWZ_EXEC || (*link & needed) != needed)
        return NULL;
    if ((leaf_of(arena, address % TWZ_SLOT_SIZE) & needed) != needed) /* spares a fault the lock */
        return NULL;
    pages_lock(arena);
    const uint64_t leaf = leaf_of(arena, address % TWZ_SLOT_SIZE);
    if ((leaf & (needed | PTE_BORROWED)) != needed) {
        unlock(LOCK_ARENA);
        return NULL;
    }
    *found = (struct resolution){arena, arena, address % TWZ_SLOT_SIZE, TWZ_CAUSE_NONE};
    return direct((leaf & PTE_FRAME) + address % TWZ_PAGE_SIZE);
}

/* Beside other cores a link can be added, but not changed. */
static bool add_link(const struct space *space, uint64_t *link, struct object *object,
                     unsigned rights)
{
    HOLD(lock(LOCK_TREE));
    if (*link == 0)
        set_link(space, link, object, rights);
    return *link == link_to(object, rights);
}

static void *resolve(struct space *space, uint64_t address, unsigned access,
                     struct resolution *found)
{
    const uint64_t slot = address / TWZ_SLOT_SIZE;
    if (address >= USER_LIMIT)
        return refuse(found, TWZ_CAUSE_UNMAPPED);
    const struct twz_view_entry entry = view_entry(space->view, slot);
    void *byte = is_left_to_map(entry) ? resolve_ready(space, address, access, found) : NULL;
    if (byte != NULL)
        return byte;
    struct object *map = is_left_to_map(entry) ? map_of(space) : NULL;
    byte = map != NULL ? map_resolve(map, space->context, address, access, entry, found)
                       : resolve_whole(space, address, access, entry, found);
    uint64_t *link = byte == NULL ? NULL : link_of(space, slot, true);
    if (link == NULL)
        return NULL;
    unsigned rights = map != NULL ? TWZ_RIGHTS : entry.rights;
    rights &= context_rights(space->context, found->holder);
    if (!(rights & access))
        return refuse(found, TWZ_CAUSE_DENIED);
    if (!large_page_try(found->holder, address % TWZ_SLOT_SIZE))
        return NULL;
    found->cause = TWZ_CAUSE_NONE;
    if (*link == link_to(found->holder, rights))
        return byte;
    if (!is_alone())
        return add_link(space, link, found->holder, rights) ? byte : NULL;
    object_hold(found->object); /* the link may be the last thing that holds it */
    if (set_link(space, link, found->holder, rights)) /* the entry changed, and nobody said so */
        shootdown(space);
    bool is_gone = found->object->references == 1 && found->object->flags & TWZ_DELETED;
    object_release(found->object);
    return is_gone ? refuse(found, TWZ_CAUSE_NO_OBJECT) : byte;
}

/* Each try that fails is made again with stronger locks, and only the last one's refusal counts. */
void *space_resolve(struct space *space, uint64_t address, unsigned access,
                    struct resolution *found)
{
    for (int tries = 0; !is_alone(); tries++) {
        pages_begin(tries != 0);
        void *byte = resolve(space, address, access, found);
        if (byte != NULL)
            return byte;
        if (tries != 0)
            kernel_lock();
    }
    return resolve(space, address, access, found);
}

static void clear_translations(struct object *view)
{
    const uint64_t size = sizeof TWZ_VIEW->translations;
    for (uint64_t offset = 0; offset < size; offset += TWZ_PAGE_SIZE)
        page_zero(view, TWZ_NULL_PAGE_SIZE + offsetof(struct twz_view, translations) + offset);
}

/* The interrupts come first: they make each core's claim on a cache line visible, so that it is
 * erased and the fill is dropped. */
void fot_shootdown(void)
{
    shootdown_others(NULL);
    for (const struct space *space = spaces; space != NULL; space = space->next)
        if (space == space->view->spaces)
            clear_translations(space->view);
    twz_wrmsr(TWZ_MSR_FOT_FLUSH, 0);
}

void view_invalidate(struct object *view, uint64_t first, uint64_t count)
{
    for (const struct space *space = view->spaces; space != NULL; space = space->sibling) {
        if (revise_links(space, first, first + count, false)) {
            shootdown(space);
        } else {
            shootdown_others(space);
            twz_wrmsr(TWZ_MSR_FOT_FLUSH, 0);
        }
    }
    if (view->spaces != NULL)
        clear_translations(view);
}

void context_invalidate(const struct object *context)
{
    loans_recall_all();
    for (const struct space *space = spaces; space != NULL; space = space->next)
        if (space->context == context && revise_links(space, 0, TWZ_USER_SLOTS, false))
            shootdown(space);
}

/* What the view cached may date from before a shootdown, or from another boot. */
static bool activate(struct object *view)
{
    struct twz_view_header *header = view_reach(view, offsetof(struct twz_view, header));
    if (header == NULL)
        return false;
    header->boot = store_boot_count() % (1U << 30);
    header->checkpoints = (checkpointing ? TWZ_CHECKPOINTS_ON : 0) |
                          (checkpoint_info.restored != 0 ? TWZ_CHECKPOINTS_RESTORED : 0);
    header->lock = 0;
    clear_translations(view);
    return true;
}

static void destroy(struct space *space)
{
    object_changed(space->view);
    revise_links(space, 0, TWZ_USER_SLOTS, true);
    const uint64_t *tables = direct(space->root);
    for (unsigned i = 0; i < TWZ_USER_SLOTS / SLOTS_A_TABLE; i++)
        if (tables[i] != 0)
            frame_release(tables[i] & PTE_FRAME);
    frame_release(space->root);
    struct space **place = &spaces;
    while (*place != space)
        place = &(*place)->next;
    *place = space->next;
    if (space->context != NULL) {
        space->context->users--;
        object_release(space->context);
    }
    pool_give(&pool, space);
}

/* A thread holds the contexts that it could switch to, so one that only spaces hold is unused. */
static void drop_spaces_of_dead_contexts(struct object *view)
{
    for (struct space **place = &view->spaces; *place != NULL;) {
        struct space *space = *place;
        const struct object *context = space->context;
        if (context != NULL && context->flags & TWZ_DELETED &&
            context->references == context->users) {
            *place = space->sibling;
            destroy(space);
        } else {
            place = &space->sibling;
        }
    }
}

struct space *space_enter(struct object *view, struct object *context)
{
    if (view->users == 0 && !activate(view))
        return NULL;
    struct space *space = view->spaces;
    while (space != NULL && space->context != context)
        space = space->sibling;
    if (space == NULL) {
        drop_spaces_of_dead_contexts(view);
        space = pool_take(&pool);
        if (space == NULL)
            return NULL;
        *space = (struct space){view, context, root_create(), view->spaces, spaces};
        if (space->root == 0) {
            pool_give(&pool, space);
            return NULL;
        }
        view->spaces = spaces = space;
        object_changed(view);
        if (context != NULL) {
            context->users++;
            object_hold(context);
        }
    }
    view->users++;
    object_hold(view);
    return space;
}

void view_set_resumable(struct object *view, bool resumable)
{
    if (resumable == ((view->flags & TWZ_RESUMABLE) != 0))
        return;
    view->flags ^= TWZ_RESUMABLE;
    resumable_views += resumable ? 1 : -1;
    store_update_object(view);
    if (resumable)
        object_hold(view);
    else
        object_release(view);
}

void space_leave(struct space *space)
{
    struct object *view = space->view;
    if (--view->users == 0) {
        view_set_resumable(view, false);
        while (view->spaces != NULL) {
            space = view->spaces;
            view->spaces = space->sibling;
            destroy(space);
        }
    }
    object_release(view);
}
