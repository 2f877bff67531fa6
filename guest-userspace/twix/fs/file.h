/* Open files and descriptors. Everything here needs the lock, unless it says otherwise. */
#ifndef TWIX_FILE_H
#define TWIX_FILE_H

#include <poll.h>
#include <sys/uio.h>

#include "inode.h"

#define DESCRIPTOR_LIMIT 16384
#define LARGE_FILE 0100000 /* Linux's O_LARGEFILE, which open always adds */
#define CHANGEABLE_FLAGS (O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME)
#define KEPT_FLAGS (O_ACCMODE | CHANGEABLE_FLAGS | O_SYNC | O_TMPFILE | O_NOFOLLOW | LARGE_FILE)
#define AT_OFFSET (-1L) /* in place of a position: the file's own, which then moves */
#define TRANSFER_LIMIT 0x7ffff000UL

/* A program's buffers, as they are filled or drained */
struct transfer {
    char *at;
    size_t room; /* at `at` */
    const struct iovec *next;
    size_t left, done;
    int flags; /* MSG_* */
};

static inline struct transfer one_buffer(void *buffer, size_t size)
{
    return (struct transfer){.at = buffer, .room = size, .left = least(size, TRANSFER_LIMIT)};
}

/* Of all but regular files. `read` and `write` may sleep. */
struct file_type {
    long (*read)(struct file *file, struct transfer *transfer);
    long (*write)(struct file *file, struct transfer *transfer);
    unsigned (*poll)(const struct file *file); /* NULL if always ready */
    void (*close)(struct file *file);
    long (*waiting)(const struct file *file); /* bytes to be read, for FIONREAD */
    enum { CANNOT_SEEK, SEEKS, STAYS_AT_START } seeking;
    bool is_shared; /* `read` and `write` need only a shared lock, and their source's */
};

/* What threads wait on for a file to become ready. The counts are EPOLLET's edges. */
struct source {
    struct twz_mutex lock;
    struct event changes;
    uint32_t arrivals, departures;
};

/* An open file description */
struct file {
    const struct file_type *type; /* NULL for a regular file */
    struct inode *inode;
    uint64_t offset; /* or what else its type needs, such as an eventfd's count */
    int flags;
    uint32_t uses;
    struct source *source;
    union {
        struct channel *channel;
        struct socket *socket;
        struct timer *timer;
        struct text *text;
        struct interest *interests;
    };
    uint64_t handle, number; /* below /pfs; its inode's number only once it is needed */
    struct interest *watchers;
};

/* A cache line each, so that threads with different ones share none */
struct descriptor {
    _Alignas(64) struct file *file;
    char *window;
    uint64_t handle; /* the file's */
    uint32_t busy;   /* threads that use its file without the whole lock */
    bool close_on_exec;
};

extern struct descriptor descriptors[DESCRIPTOR_LIMIT];

static inline struct file *file_at(unsigned descriptor)
{
    return descriptor < DESCRIPTOR_LIMIT ? descriptors[descriptor].file : NULL;
}

/* Gives the open file, or returns -EBADF from the function. */
#define FILE_AT(descriptor)                                                                        \
    ({                                                                                             \
        struct file *opened = file_at(descriptor);                                                 \
        if (opened == NULL)                                                                        \
            return -EBADF;                                                                         \
        opened;                                                                                    \
    })

/* The same, of one that is more than a path */
#define OPEN_FILE_AT(descriptor)                                                                   \
    ({                                                                                             \
        struct file *usable = FILE_AT(descriptor);                                                 \
        if (usable->flags & O_PATH)                                                                \
            return -EBADF;                                                                         \
        usable;                                                                                    \
    })

