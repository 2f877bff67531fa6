/* /nvm: libtwz's persistent directories, whose names lead to persistent objects. A file's
 * attributes are one cache line of its object's metadata.
 *
 * An object is made before its name and deleted after it, and its count of links rises before a
 * name is added and falls after one is removed. A power cut can so leak an object, but leaves no
 * name without one. */
#include <dirent.h>
#include <twz/abi/twix.h>
#include <twz/name.h>
#include <twz/persist.h>

#include "inode.h"

#define BUCKETS 256
#define NVM_MAGIC 0x6d766e74 /* "tnvm" */

static SHARED struct inode *cached[BUCKETS];

static struct inode **bucket_of(twz_id id)
{
    return &cached[id.low % BUCKETS];
}

static void remember(struct inode *inode, twz_id id)
{
    inode->object = id;
    inode->number = id.low >> 1 | 1;
    inode->persistent = true;
    inode->next_cached = *bucket_of(id);
    *bucket_of(id) = inode;
}

/* The root is opened on first use, so that a run can leave the NVM untouched. */
static struct twz_directory *table_of(struct inode *directory)
{
    if (!twz_id_is_null(directory->object))
        return twz_obj_map(directory->object, TWZ_RW);
    struct twz_directory *root = twz_dir_root();
    if (root != NULL)
        twz_obj_id(root, &directory->object);
    return root;
}

#define TABLE_OF(directory)                                                                        \
    ({                                                                                             \
        struct twz_directory *opened = table_of(directory);                                        \
        if (opened == NULL)                                                                        \
            return -twz_errno;                                                                     \
        opened;                                                                                    \
    })

static void save(struct inode *inode)
{
    char *window = inode->persistent ? window_open(inode->object) : NULL;
    if (window == NULL)
        return;
    const bool is_sparse = inode->dense < least(inode->size, OBJECT_SIZE);
    const struct attributes attributes = {
        .size = inode->size,
        .modified = inode->modified,
        .links = inode->links,
        .user = inode->user,
        .group = inode->group,
        .mode = inode->mode,
        .accessed = inode->accessed,
        .changed = inode->changed,
        .reserved = inode->reserved,
        .device = inode->device,
        .flags = ATTRIBUTES_WHOLE | (is_sparse ? ATTRIBUTES_SPARSE : 0),
    };
    inode->bare = false;
    if (copy(twz_obj_meta(window), &attributes, sizeof attributes) == 0)
        twz_persist(twz_obj_meta(window), sizeof attributes);
}

static long read_link(struct inode *inode, const char *from)
{
    char *text = inode->size < PATH_MAX ? shared_new(inode->size + 1) : NULL;
    if (text == NULL)
        return -ENOMEM;
    copy(text, from, inode->size);
    inode->origin = text;
    return 0;
}

static void take_attributes(struct inode *inode, const struct attributes *attributes)
{
    const bool is_whole = attributes->flags & ATTRIBUTES_WHOLE;
    const bool is_dense = is_whole && !(attributes->flags & ATTRIBUTES_SPARSE);
    inode->size = least(attributes->size, FILE_SIZE_LIMIT);
    inode->dense = is_dense ? least(inode->size, OBJECT_SIZE) : 0;
    inode->modified = attributes->modified;
    inode->accessed = is_whole ? attributes->accessed : attributes->modified;
    inode->changed = is_whole ? attributes->changed : attributes->modified;
    inode->reserved = is_whole ? attributes->reserved : 0;
    inode->device = is_whole ? attributes->device : 0;
    inode->links = most(attributes->links, 1);
    inode->counted = false;
    set_ownership(inode, (struct ownership){attributes->mode, attributes->user, attributes->group});
}

static long load(const struct twz_name *name, struct inode **found)
{
    struct attributes attributes;
    const char *window = window_open(name->id);
    if (window == NULL)
        return -ENFILE;
    if (copy(&attributes, twz_obj_meta(window), sizeof attributes) < 0)
        return -ENOENT; /* deleted through libtwz, or denied to this context */
    bool is_directory = name->kind == TWZ_KIND_DIRECTORY;
    const bool is_bare = attributes.mode == 0;
    if (is_bare)
        attributes = (struct attributes){.size = is_directory ? 0 : OBJECT_SIZE,
                                         .mode = is_directory ? S_IFDIR | 0755 : S_IFREG | 0644};
    struct inode *inode = inode_new(&nvm_files, attributes.mode);
    if (inode == NULL)
        return -ENOMEM;
    inode->uses = 0;
    inode->bare = is_bare;
    take_attributes(inode, &attributes);
    if (S_ISLNK(inode->mode) && read_link(inode, window) < 0) {
        shared_free(inode, sizeof *inode);
        return -ENOMEM;
    }
    window_close(window);
    remember(inode, name->id);
    *found = inode;
    return 0;
}

