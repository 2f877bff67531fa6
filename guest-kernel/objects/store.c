#include "store.h"

#include "../arch/host.h"
#include "../nvm/allocator.h"
#include "../nvm/page_index.h"
#include "promises.h"
#include "tie.h"
#include "view.h"

#define CONDEMNED (TWZ_DELETED | TWZ_HIDDEN)
#define FLAG_BITS ((1U << TWZ_SERIAL_SHIFT) - 1)

static struct twz_roots *roots;

/* Checking the back link also catches a cycle. */
static void *following(const void *member, uint64_t head)
{
    uint64_t next = member == NULL ? head : ((const struct twz_links *)member)->next;
    if (next == 0)
        return NULL;
    struct twz_links *links = nvm_at(next);
    if (buddy_descriptor(links, 0)->state != (TWZ_BLOCK_SLAB | TWZ_SLAB_RECORDS) ||
        links->previous != (member == NULL ? 0 : nvm_offset(member)))
        nvm_corrupt();
    return links;
}

static struct object *object_of(uint64_t reference)
{
    struct object *object = object_of_record(nvm_at(reference));
    if (object == NULL)
        nvm_corrupt();
    return object;
}

static void recover_objects(void)
{
    for (struct twz_object_record *record = following(NULL, roots->objects); record != NULL;
         record = following(record, 0)) {
        uint32_t flags = record->state & FLAG_BITS;
        if (flags & (TWZ_VOLATILE | TWZ_THREAD) ||
            (!(flags & TWZ_HIDDEN) && object_find(record->id) != NULL))
            nvm_corrupt();
        struct object *object =
            object_add(record->id, record->owner, flags, record->state >> TWZ_SERIAL_SHIFT);
        if (object == NULL)
            panic("DRAM is too small to index the NVM");
        object->record = record;
        promise_recover(object);
        if (flags & TWZ_RESUMABLE) {
            object_hold(object);
            resumable_views++;
        }
    }
}

static void recover_ties(void)
{
    for (struct twz_tie_record *next = following(NULL, roots->ties); next != NULL;) {
        struct twz_tie_record *record = next;
        next = following(record, 0);
        struct object *object = object_of(record->object);
        if (object->serial == 0) /* condemned, by a move that did not finish */
            store_remove_tie(record);
        else if (!tie_adopt(object, object_of(record->holder), record))
            panic("DRAM is too small to index the NVM");
    }
}

void store_recover(uint64_t base, uint64_t size)
{
    if (size == 0)
        return;
    journal_recover(base, size);
    buddy_recover();
    roots = nvm_area(TWZ_AREA_ROOTS);
    recover_objects();
    recover_ties();
}

void store_visit(void (*visit)(struct object *object))
{
    for (uint64_t next = roots->objects; next != 0; next = object_of(next)->record->links.next)
        visit(object_of(next));
}

void store_settle(void (*resume)(struct object *view))
{
    /* Each object is held until the walk has passed it, so the next one is never freed. */
    for (uint64_t next = roots == NULL ? 0 : roots->objects; next != 0;) {
        struct object *object = object_of(next);
        next = object->record->links.next;
        if (object->flags & TWZ_RESUMABLE && object->users == 0)
            resume(object);
        object_release(object);
    }
}

uint64_t store_boot_count(void)
{
    return superblock == NULL ? 0 : superblock->boot_count;
}

uint64_t store_identity(void)
{
    return superblock == NULL ? 0 : superblock->identity;
}

/* The hour also covers a boot that `twzsim crash` cuts, whose length the host does not record. */
uint64_t store_boot_time(void)
{
    const uint64_t hour = 3600;
    return superblock == NULL ? 0 : (superblock->boot_count - 1) * hour + superblock->seconds;
}

uint64_t store_boot_seed(void)
{
    return superblock == NULL ? 0 : mix(superblock->identity ^ mix(superblock->boot_count - 1));
}

void store_describe(struct twz_info *info)
{
    if (superblock != NULL) {
        info->nvm_pages = buddy_frames();
        info->nvm_pages_free = unpromised(buddy_frames_free(), true);
    }
}

uint64_t store_files_area(uint64_t *start)
{
    *start = 0;
    if (superblock == NULL)
        return 0;
    *start = (uint64_t)superblock - TWZ_DIRECT_MAP + superblock->areas[TWZ_AREA_FILES].offset;
    return superblock->areas[TWZ_AREA_FILES].size;
}

static void *add_record(uint64_t *list, const void *contents)
{
    HOLD(lock(LOCK_STORE));
    struct twz_links *record = slab_allocate(TWZ_SLAB_RECORDS);
    if (record == NULL) {
        journal_abort();
        return NULL;
    }
    journal_fill(record, contents, sizeof(struct twz_object_record));
    list_push(list, record);
    journal_commit();
    return record;
}

static void remove_record(uint64_t *list, const struct twz_links *record)
{
    HOLD(lock(LOCK_STORE));
    list_remove(list, record);
    slab_free(TWZ_SLAB_RECORDS, record);
    journal_commit();
}

static void set_state(struct twz_object_record *record, uint64_t state)
{
    HOLD(lock(LOCK_STORE));
    journal_write(&record->state, state);
    journal_commit();
}

int store_add_object(struct object *object)
{
    if (superblock == NULL)
        return -TWZ_ENODEV;
    const struct twz_object_record contents = {
        .id = object->id, .owner = object->owner, .state = CONDEMNED};
    object->record = add_record(&roots->objects, &contents);
    return object->record == NULL ? -TWZ_ENOSPC : 0;
}

void store_update_object(const struct object *object)
{
    if (object->record != NULL)
        set_state(object->record, object->serial << TWZ_SERIAL_SHIFT | object->flags);
}

void store_condemn(struct twz_object_record *record)
{
    set_state(record, CONDEMNED);
}

void store_remove_object(struct twz_object_record *record)
{
    index_destroy(record);
    remove_record(&roots->objects, &record->links);
}

struct twz_tie_record *store_add_tie(const struct twz_object_record *object,
                                     const struct twz_object_record *holder)
{
    const struct twz_tie_record contents = {.object = nvm_offset(object),
                                            .holder = nvm_offset(holder)};
    return add_record(&roots->ties, &contents);
}

void store_remove_tie(struct twz_tie_record *record)
{
    remove_record(&roots->ties, &record->links);
}
