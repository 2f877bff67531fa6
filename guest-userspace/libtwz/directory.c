/* Directories, as <twz/abi/directory.h> lays them out.
 *
 * Add:    take an entry and fill it; write back; fence; link it with one store; write back; fence.
 * Remove: unlink it with one store; write back; fence; put it on the free list.
 * A power cut may strand one entry. Readers take no lock, so they need no right to write: they
 * start again if an entry was freed meanwhile. */
#include <twz/checkpoint.h>
#include <twz/name.h>
#include <twz/object.h>
#include <twz/persist.h>
#include <twz/string.h>
#include <twz/sync.h>

#define CAPACITY                                                                                   \
    ((TWZ_OBJECT_DATA_SIZE - sizeof(struct twz_directory)) / sizeof(struct twz_directory_entry))

static struct twz_directory_entry *entry_at(struct twz_directory *directory, uint32_t number)
{
    return number - 1 < CAPACITY ? &directory->entries[number - 1] : NULL;
}

/* The link that leads to the name, with its entry; or the one that ends its chain, with NULL */
static uint32_t *search(struct twz_directory *directory, const char *text, size_t length,
                        struct twz_directory_entry **entry)
{
    uint32_t hash = 0x811c9dc5; /* FNV-1a */
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x01000193;
    uint32_t *link = &directory->buckets[hash % TWZ_DIRECTORY_BUCKETS];
    for (uint32_t steps = 0; steps <= directory->used; steps++, link = &(*entry)->next) {
        *entry = entry_at(directory, __atomic_load_n(link, __ATOMIC_ACQUIRE));
        if (*entry == NULL ||
            ((*entry)->length == length && memcmp((*entry)->name.text, text, length) == 0))
            return link;
    }
    *entry = NULL;
    return link;
}

static struct twz_directory_entry *read_entry(struct twz_directory *directory, const char *text,
                                              size_t length, struct twz_name *found)
{
    struct twz_directory_entry *entry;
    struct twz_name name;
    uint32_t frees;
    do {
        frees = __atomic_load_n(&directory->frees, __ATOMIC_ACQUIRE);
        search(directory, text, length, &entry);
        if (entry != NULL)
            memcpy(&name, &entry->name, offsetof(struct twz_name, text) + length);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
    } while (frees != __atomic_load_n(&directory->frees, __ATOMIC_RELAXED));
    if (entry != NULL) {
        memcpy(found, &name, offsetof(struct twz_name, text) + length);
        found->text[length] = 0;
    }
    return entry;
}

int twz_dir_find(struct twz_directory *directory, const char *text, size_t length,
                 struct twz_name *found)
{
    if (length > TWZ_NAME_LIMIT)
        return -TWZ_ENAMETOOLONG;
    return read_entry(directory, text, length, found) == NULL ? -TWZ_ENOENT : 0;
}

bool twz_dir_next(struct twz_directory *directory, uint64_t *cursor, struct twz_name *found)
{
    while (*cursor < directory->used && *cursor < CAPACITY) {
        const struct twz_directory_entry *entry = entry_at(directory, ++*cursor);
        size_t length = entry->length;
        if (length - 1 < TWZ_NAME_LIMIT &&
            read_entry(directory, entry->name.text, length, found) == entry)
            return true;
    }
    return false;
}

static void set_durably(uint32_t *word, uint32_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    twz_persist(word, sizeof *word);
}

/* Points the link at `number`, and frees the entry that it led to. */
static void relink(struct twz_directory *directory, uint32_t *link, uint32_t number,
                   struct twz_directory_entry *old)
{
    uint32_t old_number = *link;
    set_durably(link, number);
    if (old == NULL)
        return;
    __atomic_fetch_add(&directory->frees, 1, __ATOMIC_SEQ_CST);
    old->length = 0;
    set_durably(&old->next_free, directory->free_list);
    set_durably(&directory->free_list, old_number);
    twz_syscall(TWZ_SYS_FOT_SHOOTDOWN, 0, 0, 0);
}

static int add_locked(struct twz_directory *directory, const struct twz_name *name, size_t length,
                      bool replace)
{
    struct twz_directory_entry *old;
    uint32_t *link = search(directory, name->text, length, &old);
    if (old != NULL && !replace)
        return -TWZ_EEXIST;
    uint32_t number = directory->free_list != 0 ? directory->free_list : directory->used + 1;
    struct twz_directory_entry *entry = entry_at(directory, number);
    if (entry == NULL)
        return -TWZ_ENOSPC;
    entry->next = old == NULL ? 0 : old->next;
    entry->length = length;
    memcpy(&entry->name, name, offsetof(struct twz_name, text) + length + 1);
    if (directory->free_list != 0)
        directory->free_list = entry->next_free;
    else
        directory->used = number;
    twz_clwb(directory);
    twz_persist(entry, offsetof(struct twz_directory_entry, name.text) + length + 1);
    relink(directory, link, number, old);
    return 0;
}

int twz_dir_add(struct twz_directory *directory, const struct twz_name *name, bool replace)
{
    size_t length = 0;
    while (length <= TWZ_NAME_LIMIT && name->text[length] != 0)
        length++;
    if (length == 0 || length > TWZ_NAME_LIMIT)
        return length == 0 ? -TWZ_EINVAL : -TWZ_ENAMETOOLONG;
    twz_checkpoint_hold();
    twz_mutex_lock(&directory->lock);
    int error = add_locked(directory, name, length, replace);
    twz_mutex_unlock(&directory->lock);
    twz_checkpoint_release();
    return error;
}

int twz_dir_remove(struct twz_directory *directory, const char *text, size_t length)
{
    twz_checkpoint_hold();
    twz_mutex_lock(&directory->lock);
    struct twz_directory_entry *old;
    uint32_t *link = search(directory, text, length, &old);
    if (old != NULL)
        relink(directory, link, old->next, old);
    twz_mutex_unlock(&directory->lock);
    twz_checkpoint_release();
    return old == NULL ? -TWZ_ENOENT : 0;
}
