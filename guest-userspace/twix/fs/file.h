/* Open files and descriptors. Everything here needs the lock, unless it says otherwise. */
#ifndef TWIX_FILE_H
#define TWIX_FILE_H

#include <poll.h>
#include <sys/uio.h>

#include "inode.h"

#define DESCRIPTOR_LIMIT 1024
#define CHANGEABLE_FLAGS (O_APPEND | O_NONBLOCK)
#define KEPT_FLAGS (O_ACCMODE | CHANGEABLE_FLAGS)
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

struct file;

/* Of all but regular files. `read` and `write` may sleep. */
struct file_type {
    long (*read)(struct file *file, struct transfer *transfer);
    long (*write)(struct file *file, struct transfer *transfer);
    unsigned (*poll)(const struct file *file); /* NULL if always ready */
    void (*close)(struct file *file);
};

/* An open file description */
struct file {
    const struct file_type *type; /* NULL for a regular file */
    struct inode *inode;
    uint64_t offset; /* or an eventfd's count */
    int flags;
    uint32_t uses;
    struct channel *in, *out;
    struct socket *socket;
    uint64_t handle, number; /* below /pfs; its inode's number only once it is needed */
    bool watched;            /* by epoll, at some time */
};

/* A cache line each, so that threads with different ones share none */
struct descriptor {
    _Alignas(64) struct file *file;
    char *window;
    uint64_t handle; /* the file's */
    uint32_t busy;   /* threads that use a regular file through it, without the lock */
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
struct file *file_new_nameless(const struct file_type *type, uint32_t mode, int flags);
void file_release(struct file *file);
/* Gives the file a descriptor, or releases it. `flags` may have O_CLOEXEC. */
long install(struct file *file, int flags);
long install_pair(struct file *first, struct file *second, int flags, int *out);
long descriptor_named(struct name name); /* in /proc/self/fd */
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
    __attribute__((cleanup(release_at_end), unused)) struct file *held = ((what)->uses++, (what))

/* io.c */
long transfer_start(struct transfer *transfer, const struct iovec *parts, size_t count);
/* How many bytes, up to `size`, lie together at transfer->at */
long next_part(struct transfer *transfer, size_t size);
void advance(struct transfer *transfer, size_t size);
long scatter(struct transfer *transfer, const void *from, size_t size);
long gather(struct transfer *transfer, void *to, size_t size);

/* channel.c: a one-way stream, of bytes or of whole messages */
#define CHANNEL_SIZE 0x10000UL
struct channel {
    struct event changes;
    uint64_t head, tail;
    char *data;
    uint32_t readers, writers, uses;
    uint32_t meetings; /* opens of a FIFO that found its other end */
    bool has_messages;
    bool ended; /* by shutdown */
};
struct channel *channel_new(void);
void channel_changed(struct channel *channel);
void attach_reader(struct file *file, struct channel *channel);
void attach_writer(struct file *file, struct channel *channel);
/* -EAGAIN if the file does not block */
long channel_await(struct channel *channel, const struct file *file, int flags);
long channel_read(struct file *file, struct transfer *transfer);
long channel_write(struct file *file, struct transfer *transfer);
unsigned channel_poll(const struct file *file);
void channel_detach(struct file *file);
long fifo_open(struct file *file);

/* devices.c */
long device_open(struct file *file);
long console_start(bool has_input);
bool console_fetch(void); /* false if no more input can come */

/* poll.c */
void poll_wake(void);
void epoll_forget(const struct file *file);

/* locks.c. The owner of a flock is its file, and of other locks their process. */
long lock_records(struct file *file, int command, struct flock *request);
void drop_locks(struct file *file, const void *owner);
extern bool has_locked; /* this process, or one that it was forked from */

#endif
