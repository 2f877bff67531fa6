/* Reading, writing and seeking. For a regular file that is a copy, without the lock or the kernel.
 */
#include <unistd.h>

#include "../entry/task.h"
#include "pfs.h"

#define AT_OFFSET PFS_AT_POSITION /* the file's own, which then moves */
#define CHUNK 2048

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

static long read_regular(struct file *file, char **window, struct transfer *transfer, long position)
{
    uint64_t offset = position;
    size_t size = position == AT_OFFSET ? claim(file, &offset, transfer->left)
                                        : available(file->inode, offset, transfer->left);
    while (transfer->done < size) {
        long part = next_part(transfer, size - transfer->done);
        long result = part < 0 ? part
                               : contents_read(file->inode, window, offset + transfer->done,
                                               transfer->at, part);
        if (result < 0) {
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
    while (transfer->left != 0) {
        size_t part = TRY(next_part(transfer, transfer->left));
        TRY(contents_write(inode, window, offset + transfer->done, transfer->at, part));
        advance(transfer, part);
    }
    return 0;
}

static long write_regular(struct file *file, char **window, struct transfer *transfer,
                          long position)
{
    struct inode *inode = file->inode;
    lock_data(inode);
    uint64_t offset = file->flags & O_APPEND  ? inode->size
                      : position == AT_OFFSET ? file->offset
                                              : (uint64_t)position;
    long result = write_parts(inode, window, transfer, offset);
    if (position == AT_OFFSET && transfer->done != 0)
        file->offset = offset + transfer->done;
    unlock_data(inode);
    return result;
}

static bool allows(const struct file *file, enum direction direction)
{
    return file != NULL && (direction == IN ? is_readable(file) : is_writable(file));
}

static long move_special(unsigned number, struct transfer *transfer, long position,
                         enum direction direction)
{
    LOCKED;
    struct file *file = file_at(number);
    if (!allows(file, direction) || file->type == NULL)
        return -EBADF;
    if (position != AT_OFFSET && file->type->poll != NULL)
        return -ESPIPE;
    HOLD(file);
    long (*operation)(struct file *, struct transfer *) =
        direction == IN ? file->type->read : file->type->write;
    return operation == NULL ? -EINVAL : operation(file, transfer);
}

static inline __attribute__((always_inline)) long move(unsigned number, struct transfer *transfer,
                                                       long position, enum direction direction)
{
    if (number >= DESCRIPTOR_LIMIT)
        return -EBADF;
    struct descriptor *descriptor = &descriptors[number];
    pfs_handle handle = handle_at(number);
    if (handle != 0)
        return pfs_move(handle, direction == IN ? PFS_READ : PFS_WRITE, transfer, position);
    const bool guard = threaded; /* against a close by another thread */
    if (guard)
        __atomic_fetch_add(&descriptor->busy, 1, __ATOMIC_SEQ_CST);
    struct file *file = __atomic_load_n(&descriptor->file, __ATOMIC_ACQUIRE);
    const bool regular = allows(file, direction) && file->type == NULL;
    long result = 0;
    if (regular)
        result = direction == IN ? read_regular(file, &descriptor->window, transfer, position)
                                 : write_regular(file, &descriptor->window, transfer, position);
    if (guard)
        __atomic_fetch_sub(&descriptor->busy, 1, __ATOMIC_RELEASE);
    if (!regular)
        result = move_special(number, transfer, position, direction);
    return transfer->done != 0 ? (long)transfer->done : result;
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

static long move_parts(int descriptor, const struct iovec *parts, int count, long position,
                       enum direction direction)
{
    struct transfer transfer;
    TRY(transfer_start(&transfer, parts, count));
    return move(descriptor, &transfer, position, direction);
}

SYSCALL(readv, int descriptor, const struct iovec *parts, int count)
{
    return move_parts(descriptor, parts, count, AT_OFFSET, IN);
}

SYSCALL(writev, int descriptor, const struct iovec *parts, int count)
{
    return move_parts(descriptor, parts, count, AT_OFFSET, OUT);
}

SYSCALL(preadv, int descriptor, const struct iovec *parts, int count, long position)
{
    return position < 0 ? -EINVAL : move_parts(descriptor, parts, count, position, IN);
}

SYSCALL(pwritev, int descriptor, const struct iovec *parts, int count, long position)
{
    return position < 0 ? -EINVAL : move_parts(descriptor, parts, count, position, OUT);
}

SYSCALL(lseek, int descriptor, long distance, int whence)
{
    PASS_ON(descriptor, PFS_SEEK, distance, whence);
    LOCKED;
    struct file *file = FILE_AT(descriptor);
    uint64_t size = file->inode->size, offset = distance;
    if (file->type != NULL && file->type->poll != NULL)
        return -ESPIPE;
    if (whence == SEEK_CUR || whence == SEEK_END)
        offset += whence == SEEK_CUR ? file->offset : size;
    else if ((whence == SEEK_DATA || whence == SEEK_HOLE) && offset >= size)
        return -ENXIO;
    else if (whence == SEEK_HOLE)
        offset = size;
    else if (whence != SEEK_SET && whence != SEEK_DATA)
        return -EINVAL;
    if ((long)offset < 0)
        return -EINVAL;
    return (long)(file->offset = offset);
}

SYSCALL(sendfile, int to, int from, long *position, size_t size)
{
    char chunk[CHUNK];
    long start = position == NULL ? sys_lseek(from, 0, SEEK_CUR) : 0, result = 0, done = 0;
    if (position != NULL)
        GET(start, position);
    if (start < 0)
        return start == -EBADF ? -EBADF : -EINVAL;
    while ((size_t)done < least(size, TRANSFER_LIMIT)) {
        result = sys_pread64(from, chunk, least(sizeof chunk, size - done), start + done);
        if (result > 0)
            result = sys_write(to, chunk, result);
        if (result <= 0)
            break;
        done += result;
    }
    start += done;
    TRY(position == NULL ? sys_lseek(from, start, SEEK_SET) : PUT(position, start));
    return done != 0 ? done : result;
}

SYSCALL(fsync, int descriptor)
{
    PASS_ON(descriptor, PFS_SYNC, 0, 0);
    LOCKED;
    return contents_sync(FILE_AT(descriptor)->inode);
}

SYSCALL(fdatasync, int descriptor)
{
    return sys_fsync(descriptor);
}

/* What `write` puts in NVM is durable already, and there is no cache to advise. */
SYSCALL(sync, void)
{
    return 0;
}

SYSCALL(fadvise64, int descriptor)
{
    return file_at(descriptor) == NULL ? -EBADF : 0;
}
