/* An eventfd's count is its file's offset. */
#include <sys/eventfd.h>

#include "../fs/file.h"

static long read_count(struct file *file, struct transfer *transfer, bool by_one)
{
    if (transfer->left < sizeof file->offset)
        return -EINVAL;
    while (file->offset == 0)
        TRY(source_await(file, transfer->flags, TWZ_FOREVER));
    uint64_t taken = by_one ? 1 : file->offset;
    TRY(scatter(transfer, &taken, sizeof taken));
    file->offset -= taken;
    source_changed(file->source, POLLOUT);
    return 0;
}

static long read_counter(struct file *file, struct transfer *transfer)
{
    return read_count(file, transfer, false);
}

static long read_semaphore(struct file *file, struct transfer *transfer)
{
    return read_count(file, transfer, true);
}

static long write_count(struct file *file, struct transfer *transfer)
{
    struct transfer attempt = *transfer;
    uint64_t added;
    if (transfer->left < sizeof added)
        return -EINVAL;
    TRY(gather(&attempt, &added, sizeof added));
    if (added == UINT64_MAX)
        return -EINVAL;
    while (added >= UINT64_MAX - file->offset)
        TRY(source_await(file, transfer->flags, TWZ_FOREVER));
    *transfer = attempt;
    file->offset += added;
    source_changed(file->source, POLLIN);
    return 0;
}

static unsigned poll_count(const struct file *file)
{
    return (file->offset != 0 ? POLLIN : 0) | (file->offset < UINT64_MAX - 1 ? POLLOUT : 0);
}

static void close_count(struct file *file)
{
    shared_free(file->source, sizeof *file->source);
}

SYSCALL(eventfd2, unsigned count, int flags)
{
    static const struct file_type counter = {read_counter, write_count, poll_count, close_count,
                                             .is_shared = true};
    static const struct file_type semaphore = {read_semaphore, write_count, poll_count, close_count,
                                               .is_shared = true};
    if (flags & ~(EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC))
        return -EINVAL;
    LOCKED;
    struct file *file = file_new_nameless(flags & EFD_SEMAPHORE ? &semaphore : &counter, 0,
                                          O_RDWR | (flags & EFD_NONBLOCK), "anon_inode:[eventfd]");
    if (file != NULL)
        file->source = shared_new(sizeof *file->source);
    if (file == NULL || file->source == NULL) {
        file_release(file);
        return -ENOMEM;
    }
    file->offset = count;
    return install(file, flags);
}

SYSCALL(eventfd, unsigned count)
{
    return sys_eventfd2(count, 0);
}
