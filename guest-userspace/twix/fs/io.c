/* Reading, writing and seeking. For a regular file that is a copy, without the lock or the kernel.
 */
#include <sys/socket.h>

#include "pfs.h"

#define KNOWN_RWF (RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT | RWF_APPEND)
#define OVER_LIMIT 516 /* RLIMIT_FSIZE, whose signal needs the lock */
#define AT_END 0x10000 /* among a transfer's flags, for RWF_APPEND */

_Static_assert(AT_OFFSET == PFS_AT_POSITION, "passed on as it is");

enum direction { IN, OUT };

long transfer_start(struct transfer *transfer, const struct iovec *parts, size_t count)
{
    *transfer = (struct transfer){.next = parts};
    if (count > IOV_MAX)
        return -EINVAL;
    for (size_t n = 0; n < count; n++) {
        struct iovec part;
        GET(part, &parts[n]);
        if ((ssize_t)part.iov_len < 0)
            return -EINVAL;
        transfer->left = least(transfer->left + part.iov_len, TRANSFER_LIMIT);
    }
    return 0;
}

long next_part(struct transfer *transfer, size_t size)
{
    while (transfer->room == 0) {
        struct iovec part;
        GET(part, transfer->next++);
        transfer->at = part.iov_base;
        transfer->room = part.iov_len;
    }
    return (long)least(transfer->room, size);
}

void advance(struct transfer *transfer, size_t size)
{
    transfer->at += size;
    transfer->room -= size;
    transfer->left -= size;
    transfer->done += size;
}

long scatter(struct transfer *transfer, const void *from, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = TRY(next_part(transfer, size - done));
        TRY(copy(transfer->at, (const char *)from + done, part));
        advance(transfer, part);
    }
    return 0;
}

long gather(struct transfer *transfer, void *to, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = TRY(next_part(transfer, size - done));
        TRY(copy((char *)to + done, transfer->at, part));
        advance(transfer, part);
    }
    return 0;
}

static size_t available(const struct inode *inode, uint64_t offset, size_t wanted)
{
    uint64_t size = __atomic_load_n(&inode->size, __ATOMIC_ACQUIRE);
    return least(wanted, size - least(offset, size));
}