/* No other thread runs, but one may have been stopped with the lock. */
void nvm_refresh(void)
{
    for (struct inode **bucket = cached; bucket < cached + BUCKETS; bucket++) {
        for (struct inode *inode = *bucket; inode != NULL; inode = inode->next_cached) {
            struct attributes attributes;
            const char *window = window_open(inode->object);
            inode->stale =
                window == NULL || copy(&attributes, twz_obj_meta(window), sizeof attributes) < 0;
            if (!inode->stale && attributes.mode != 0 && inode->links != 0)
                take_attributes(inode, &attributes);
            window_close(window);
        }
    }
}

void nvm_flush(void)
{
    for (struct inode **bucket = cached; bucket < cached + BUCKETS; bucket++) {
        for (struct inode *inode = *bucket; inode != NULL; inode = inode->next_cached)
            contents_flush(inode, (struct extent){0, inode->size});
    }
}

static long find(struct inode *directory, struct name name, struct inode **found)
{
    struct twz_name entry;
    TRY(twz_dir_find(TABLE_OF(directory), name.text, name.length, &entry));
    struct inode *inode = *bucket_of(entry.id);
    while (inode != NULL && !twz_id_equal(inode->object, entry.id))
        inode = inode->next_cached;
    if (inode == NULL)
        TRY(load(&entry, &inode));
    *found = inode;
    return 0;
}

static long add(struct inode *directory, struct name name, struct inode *inode)
{
    struct twz_name entry;
    entry.id = inode->object;
    entry.kind = S_ISDIR(inode->mode) ? TWZ_KIND_DIRECTORY : TWZ_KIND_OBJECT;
    copy(entry.text, name.text, name.length);
    entry.text[name.length] = 0;
    long result = twz_dir_add(TABLE_OF(directory), &entry, true);
    return result == -TWZ_ENOMEM ? -ENOSPC : result;
}

static long remove_name(struct inode *directory, struct name name)
{
    return twz_dir_remove(TABLE_OF(directory), name.text, name.length);
}

static long next(struct inode *directory, uint64_t *cursor, struct listing *found)
{
    struct twz_name entry;
    if (!twz_dir_next(TABLE_OF(directory), cursor, &entry))
        return 0;
    found->number = entry.id.low >> 1 | 1;
    found->type = entry.kind == TWZ_KIND_DIRECTORY ? DT_DIR : DT_UNKNOWN;
    copy_text(found->text, entry.text, sizeof found->text);
    return 1;
}

static long create(struct inode *inode, const char *link_text)
{
    twz_id id;
    if (twz_obj_create(&id, TWZ_RIGHTS | TWZ_PERSISTENT) < 0)
        return -ENOSPC;
    remember(inode, id);
    char *window = window_open(id);
    if (window == NULL)
        return -ENFILE;
    /* Takes the pages now, so that saving cannot fail. */
    TRY(clear(twz_obj_meta(window), sizeof(struct attributes)));
    if (S_ISDIR(inode->mode))
        TRY(clear(window, sizeof(uint64_t)));
    if (link_text != NULL) {
        TRY(copy(window, link_text, inode->size));
        twz_persist(window, inode->size);
        TRY(read_link(inode, link_text));
    }
    return 0;
}

/* From here on, the next boot frees the object if this one does not. */
static void orphan(struct inode *inode)
{
    if (twz_obj_tie(inode->object, TWZ_VIEW->entries[SLOT_SHARED].id) == 0)
        twz_obj_delete(inode->object, 0);
}

static void destroy(struct inode *inode)
{
    if (!inode->persistent)
        return;
    struct inode **link = bucket_of(inode->object);
    while (*link != inode)
        link = &(*link)->next_cached;
    *link = inode->next_cached;
    shared_free((void *)inode->origin, inode->size + 1);
    /* A later part may stay mapped somewhere, and must not keep its pages. */
    parts_discard(inode, (struct extent){OBJECT_SIZE, inode->size});
    twz_obj_delete(inode->object, 0);
    twz_obj_untie(inode->object, TWZ_VIEW->entries[SLOT_SHARED].id);
    twz_obj_unmap(window_open(inode->object));
}

const struct file_system nvm_files = {
    .number = 2,
    .magic = NVM_MAGIC,
    .find = find,
    .add = add,
    .remove = remove_name,
    .next = next,
    .create = create,
    .save = save,
    .orphan = orphan,
    .destroy = destroy,
};
