/* A regular file's bytes are its object's, from the base. A persistent file's data is durable
 * before its size is, so a power cut may leave old bytes past the end: growing a file clears them.
 */
#include <twz/persist.h>

#include "inode.h"

/* Mappings in lower slots stay, so that opening a file again costs no fault and no shootdown. */
#define FIRST_TRANSIENT_SLOT 2048
/* Programs seldom ask for these, so twix's mapping is not one that a program would unmap. */
#define WINDOW_RIGHTS TWZ_RIGHTS

char *window_open(twz_id object)
{
    return twz_obj_map(object, WINDOW_RIGHTS);
}

void window_close(const char *window)
{
    if ((uintptr_t)window / TWZ_SLOT_SIZE >= FIRST_TRANSIENT_SLOT)
        twz_obj_unmap(window);
}

static long map(const struct inode *inode, char **window)
{
    if (*window == NULL)
        *window = window_open(inode->object);
    return *window == NULL ? -ENFILE : 0;
}

static struct twz_range pages(const struct inode *inode, uint64_t start, uint64_t end)
{
    return (struct twz_range){inode->object, TWZ_NULL_PAGE_SIZE + start, end - start};
}

long contents_copy_pages(struct inode *inode, uint64_t offset, struct twz_range to)
{
    uint64_t end = PAGE_UP(inode->size);
    const char *origin = inode->origin;
    to.size = least(to.size, end - least(offset, end));
    if (to.size == 0)
        return 0;
    if (origin != NULL)
        return twz_obj_copy_range(to, TWZ_VIEW->entries[SLOT_ARCHIVE].id,
                                  (uintptr_t)origin % TWZ_SLOT_SIZE + offset);
    return twz_obj_copy_range(to, inode->object, TWZ_NULL_PAGE_SIZE + offset);
}

static long materialise(struct inode *inode)
{
    twz_id id;
    if (inode->stale)
        return -ESTALE;
    if (!twz_id_is_null(inode->object))
        return 0;
    if (twz_obj_create(&id, TWZ_RIGHTS | TWZ_VOLATILE) < 0)
        return -ENOSPC;
    if (contents_copy_pages(inode, 0, (struct twz_range){id, TWZ_NULL_PAGE_SIZE, OBJECT_SIZE}) <
        0) {
        twz_obj_delete(id, 0);
        return -ENOSPC;
    }
    inode->object = id;
    __atomic_store_n(&inode->origin, NULL, __ATOMIC_RELEASE);
    return 0;
}

long contents_materialise(struct inode *inode)
{
    lock_data(inode);
    long result = materialise(inode);
    unlock_data(inode);
    return result;
}

long contents_read(struct inode *inode, char **window, uint64_t offset, void *to, size_t size)
{
    const char *data = __atomic_load_n(&inode->origin, __ATOMIC_ACQUIRE);
    if (data == NULL) {
        TRY(map(inode, window));
        data = *window;
    }
    long result = copy(to, data + offset, size);
    return result < 0 && inode->stale ? -ESTALE : result;
}

/* From `start` to the end of the page that holds the byte before `end` */
static long erase(struct inode *inode, char **window, uint64_t start, uint64_t end)
{
    if (start != PAGE_UP(start)) {
        TRY(map(inode, window));
        TRY(clear(*window + start, PAGE_UP(start) - start));
        if (inode->persistent)
            twz_persist(*window + start, PAGE_UP(start) - start);
    }
    if (PAGE_UP(start) < end)
        TRY(twz_obj_discard(pages(inode, PAGE_UP(start), PAGE_UP(end))));
    return 0;
}

static void set_size(struct inode *inode, uint64_t size)
{
    __atomic_store_n(&inode->size, size, __ATOMIC_RELEASE);
    inode->modified = wall_time();
    if (inode->persistent)
        inode_save(inode);
}

long contents_write(struct inode *inode, char **window, uint64_t offset, const void *from,
                    size_t size)
{
    if (offset > OBJECT_SIZE || size > OBJECT_SIZE - offset)
        return -EFBIG;
    TRY(materialise(inode));
    TRY(map(inode, window));
    if (offset > inode->size)
        TRY(erase(inode, window, inode->size, offset));
    TRY(copy(*window + offset, from, size));
    if (inode->persistent)
        twz_persist(*window + offset, size);
    set_size(inode, most(inode->size, offset + size));
    return 0;
}

static long resize(struct inode *inode, uint64_t size)
{
    uint64_t old = inode->size;
    char *window = NULL;
    long result = 0;
    if (size != old)
        TRY(materialise(inode));
    if (size > old)
        result = erase(inode, &window, old, size);
    if (result == 0)
        set_size(inode, size);
    if (size < old) /* only to free the memory, so failing is harmless */
        erase(inode, &window, size, old);
    return result;
}

long contents_resize(struct inode *inode, uint64_t size)
{
    if (size > OBJECT_SIZE)
        return -EFBIG;
    lock_data(inode);
    long result = resize(inode, size);
    unlock_data(inode);
    return result;
}

long contents_sync(struct inode *inode)
{
    char *window = NULL;
    if (inode->persistent && inode->mapped) {
        TRY(map(inode, &window));
        twz_persist(window, inode->size);
    }
    return 0;
}
