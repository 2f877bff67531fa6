/* The volatile file system. Its directories lie in the shared object: one hash table for all names,
 * and a list for each directory in the order of creation. */
#include <dirent.h>
#include <linux/magic.h>

#include "pfs.h"
#include <twz/abi/twix.h>

#define BUCKETS 1024

/* A directory's `entries`. The last that was listed saves a search on the next call. */
enum { FIRST, LAST, LISTED };

struct entry {
    struct entry *next_hashed, *next, *previous;
    struct inode *directory, *inode;
    uint64_t serial;
    size_t length;
    char text[];
};

static SHARED struct entry *buckets[BUCKETS];
static SHARED uint64_t entries_made;

static struct entry **link_to(const struct inode *directory, struct name name)
{
    uint64_t hash = directory->number;
    for (size_t n = 0; n < name.length; n++)
        hash = hash * 31 + (unsigned char)name.text[n];
    struct entry **link = &buckets[(hash * 0x9e3779b97f4a7c15 >> 32) % BUCKETS];
    while (*link != NULL && ((*link)->directory != directory || (*link)->length != name.length ||
                             memcmp((*link)->text, name.text, name.length) != 0))
        link = &(*link)->next_hashed;
    return link;
}

static long find(struct inode *directory, struct name name, struct inode **found)
{
    const struct entry *entry = *link_to(directory, name);
    if (entry == NULL)
        return -ENOENT;
    *found = entry->inode;
    return 0;
}

static long add(struct inode *directory, struct name name, struct inode *inode)
{
    struct entry **link = link_to(directory, name), *entry = *link;
    if (entry == NULL) {
        entry = shared_new(sizeof *entry + name.length);
        if (entry == NULL)
            return -ENOSPC;
        struct entry *last = directory->entries[LAST];
        entry->previous = last;
        entry->directory = directory;
        entry->serial = ++entries_made;
        entry->length = name.length;
        copy(entry->text, name.text, name.length);
        *(last == NULL ? &directory->entries[FIRST] : &last->next) = entry;
        *link = directory->entries[LAST] = entry;
    }
    entry->inode = inode;
    return 0;
}

static long remove_name(struct inode *directory, struct name name)
{
    struct entry **link = link_to(directory, name), *entry = *link;
    if (entry == NULL)
        return -ENOENT;
    *link = entry->next_hashed;
    *(entry->previous == NULL ? &directory->entries[FIRST] : &entry->previous->next) = entry->next;
    *(entry->next == NULL ? &directory->entries[LAST] : &entry->next->previous) = entry->previous;
    if (directory->entries[LISTED] == entry)
        directory->entries[LISTED] = entry->previous;
    shared_free(entry, sizeof *entry + entry->length);
    return 0;
}

static long next(struct inode *directory, uint64_t *cursor, struct listing *found)
{
    struct entry *entry = directory->entries[LISTED];
    while (entry != NULL && entry->serial > *cursor)
        entry = *cursor == 0 ? NULL : entry->previous;
    if (entry == NULL)
        entry = directory->entries[FIRST];
    while (entry != NULL && entry->serial <= *cursor)
        entry = entry->next;
    if (entry == NULL)
        return 0;
    directory->entries[LISTED] = entry;
    *cursor = entry->serial;
    found->number = entry->inode->number;
    found->type = IFTODT(entry->inode->mode);
    copy(found->text, entry->text, entry->length);
    found->text[entry->length] = 0;
    return 1;
}

static long create(struct inode *inode, const char *link_text)
{
    if (link_text != NULL) {
        char *text = shared_new(inode->size + 1);
        if (text == NULL)
            return -ENOSPC;
        copy(text, link_text, inode->size);
        inode->origin = text;
    }
    return 0;
}

/* Other processes may still have the object mapped, so its pages are freed first. */
void dram_destroy(struct inode *inode)
{
    if ((uintptr_t)inode->origin / TWZ_SLOT_SIZE == SLOT_SHARED)
        shared_free((void *)inode->origin, inode->size + 1);
    if (!twz_id_is_null(inode->object)) {
        parts_discard(inode, (struct extent){0, inode->size});
        twz_obj_delete(inode->object, 0);
    }
}

const struct file_system dram_files = {
    .number = 1,
    .magic = TMPFS_MAGIC,
    .find = find,
    .add = add,
    .remove = remove_name,
    .next = next,
    .create = create,
    .destroy = dram_destroy,
};

static struct inode *inode_from(const struct archive *archive, const struct archive_entry *entry)
{
    static const struct file_system *const systems[] = {
        &dram_files,
        [SPECIAL_NVM] = &nvm_files,
        [SPECIAL_PROC] = &proc_files,
        [SPECIAL_SYS] = &sys_files,
        [SPECIAL_PFS] = &dram_files,
    };
    struct inode *inode = inode_new(systems[S_ISDIR(entry->mode) ? entry->device : 0], entry->mode);
    if (inode != NULL) {
        inode->uses = 0;
        inode->user = entry->user;
        inode->group = entry->group;
        inode->device = entry->device;
        inode->counted = inode->system == &dram_files;
        inode->accessed = inode->modified = inode->changed = entry->modified;
        inode->size = inode->dense = entry->size;
        inode->packed = entry->data;
        inode->origin = (const char *)archive + entry->data;
    }
    return inode;
}

long unpack(const struct archive *archive)
{
    struct inode *made[archive->entry_count]; /* on the kernel's stack, which exec discards */
    for (uint32_t n = 0; n < archive->entry_count; n++) {
        const struct archive_entry *entry = &archive->entries[n];
        const char *text = (const char *)archive + entry->name;
        made[n] = entry->mode == 0 ? made[entry->data] : inode_from(archive, entry);
        if (made[n] == NULL)
            return -ENOMEM;
        made[n]->links++;
        if (S_ISDIR(entry->mode) && entry->device == SPECIAL_PFS)
            pfs_mount = made[n];
        if (n != 0) {
            TRY(add(made[entry->parent], (struct name){text, strlen(text)}, made[n]));
            inode_set_parent(made[n], made[entry->parent]);
            made[entry->parent]->subdirectories += S_ISDIR(entry->mode);
        }
    }
    root_directory = made[0];
    working_directory = inode_hold(root_directory);
    return 0;
}
