/* Files by identity, the file systems that hold them, and paths. All of it needs the lock, but for
 * a regular file's contents. */
#ifndef TWIX_INODE_H
#define TWIX_INODE_H

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <twz/abi/twix.h>
#include <twz/checkpoint.h>

#include "../entry/task.h"

#define SEALS_OF_WRITING (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)

/* Whose file it is, below /proc and /sys */
struct subject {
    int pid, number;
};

struct inode {
    uint64_t size;
    uint64_t dense; /* bytes from the start, in the first object, that have no hole */
    /* A symbolic link's text, or a regular file's data until that leaves the archive */
    const char *origin;
    twz_id object;              /* of a regular file that has been written or mapped */
    struct twz_mutex data_lock; /* for changing the above */
    uint32_t mode;
    bool persistent;
    bool stale;      /* a restore brought it back, but its object is gone */
    bool mapped;     /* shared and writable, at some time: only then can it have unflushed data */
    bool shows_size; /* to the kernel, which needs it for a mapping */
    bool bare;       /* an object that was named through libtwz, and has no attributes */
    bool linkable;   /* though it has no name, after O_TMPFILE */
    bool sealable;
    bool counted; /* its subdirectories */
    uint32_t links, uses;
    uint32_t user, group, device, seals;
    uint32_t subdirectories;
    uint32_t packed;                   /* where the archive has its first contents */
    uint32_t writers, runners;         /* open files and processes, which exclude each other */
    uint32_t regions, writing_regions; /* that map it */
    int64_t accessed, modified, changed;
    uint64_t number;
    uint64_t reserved;                /* bytes from the start that fallocate has promised */
    uint64_t handle;                  /* of what it stands for below /pfs */
    const struct file_system *system; /* NULL for one that never had a name */
    struct inode *parent;             /* a directory that has one of its names, or NULL */
    char *label;                      /* what /proc shows in place of a path */
    union {
        struct entry *entries[3]; /* dram_files.c */
        struct {
            struct inode *next_cached;
            const struct proc_entry *proc_entry;
            struct subject subject;
        };
    };
    struct channel *pipe;
    struct record_lock *locks;
};
_Static_assert(sizeof(struct inode) <= 256, "its block in the heap");