/* musl counts O_PATH as part of the mode, so it allows neither. */
static inline bool is_readable(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_RDONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

static inline bool is_writable(const struct file *file)
{
    return (file->flags & O_ACCMODE) == O_WRONLY || (file->flags & O_ACCMODE) == O_RDWR;
}

/* descriptor.c */
struct file *file_new(const struct file_type *type, struct inode *inode, int flags);
struct file *file_new_nameless(const struct file_type *type, uint32_t mode, int flags,
                               const char *label);
void file_release(struct file *file); /* it may make a shared lock whole */
/* Without the whole lock: the file, which no other thread can close between these two */
struct file *file_pin(unsigned descriptor);
void file_unpin(unsigned descriptor);
/* Gives the file a descriptor, or releases it. `flags` may have O_CLOEXEC. */
long install(struct file *file, int flags);
long install_pair(struct file *first, struct file *second, int flags, int *out);
long install_handle(uint64_t handle, int flags); /* of /pfs; without the lock */
long duplicate(struct file *file, unsigned lowest, bool close_on_exec);
long next_descriptor(unsigned from); /* that is open, or -ENOENT */
long close_descriptor(unsigned number);
void files_fork(void);
void files_forget_other_threads(void);
void files_exec(void);
void files_exit(void);

static inline void release_at_end(struct file **file)
{
    file_release(*file);
}

/* Keeps a file open to the end of the block, across sleeps. */
#define HOLD(what)                                                                                 \
    __attribute__((cleanup(release_at_end), unused)) struct file *held =                           \
        (count_add(&(what)->uses, 1), (what))

/* io.c */
long transfer_start(struct transfer *transfer, const struct iovec *parts, size_t count);
/* How many bytes, up to `size`, lie together at transfer->at */
long next_part(struct transfer *transfer, size_t size);
void advance(struct transfer *transfer, size_t size);
long scatter(struct transfer *transfer, const void *from, size_t size);
long gather(struct transfer *transfer, void *to, size_t size);
/* Without the lock: read or write, by any descriptor */
long move_in(unsigned descriptor, struct transfer *transfer, long position);
long move_out(unsigned descriptor, struct transfer *transfer, long position);
/* With the lock: -EFBIG, and SIGXFSZ, if RLIMIT_FSIZE forbids a file of that size */
long fit_size(uint64_t size);
long sys_newfstatat(int directory, const char *path, struct stat *out, int flags)
    CALL_LABEL(newfstatat);
long sys_lseek(int descriptor, long distance, unsigned whence) CALL_LABEL(lseek);

/* channel.c: a one-way stream of bytes */
struct channel {
    struct source source;
    uint64_t head, tail;
    char *data;
    uint32_t capacity; /* a power of two */
    uint32_t readers, writers;
    uint32_t meetings; /* opens of a FIFO that found its other end */
    bool ended;        /* for the next read, by Ctrl-D */
};
#define CHANNEL_SIZE 0x10000U
long channel_read(struct file *file, struct transfer *transfer);
long channel_write(struct file *file, struct transfer *transfer);
unsigned channel_poll(const struct file *file);
long channel_waiting(const struct file *file);
long fifo_open(struct file *file);
bool is_pipe(const struct file *file);
long pipe_resize(struct file *file, uint64_t size);

/* devices.c */
long device_open(struct file *file);
bool is_zero_device(const struct file *file);
long console_start(bool has_input);
bool console_fetch(void); /* false if no more input can come */

/* poll.c. `edges` has POLLIN for an arrival, and POLLOUT for a departure. */
void source_changed(struct source *source, unsigned edges);
/* -EAGAIN if the file does not block, or at the deadline. `flags` are MSG_*. */
long source_await(const struct file *file, int flags, uint64_t deadline);
unsigned readiness(const struct file *file);
/* Until any source changes. Gives 1 to look again, 0 when the time is up, or an error. */
long wait_for_activity(uint64_t deadline);
uint64_t deadline_in(int milliseconds);

extern struct source signal_source; /* of every signalfd */

/* epoll.c */
void epoll_forget(struct file *file);

/* locks.c. The owner of a flock or an OFD lock is its file, and of other locks their process. */
long lock_records(struct file *file, int command, struct flock *request);
void drop_locks(struct file *file, const void *owner);
extern bool has_locked; /* this process, or one that it was forked from */

#endif
