/* Files by identity, the file systems that hold them, and paths. All of it needs the lock, but for
 * a regular file's contents. */
#ifndef TWIX_INODE_H
#define TWIX_INODE_H

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <twz/checkpoint.h>

#include "../twix.h"

struct inode {
    uint64_t size;
    /* A symbolic link's text, or a regular file's data until it is written and leaves the archive
     */
    const char *origin;
    twz_id object;              /* of a regular file that has been written or mapped */
    struct twz_mutex data_lock; /* for changing the above */
    uint32_t mode;
    bool persistent;
    bool stale;  /* a restore brought it back, but its object is gone */
    bool mapped; /* shared and writable, at some time: only then can it have unflushed data */
    uint32_t links, uses;
    uint32_t user, group, device;
    int64_t modified;
    uint64_t number;
    const struct file_system *system; /* NULL for one that never had a name */
    struct inode *parent;             /* of a directory */
    union {
        struct entry *entries[3];  /* dram_files.c */
        struct inode *next_cached; /* nvm_files.c */
    };
    struct channel *pipe;
    struct record_lock *locks;
};

struct name {
    const char *text;
    size_t length;
};

struct listing {
    uint64_t number;
    uint8_t type; /* DT_* */
    char text[NAME_MAX + 1];
};

/* The caller counts links. What a file system leaves NULL gives EPERM, or needs no doing. */
struct file_system {
    uint32_t number;
    long (*find)(struct inode *directory, struct name name, struct inode **found);
    long (*add)(struct inode *directory, struct name name, struct inode *inode); /* or replace */
    long (*remove)(struct inode *directory, struct name name);
    /* Gives 1, or 0 at the end. The cursor starts at 0. */
    long (*next)(struct inode *directory, uint64_t *cursor, struct listing *found);
    long (*create)(struct inode *inode, const char *link_text);
    void (*save)(struct inode *inode);
    void (*orphan)(struct inode *inode); /* it has no name any more, but is in use */
    void (*destroy)(struct inode *inode);
};

extern const struct file_system dram_files, nvm_files, descriptor_files, pfs_windows;
extern struct inode *root_directory, *working_directory;
extern uint32_t creation_mask;

/* inode.c */
struct inode *inode_new(const struct file_system *system, uint32_t mode); /* with one use */
void inode_release(struct inode *inode);
void inode_save(struct inode *inode);
void inode_unlinked(struct inode *inode);
void inode_set_parent(struct inode *directory, struct inode *parent);

static inline struct inode *inode_hold(struct inode *inode)
{
    inode->uses++;
    return inode;
}

/* For changing the data. No checkpoint has half of a change to a persistent file. */
static inline void lock_data(struct inode *inode)
{
    if (inode->persistent)
        twz_checkpoint_hold();
    twz_mutex_lock(&inode->data_lock);
}

static inline void unlock_data(struct inode *inode)
{
    twz_mutex_unlock(&inode->data_lock);
    if (inode->persistent)
        twz_checkpoint_release();
}

/* contents.c. `window` caches where this process has the object mapped, and starts as NULL. */
long contents_read(struct inode *inode, char **window, uint64_t offset, void *to, size_t size);
/* The caller has the data lock. */
long contents_write(struct inode *inode, char **window, uint64_t offset, const void *from,
                    size_t size);
long contents_resize(struct inode *inode, uint64_t size);
long contents_materialise(struct inode *inode);
long contents_sync(struct inode *inode);
/* Shares the file's pages from `offset` with the range, and zeroes what lies past its end. */
long contents_copy_pages(struct inode *inode, uint64_t offset, struct twz_range to);
char *window_open(twz_id object);
void window_close(const char *window);

/* nvm_files.c. After a restore, whose inodes are older than their objects. */
void nvm_refresh(void);

/* dram_files.c */
struct archive;
long unpack(const struct archive *archive);

/* path.c */
struct place {
    struct inode *directory;
    struct name name;    /* empty for ".", ".." and "/" */
    struct inode *inode; /* NULL if the directory has no such name */
    bool needs_directory;
    /* If the path crosses into /pfs: what is left of it, and the descriptor that it goes on from */
    const char *rest;
    int through;
    char path[PATH_MAX];
};

/* `flags` may have AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. */
long resolve(int directory, const char *path, int flags, struct place *place);
long look_up(int directory, const char *path, int flags, struct inode **found);
/* The length. `path` has PATH_MAX bytes. */
long path_of(struct inode *directory, struct name name, char *path);
const char *link_text(const struct inode *link);

/* names.c */
long create_at(struct place *place, uint32_t mode, const char *link_text);

#endif
