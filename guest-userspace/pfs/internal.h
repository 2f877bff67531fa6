/* What the file system's files share.
 *
 * Lookups take no lock: they read optimistically, and check a line's count of changes and an
 * inode's state afterwards. That is safe because an object's memory keeps its kind until a sweep,
 * and a sweep runs alone. Locks are taken in this order: the lock on moving directories, a log, up
 * to two lines, an inode, a segment. Nobody waits for a line while holding anything.
 *
 * A caller may die at any instruction. Its seat lists what it holds, for whoever rescues it. */
#ifndef PFS_INTERNAL_H
#define PFS_INTERNAL_H

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <twz/module.h>
#include <twz/persist.h>
#include <twz/pfs.h>
#include <unistd.h>

#include <twz/abi/pfs_format.h>

#include "../file_rules.h"

#pragma GCC visibility push(hidden)

#ifdef PFS_STEPS
void pfs_step(void); /* a test's, which may kill the caller */
#else
#define pfs_step() ((void)0)
#endif

/* For what others read, or a rescuer relies on: each happens once, whole, and in program order. */
#define GET(place)                                                                                 \
    (__atomic_signal_fence(__ATOMIC_SEQ_CST), __atomic_load_n(&(place), __ATOMIC_ACQUIRE))
#define SET(place, value)                                                                          \
    (pfs_step(), __atomic_store_n(&(place), value, __ATOMIC_RELEASE),                              \
     __atomic_signal_fence(__ATOMIC_SEQ_CST))
#define SWAP(place, old, new) (pfs_step(), __sync_bool_compare_and_swap(&(place), old, new))

#define TRY(expression)                                                                            \
    ({                                                                                             \
        long tried = (expression);                                                                 \
        if (tried < 0)                                                                             \
            return tried;                                                                          \
        tried;                                                                                     \
    })

/* Something changed under the operation, which changed nothing itself, and starts again. */
#define AGAIN 599

#define MAX_FILE_SIZE (BLOCK << (MAX_HEIGHT * FANOUT_BITS))
#define MAX_BLOCKS (TWZ_FILES_NVM_LIMIT / BLOCK)
#define MAX_HANDLES 32768U
#define MAX_SEGMENTS 16
#define MARK_GROUP 4096U /* blocks */
#define RESERVED 1       /* in place of a handle, while it is being made */

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t blocks_for(uint64_t size)
{
    return (size + BLOCK - 1) / BLOCK;
}

static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

static inline void *at(uint64_t offset)
{
    return (void *)(TWZ_FILES_NVM + offset);
}

static inline uint64_t offset_of(const void *place)
{
    return (uintptr_t)place - TWZ_FILES_NVM;
}

static inline void fence(void)
{
    pfs_step();
    twz_sfence();
}

static inline void persist(const void *line)
{
    twz_clwb(line);
    fence();
}

static inline struct ownership ownership_of(const struct inode *inode)
{
    return (struct ownership){GET(inode->mode), inode->user, inode->group};
}

static inline int64_t *changed_in(struct inode *inode)
{
    return S_ISDIR(inode->mode) ? &inode->directory_changed : &inode->changed;
}

static inline uint64_t size_of(const struct inode *inode)
{
    return S_ISREG(inode->mode) || S_ISLNK(inode->mode) ? inode->size : 0;
}

/* An inode as it was found. Its memory may since have become another's, with another state. */
struct node {
    struct inode *inode;
    uint32_t state;
};

static inline bool is_current(struct node node)
{
    return GET(node.inode->state) == node.state;
}

struct key {
    const char *text;
    size_t length;
    uint64_t hash;
    uint64_t last_word; /* with zeros past the end */
};

struct handle {
    _Alignas(64) uint64_t name; /* the pfs_handle, or 0 if it is free */
    struct inode *inode;
    union {
        uint64_t position;
        uint64_t first_page; /* of a window */
    };
    uint64_t uses;
    uint32_t flags;
    uint32_t pages; /* of a window; 0 for an open file */
    uint16_t next_window;
    bool writes_through, on_demand;
    twz_id window;
};

/* A thread's volatile state. Only a rescuer writes another's. */
struct seat {
    _Alignas(256) uint64_t life; /* its caller's, during a call; else 0 */
    uint32_t id;                 /* its number plus 1, for locks */
    uint32_t next_handle;
    struct actor actor;
    /* What it holds, or is about to */
    struct {
        struct inode *directory;
        struct line *line;
        uint64_t hash;
    } lines[2];
    struct hash_block *log;
    struct inode *writing;
    struct handle *opening;
    /* Its free objects: a list, and the rest of a new slab */
    uint64_t free[KINDS], fresh[KINDS];
    uint32_t slabs; /* made since the last sweep */
    _Alignas(64) struct inode *reading;
};

struct range {
    uint32_t first, count;
};