struct extent {
    uint64_t start, end;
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
struct file;
struct place;
struct file_system {
    uint32_t number;
    uint32_t magic; /* for statfs */
    long (*find)(struct inode *directory, struct name name, struct inode **found);
    long (*add)(struct inode *directory, struct name name, struct inode *inode); /* or replace */
    long (*remove)(struct inode *directory, struct name name);
    /* Gives 1, or 0 at the end. The cursor starts at 0. */
    long (*next)(struct inode *directory, uint64_t *cursor, struct listing *found);
    long (*create)(struct inode *inode, const char *link_text);
    void (*save)(struct inode *inode);
    void (*orphan)(struct inode *inode); /* it has no name any more, but is in use */
    void (*destroy)(struct inode *inode);
    /* For contents that are made on demand. A link's text has room for PATH_MAX bytes. */
    long (*open)(struct file *file);
    long (*read_link)(struct inode *link, char *text);
    long (*follow)(struct place *place); /* gives 1 if it has put the target there itself */
};

extern const struct file_system dram_files, nvm_files, proc_files, sys_files, pfs_windows,
    pfs_nodes;
extern struct inode *root_directory, *working_directory;
extern uint32_t creation_mask;

/* inode.c */
struct inode *inode_new(const struct file_system *system, uint32_t mode); /* with one use */
void inode_release(struct inode *inode);
void inode_save(struct inode *inode);
void inode_unlinked(struct inode *inode);
void inode_set_parent(struct inode *inode, struct inode *parent);
void inode_touch(struct inode *inode);       /* its contents have changed */
void inode_note_stores(struct inode *inode); /* or may have, through a shared mapping */
/* When that first happened to an object since it was last asked, or 0 */
int64_t time_of_stores(twz_id object);
/* An empty regular file of the caller's, with one use. NULL when memory is full. */
struct inode *nameless_file(const char *label);

static inline struct ownership ownership_of(const struct inode *inode)
{
    return (struct ownership){inode->mode, inode->user, inode->group};
}

static inline void set_ownership(struct inode *inode, struct ownership ownership)
{
    inode->mode = ownership.mode;
    inode->user = ownership.user;
    inode->group = ownership.group;
}

static inline long permit(const struct inode *inode, unsigned rights)
{
    return rule_permit(this_actor(), ownership_of(inode), rights);
}

static inline struct inode *inode_hold(struct inode *inode)
{
    count_add(&inode->uses, 1);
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
long contents_punch(struct inode *inode, struct extent extent);
long contents_allocate(struct inode *inode, struct extent extent, bool grows);
long contents_prepare_mapping(struct inode *inode);
long contents_flush(struct inode *inode, struct extent extent); /* what mappings have stored */

/* parts.c */
#define EACH_PIECE(piece, whole)                                                                   \
    for (struct extent(piece) = first_piece(whole); (piece).start < (whole).end;                   \
         (piece) = first_piece((struct extent){(piece).end, (whole).end}))
struct extent first_piece(struct extent extent); /* as much as lies in one object */
/* The address of a file's byte, or an error */
long part_address(const struct inode *inode, char **window, uint64_t offset);
long parts_make(struct inode *inode, uint64_t size);
/* Sets `reserved`, and has the kernel keep memory for those bytes. */
long parts_reserve(struct inode *inode, uint64_t size);
/* This and the next two take every page that the extent touches. */
long parts_discard(const struct inode *inode, struct extent extent);
uint64_t parts_count(const struct inode *inode, struct extent extent);
/* The start of the first page with data, or without; else of the page after the extent */
uint64_t contents_find(const struct inode *inode, struct extent extent, bool with_data);
uint64_t contents_pages(const struct inode *inode);
/* Shares the file's pages from `offset` with the range, and zeroes what lies past its end. */
long contents_copy_pages(const struct inode *inode, uint64_t offset, struct twz_range to);
char *window_open(twz_id object);
bool is_transient(const char *window); /* closing it unmaps it */
void window_close(const char *window);

/* nvm_files.c */
void nvm_refresh(void); /* after a restore, whose inodes are older than their objects */
void nvm_flush(void);

/* dram_files.c */
struct archive;
long unpack(const struct archive *archive);
void dram_destroy(struct inode *inode);

/* path.c */
enum ending { NAMED, DOT, DOT_DOT, NAMELESS };

struct place {
    struct inode *directory;
    struct name name;
    enum ending ending;
    struct inode *inode; /* NULL if the directory has no such name */
    bool needs_directory;
    /* If the path crosses into /pfs: what is left of it, and the descriptor that it goes on from */
    const char *rest;
    int through;
    char path[PATH_MAX];
};

/* For a call that adds or removes the last name: not even a slash makes it follow a link there. */
#define THE_NAME (AT_SYMLINK_NOFOLLOW | 0x10000)

/* `flags` may have AT_SYMLINK_NOFOLLOW or THE_NAME, and AT_EMPTY_PATH. A shared lock is made whole
 * unless the path stays among the volatile files. */
long resolve(int directory, const char *path, int flags, struct place *place);
long look_up(int directory, const char *path, int flags, struct inode **found);
/* These give the length. `path` has PATH_MAX bytes. Below /pfs, the handle is a directory's. */
long path_of(const struct inode *directory, uint64_t handle, struct name name, char *path);
long label_of(const struct inode *inode, uint64_t handle, char *path); /* as /proc shows it */
void label_as_deleted(const struct place *place);

/* names.c */
long create_at(struct place *place, uint32_t mode, uint32_t device, const char *link_text);
long create_nameless(struct inode *directory, uint32_t mode, struct inode **made);
long create_locked(const char *path, uint32_t mode); /* anywhere, /pfs too */

#endif