/* Takes bytes from the file's offset, which other threads and processes may share. */
static size_t claim(struct file *file, uint64_t *offset, size_t wanted)
{
    size_t size;
    *offset = file->offset;
    if (file->uses == 1 && !threaded) {
        size = available(file->inode, *offset, wanted);
        file->offset = *offset + size;
        return size;
    }
    do
        size = available(file->inode, *offset, wanted);
    while (!__atomic_compare_exchange_n(&file->offset, offset, *offset + size, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return size;
}

/* After a failure, a transfer goes on page by page, to find how much of it is possible. */
static size_t within_pages(const struct transfer *transfer, uint64_t offset)
{
    return TWZ_PAGE_SIZE - most((uintptr_t)transfer->at % TWZ_PAGE_SIZE, offset % TWZ_PAGE_SIZE);
}

static __attribute__((cold)) long move_by_pages(struct inode *inode, char **window,
                                                struct transfer *transfer, struct extent whole,
                                                enum direction direction)
{
    for (uint64_t at; (at = whole.start + transfer->done) < whole.end;) {
        size_t part = TRY(next_part(transfer, whole.end - at));
        part = least(part, within_pages(transfer, at));
        TRY(direction == IN ? contents_read(inode, window, at, transfer->at, part)
                            : contents_write(inode, window, at, transfer->at, part));
        advance(transfer, part);
    }
    return 0;
}

static inline __attribute__((always_inline)) long
read_regular(struct file *file, char **window, struct transfer *transfer, long position)
{
    uint64_t offset = position;
    size_t size = position == AT_OFFSET ? claim(file, &offset, transfer->left)
                                        : available(file->inode, offset, transfer->left);
    while (transfer->done < size) {
        long part = next_part(transfer, size - transfer->done);
        if (part < 0 ||
            contents_read(file->inode, window, offset + transfer->done, transfer->at, part) < 0) {
            long result = move_by_pages(file->inode, window, transfer,
                                        (struct extent){offset, offset + size}, IN);
            if (position == AT_OFFSET)
                __atomic_fetch_sub(&file->offset, size - transfer->done, __ATOMIC_RELAXED);
            return result;
        }
        advance(transfer, part);
    }
    return 0;
}

static long write_parts(struct inode *inode, char **window, struct transfer *transfer,
                        uint64_t offset)
{
    const uint64_t limit = least(soft_limit(RLIMIT_FSIZE), FILE_SIZE_LIMIT);
    if (offset >= limit && transfer->left != 0)
        return -EFBIG;
    const struct extent whole = {offset, least(offset + transfer->left, limit)};
    for (uint64_t at; (at = offset + transfer->done) < whole.end;) {
        size_t part = TRY(next_part(transfer, whole.end - at));
        long result = contents_write(inode, window, at, transfer->at, part);
        if (result < 0)
            return result == -EPERM ? result : move_by_pages(inode, window, transfer, whole, OUT);
        advance(transfer, part);
    }
    return 0;
}

static long write_regular(struct file *file, char **window, struct transfer *transfer,
                          long position)
{
    struct inode *inode = file->inode;
    lock_data(inode);
    uint64_t offset = file->flags & O_APPEND || transfer->flags & AT_END ? inode->size
                      : position == AT_OFFSET                            ? file->offset
                                                                         : (uint64_t)position;
    long result = write_parts(inode, window, transfer, offset);
    if (position == AT_OFFSET && transfer->done != 0)
        file->offset = offset + transfer->done;
    unlock_data(inode);
    return result == -EFBIG && offset >= soft_limit(RLIMIT_FSIZE) ? -OVER_LIMIT : result;
}

long fit_size(uint64_t size)
{
    if (size <= soft_limit(RLIMIT_FSIZE))
        return 0;
    raise_signal(SIGXFSZ);
    return -EFBIG;
}

static __attribute__((cold)) long exceed_limit(void)
{
    LOCKED;
    return fit_size(UINT64_MAX);
}

/* /pfs knows of no limit, and of no appending for one call. */
static __attribute__((cold)) long fit_pfs_write(unsigned number, struct transfer *transfer,
                                                long position)
{
    LOCKED;
    struct file *file = FILE_AT(number);
    const uint64_t size = TRY(file_size(file));
    if (transfer->flags & AT_END && !(file->flags & O_APPEND))
        return LACKS("RWF_APPEND below /pfs", EOPNOTSUPP);
    const uint64_t offset = file->flags & O_APPEND  ? size
                            : position == AT_OFFSET ? file->offset
                                                    : (uint64_t)position;
    TRY(transfer->left == 0 || !is_writable(file) ? 0 : fit_size(offset + 1));
    transfer->left = least(transfer->left, soft_limit(RLIMIT_FSIZE) - offset);
    return 0;
}

static bool allows(const struct file *file, enum direction direction)
{
    return file != NULL && (direction == IN ? is_readable(file) : is_writable(file));
}

/* With a use for the caller, or NULL */
static struct file *special_at(unsigned number, enum direction direction)
{
    struct file *file = file_pin(number);
    const bool is_special = allows(file, direction) && file->type != NULL;
    const bool is_held = is_special && (file->type->is_shared || !is_sharing());
    if (is_held)
        count_add(&file->uses, 1);
    file_unpin(number);
    return is_held ? file : NULL;
}

static long move_special(unsigned number, struct transfer *transfer, long position,
                         enum direction direction, bool may_share)
{
    (may_share ? lock_shared : lock)();
    UNLOCK_AT_END;
    __attribute__((cleanup(release_at_end))) struct file *file = special_at(number, direction);
    if (file == NULL && is_sharing()) {
        lock_whole();
        file = special_at(number, direction);
    }
    if (file == NULL)
        return -EBADF;
    if (position != AT_OFFSET && file->type->seeking == CANNOT_SEEK)
        return -ESPIPE;
    lock_inner(file->source == NULL ? NULL : &file->source->lock);
    long (*operation)(struct file *, struct transfer *) =
        direction == IN ? file->type->read : file->type->write;
    if (operation == NULL || position == AT_OFFSET)
        return operation == NULL ? -EINVAL : operation(file, transfer);
    const uint64_t offset = file->offset;
    file->offset = position;
    long result = operation(file, transfer);
    file->offset = offset;
    return result;
}

static inline __attribute__((always_inline)) long move(unsigned number, struct transfer *transfer,
                                                       long position, enum direction direction)
{
    if (number >= DESCRIPTOR_LIMIT)
        return -EBADF;
    struct descriptor *descriptor = &descriptors[number];
    pfs_handle handle = handle_at(number);
    if (handle != 0) {
        if (direction == OUT &&
            (soft_limit(RLIMIT_FSIZE) != RLIM_INFINITY || transfer->flags & AT_END))
            TRY(fit_pfs_write(number, transfer, position));
        return pfs_move(handle, direction == IN ? PFS_READ : PFS_WRITE, transfer, position);
    }
    const bool guard = threaded; /* against a close by another thread */
    if (guard)
        __atomic_fetch_add(&descriptor->busy, 1, __ATOMIC_SEQ_CST);
    struct file *file = __atomic_load_n(&descriptor->file, __ATOMIC_ACQUIRE);
    const bool regular = allows(file, direction) && file->type == NULL;
    const bool may_share = !regular && file != NULL && file->type != NULL && file->type->is_shared;
    long result = 0;
    if (regular)
        result = direction == IN ? read_regular(file, &descriptor->window, transfer, position)
                                 : write_regular(file, &descriptor->window, transfer, position);
    if (guard)
        __atomic_fetch_sub(&descriptor->busy, 1, __ATOMIC_RELEASE);
    if (!regular)
        result = move_special(number, transfer, position, direction, may_share);
    if (direction == OUT && result == -OVER_LIMIT)
        return exceed_limit();
    return transfer->done != 0 ? (long)transfer->done : result;
}

long move_in(unsigned descriptor, struct transfer *transfer, long position)
{
    return move(descriptor, transfer, position, IN);
}

long move_out(unsigned descriptor, struct transfer *transfer, long position)
{
    return move(descriptor, transfer, position, OUT);
}

SYSCALL(read, int descriptor, void *buffer, size_t size)
{
    struct transfer transfer = one_buffer(buffer, size);
    return move(descriptor, &transfer, AT_OFFSET, IN);
}

SYSCALL(write, int descriptor, void *buffer, size_t size)
{
    struct transfer transfer = one_buffer(buffer, size);
    return move(descriptor, &transfer, AT_OFFSET, OUT);
}

SYSCALL(pread64, int descriptor, void *buffer, size_t size, long position)
{
    struct transfer transfer = one_buffer(buffer, size);
    return position < 0 ? -EINVAL : move(descriptor, &transfer, position, IN);
}

SYSCALL(pwrite64, int descriptor, void *buffer, size_t size, long position)
{
    struct transfer transfer = one_buffer(buffer, size);
    return position < 0 ? -EINVAL : move(descriptor, &transfer, position, OUT);
}

/* What is written is durable at once, or never, so RWF_SYNC adds nothing. */
static long move_parts(int descriptor, const struct iovec *parts, size_t count, long position,
                       int flags, enum direction direction)
{
    struct transfer transfer;
    if (position < AT_OFFSET)
        return -EINVAL;
    TRY(transfer_start(&transfer, parts, count));
    if (flags & ~KNOWN_RWF)
        return -EOPNOTSUPP;
    transfer.flags = (flags & RWF_NOWAIT ? MSG_DONTWAIT : 0) | (flags & RWF_APPEND ? AT_END : 0);
    return (direction == IN ? move_in : move_out)(descriptor, &transfer, position);
}

SYSCALL(readv, int descriptor, const struct iovec *parts, size_t count)
{
    return move_parts(descriptor, parts, count, AT_OFFSET, 0, IN);
}

SYSCALL(writev, int descriptor, const struct iovec *parts, size_t count)
{
    return move_parts(descriptor, parts, count, AT_OFFSET, 0, OUT);
}

SYSCALL(preadv, int descriptor, const struct iovec *parts, size_t count, long position)
{
    return position < 0 ? -EINVAL : move_parts(descriptor, parts, count, position, 0, IN);
}

SYSCALL(pwritev, int descriptor, const struct iovec *parts, size_t count, long position)
{
    return position < 0 ? -EINVAL : move_parts(descriptor, parts, count, position, 0, OUT);
}

SYSCALL(preadv2, int descriptor, const struct iovec *parts, size_t count, long position, long high,
        int flags)
{
    (void)high;
    return move_parts(descriptor, parts, count, position, flags, IN);
}

SYSCALL(pwritev2, int descriptor, const struct iovec *parts, size_t count, long position, long high,
        int flags)
{
    (void)high;
    return move_parts(descriptor, parts, count, position, flags, OUT);
}

static long seek(struct file *file, long distance, unsigned whence)
{
    if (file == NULL || file->flags & O_PATH)
        return -EBADF;
    if (file->type != NULL && is_sharing())
        return -NEEDS_WHOLE_LOCK;
    const struct inode *inode = file->inode;
    if (whence > SEEK_HOLE)
        return -EINVAL;
    if (file->type != NULL && file->type->seeking != SEEKS)
        return file->type->seeking == CANNOT_SEEK ? -ESPIPE : 0;
    uint64_t from, offset;
    do { /* other threads may move it too */
        from = __atomic_load_n(&file->offset, __ATOMIC_RELAXED);
        offset = TRY(rule_seek(from, inode->size, distance, whence));
        if (whence == SEEK_DATA || whence == SEEK_HOLE) {
            const struct extent rest = {offset, inode->size};
            offset = TRY(seek_found(offset, contents_find(inode, rest, whence == SEEK_DATA),
                                    inode->size, whence));
        }
    } while (!__sync_bool_compare_and_swap(&file->offset, from, offset));
    return (long)offset;
}

SYSCALL(lseek, int descriptor, long distance, unsigned whence)
{
    PASS_ON(descriptor, PFS_SEEK, distance, whence);
    SHARING;
    if (is_sharing()) {
        const long result = seek(file_pin(descriptor), distance, whence);
        file_unpin(descriptor);
        if (result != -NEEDS_WHOLE_LOCK)
            return result;
        lock_whole();
    }
    return seek(file_at(descriptor), distance, whence);
}