/* All volatile state but a few words. Pages that are never touched cost nothing. */
struct memory {
    struct twz_files kernel;
    struct seat seats[TWZ_MAX_THREADS];
    struct handle handles[MAX_HANDLES];
    struct range ranges[MAX_BLOCKS + MAX_SEGMENTS];
    /* recovery.c */
    bool marked_groups[MAX_BLOCKS / MARK_GROUP]; /* the others' marks need not be read */
    uint64_t block_marks[MAX_BLOCKS / 64];
    uint64_t object_marks[MAX_BLOCKS];
    uint32_t slabs[MAX_BLOCKS], directories[MAX_BLOCKS];
};
_Static_assert(sizeof(struct memory) + TWZ_MAX_THREADS * sizeof(struct twz_groups) <= TWZ_SLOT_SIZE,
               "it has one slot");

static struct memory *const memory = (struct memory *)TWZ_FILES_MEMORY;

/* entry.c. These give -EFAULT for anything but the caller's own memory. */
long copy_in(void *to, uintptr_t from, size_t size);
long copy_out(uintptr_t to, const void *from, size_t size);
long clear_out(uintptr_t to, size_t size);
long stream_in(void *to, uintptr_t from, size_t size); /* whole lines, non-temporally */
long copy_path(char *to, uintptr_t from);              /* gives the length */
long call_kernel(long number, twz_id *id, uint64_t action, uint64_t a, uint64_t b, uint64_t c);
int64_t now(void);

/* locks.c. `since` starts as 0 for each wait. */
void wait_for(struct seat *self, uint32_t holder, uint64_t *since);
void lock(struct seat *self, uint32_t *word);
uint64_t line_when_free(struct seat *self, const struct line *line);
void lock_to_read(struct seat *self, struct inode *inode);
void unlock_read(struct seat *self);
void lock_to_write(struct seat *self, struct inode *inode);
void unlock_write(struct seat *self);
bool has_writer(const struct inode *inode);
void wait_for_writer(struct seat *self, const struct inode *inode);
void unlock_line(struct line *line, bool changed);
/* For the locks of rescuing and sweeping, which are simply taken from a dead holder */
void seize(const struct seat *self, uint64_t *word);
void rescue(const struct seat *self, struct seat *dead);
void rescue_all(const struct seat *self);
extern uint32_t moving_directories;
extern uint64_t rescues;

/* blocks.c. A supply is a run of blocks on its way out of the allocator, or back. */
struct supply {
    struct seat *self;
    uint64_t affinity;
    uint64_t wanted;
    struct range run;
    bool used;
};
uint64_t block_take(struct supply *supply); /* 0 if there is none */
void block_give(struct supply *supply, uint64_t block);
void supply_end(struct supply *supply);
void zero_durably(void *start, size_t size); /* after the next fence */
uint64_t blocks_free(void);
void segments_rescue(uint32_t dead);
void segments_rebuild(void); /* from the marks */

/* slab.c. Wherever `self` may be NULL, that is a repair, which leaves freeing to the next sweep. */
extern const uint16_t object_sizes[KINDS];
extern bool untidy; /* a sweep might find room */
void *object_new(struct seat *self, enum kind kind);
void object_settle(void *object);
void object_retire(void *object);
void object_free(struct seat *self, enum kind kind, void *object);
uint64_t slabs_forget(void); /* gives how many the seats had made */
bool slab_reclaim(enum kind kind, void *object);

/* directory.c */
struct lookup {
    struct line *line; /* the first of the chain */
    uint64_t seen;     /* its busy word */
    uint64_t *slot;    /* NULL if the name is absent */
    struct node found;
};
static inline struct name *name_in(uint64_t slot)
{
    return at(slot & ((1UL << TAG_SHIFT) - 1) & ~MOVING);
}
static inline enum kind name_kind(size_t length)
{
    return length <= SHORT_NAME_MAX ? SHORT_NAME : LONG_NAME;
}
struct key key_of(const char *text, size_t length);
void name_set_text(struct name *name, const struct key *key);
struct line *first_line(const struct inode *directory, uint64_t hash);
struct line *next_line(const struct line *line, uint64_t hash, unsigned depth);
uint64_t *slot_of(struct line *line, const struct key *key);
uint64_t *free_slot(struct seat *self, struct line *line, uint64_t hash);
long look_up(struct seat *self, struct node directory, const struct key *key,
             struct lookup *result);
long check_empty(const struct inode *directory, struct line **busy);
void hash_blocks_free(struct seat *self, uint64_t first);
/* Calls `take` for each name from *position on, until it gives other than 0. */
struct listing {
    uint64_t inode, next_position;
    uint8_t type, length;
    char text[NAME_MAX + 1];
};
typedef long taker(void *context, const struct listing *listing);
long list_names(struct seat *self, struct node directory, uint64_t position, taker *take,
                void *context);

/* path.c */
enum ending { NAMED, DOT, DOT_DOT, NAMELESS };
enum following { NEVER, IF_SLASHED, ALWAYS };
struct place {
    struct node directory;
    struct key key;
    struct lookup lookup;
    enum ending ending;
    bool slashed;  /* after its last name */
    bool too_long; /* once its links were expanded */
    unsigned number;
    struct pfs_path given;
    char path[PATH_MAX + 8], expanded[PATH_MAX + 8];
};
long walk(struct seat *self, struct place *place, enum following following);
long find(struct seat *self, struct place *place, struct node *found);
long permit(const struct seat *self, const struct inode *inode, unsigned rights);
long parent_of(struct node directory, struct node *parent);
struct node root_node(void);

/* names.c */
struct request {
    uint64_t a, b;
    struct place places[2];
};
typedef long path_call(struct seat *self, struct request *request);
path_call call_make, call_remove, call_link, call_rename;
struct newcomer {
    uint32_t mode, device;
    const char *text;      /* of a symbolic link */
    struct handle *handle; /* that opens it */
};
long create(struct seat *self, struct place *place, struct newcomer newcomer);

/* protocols.c */
struct inode *inode_new(struct seat *self, uint32_t mode, struct inode *parent);
void inode_free_if_unused(struct seat *self, struct inode *inode);
/* It is durable, and so is all that was flushed before. */
struct name *name_new(struct seat *self, const struct key *key, const struct inode *inode,
                      uint32_t links);
void add_name(uint64_t *slot, struct name *name, uint64_t hash);
void delete_name(struct seat *self, uint64_t *slot);
void rename_within(struct seat *self, struct inode *directory, uint64_t *old, struct name *shadow);
void rename_between(struct seat *self, struct inode *source, uint64_t *old, struct inode *target,
                    struct name *shadow);
/* These finish what a dead caller or a power cut left. */
void repair_slot(struct inode *directory, uint64_t *slot);
void repair_log(struct hash_block *block);
void repair_chain(struct inode *directory, struct line *line, uint64_t hash, bool renames);

/* contents.c. The caller has the inode's lock. */
typedef bool visitor(void *context, uint64_t block, unsigned height);
bool each_block(uint64_t root, visitor *visit, void *context);
uint64_t data_block(struct inode *inode, uint64_t page); /* 0 if it reads as zeros */
/* The first page from this one on that has data, or has none; or `end` */
uint64_t next_page(struct inode *inode, uint64_t page, uint64_t end, bool with_data);
uint64_t count_blocks(struct inode *inode);
uint64_t make_data_block(struct supply *supply, struct inode *inode, uint64_t page);
long contents_read(struct inode *inode, uintptr_t to, uint64_t offset, size_t size);
long contents_write(struct seat *self, struct inode *inode, uintptr_t from, uint64_t offset,
                    size_t size);
long contents_resize(struct seat *self, struct inode *inode, uint64_t size);
long contents_allocate(struct seat *self, struct inode *inode, uint64_t offset, uint64_t size);
void contents_trim(struct seat *self, struct inode *inode);
void contents_repair(struct inode *inode);
void clear_tail(struct inode *inode);

/* handles.c */
struct opened {
    pfs_handle name;
    struct handle *handle;
    struct node node;
};
long handle_find(pfs_handle name, struct opened *file);
struct handle *handle_reserve(struct seat *self);
void handle_cancel(struct seat *self, struct handle *handle);
long handle_publish(struct handle *handle, uint32_t flags);
long lock_opened(struct seat *self, const struct opened *file, bool to_write);
extern uint32_t handles_used;
struct arguments {
    uint64_t a, b, c;
};
typedef long handle_call(struct seat *self, const struct opened *file, struct arguments given);
handle_call call_close, call_read, call_write, call_seek, call_resize, call_allocate,
    call_set_append;
path_call call_open;

static inline bool is_readable(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) == O_RDONLY || (handle->flags & O_ACCMODE) == O_RDWR;
}

static inline bool is_writable(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) == O_WRONLY || (handle->flags & O_ACCMODE) == O_RDWR;
}

/* listing.c */
handle_call call_list, call_path;

/* attributes.c */
path_call call_stat, call_statfs, call_access, call_read_link, call_chmod, call_chown,
    call_set_time, call_truncate;
void drop_privileges(const struct seat *self, struct inode *inode); /* as a write must */

/* windows.c. The caller has the inode's lock. */
handle_call call_map, call_sync;
void windows_show(struct seat *self, struct inode *inode, uint64_t start, uint64_t end);
long window_show_page(struct seat *self, struct handle *window, uint64_t offset);
void windows_trim(struct inode *inode);
void window_link(struct handle *handle);
void window_close(struct handle *handle);

/* recovery.c */
extern bool ready, sweeping;
/* The caller is outside any call. Without a report, it only makes the file system ready. */
long sweep(struct seat *self, struct pfs_report *report);
long sweep_within(struct seat *self, struct pfs_report *report); /* entry.c, from inside a call */
extern bool has_strays; /* a caller has died since the last sweep */

#endif
