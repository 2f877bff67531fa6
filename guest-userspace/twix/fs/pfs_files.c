/* Open files below /pfs. */
#include <unistd.h>

#include "../entry/task.h"
#include "pfs.h"

long pfs_call(uint64_t what, uint64_t a, uint64_t b, uint64_t c)
{
    struct twz_way_in *way = &this_thread()->pfs;
    if (way->entries == 0)
        TRY(pfs_load(way));
    return pfs_enter(way, what, a, b, c);
}

long pfs_move(pfs_handle handle, enum pfs_operation operation, struct transfer *transfer,
              long position)
{
    size_t size = transfer->left;
    if (transfer->room >= size)
        return pfs_call(handle | operation, (uintptr_t)transfer->at, size, position);
    /* stdio writes two parts at once, which should stay together. */
    if (operation == PFS_WRITE && size <= THREAD_SCRATCH_SIZE) {
        TRY(gather(transfer, thread_scratch(), size));
        return pfs_call(handle | operation, (uintptr_t)thread_scratch(), size, position);
    }
    long result = 0;
    while (transfer->left != 0 && (result = next_part(transfer, transfer->left)) > 0) {
        long part = result, offset = position < 0 ? position : position + (long)transfer->done;
        result = pfs_call(handle | operation, (uintptr_t)transfer->at, part, offset);
        advance(transfer, result < 0 ? 0 : result);
        if (result != part)
            break;
    }
    return transfer->done != 0 ? (long)transfer->done : result;
}

/* Each thread keeps the last one that it closed, so that opening seldom needs the lock. */
struct file *pfs_file_new(pfs_handle handle, int flags)
{
    static const struct file_type passed_on;
    struct thread *self = this_thread();
    struct file *file = self->spare_file;
    self->spare_file = NULL;
    if (file == NULL) {
        LOCKED;
        file = shared_new(sizeof *file);
    }
    if (file == NULL)
        pfs_call(handle | PFS_CLOSE, 0, 0, 0);
    else
        *file = (struct file){.type = &passed_on,
                              .inode = pfs_mount,
                              .flags = flags & O_PATH ? O_PATH : flags & KEPT_FLAGS,
                              .uses = 1,
                              .handle = handle};
    return file;
}

void pfs_file_end(struct file *file)
{
    pfs_call(file->handle | PFS_CLOSE, 0, 0, 0);
    if (this_thread()->spare_file == NULL) {
        this_thread()->spare_file = file;
    } else {
        LOCKED;
        shared_free(file, sizeof *file);
    }
}

long pfs_on_file(pfs_handle handle, enum pfs_operation operation, uint64_t argument)
{
    const struct pfs_request request = {argument, .paths = {{.from = handle, .text = ""}}};
    return pfs_call(operation, (uintptr_t)&request, 0, 0);
}

long file_size(struct file *file)
{
    if (file->handle == 0)
        return (long)file->inode->size;
    struct stat status = {0};
    TRY(pfs_on_file(file->handle, PFS_STAT, (uintptr_t)&status));
    file->number = status.st_ino;
    file->offset = TRY(pfs_call(file->handle | PFS_SEEK, 0, SEEK_CUR, 0));
    return status.st_size;
}

/* A short count inside the file means that the memory is full. */
long pfs_read_all(pfs_handle handle, void *to, size_t size, uint64_t offset)
{
    for (long done = 0, part = 1; part != 0; done += part) {
        part = pfs_call(handle | PFS_READ, (uintptr_t)to + done, size - done, offset + done);
        TRY(part == -EFAULT ? -ENOMEM : part == -EISDIR ? -ENODEV : part);
    }
    return 0;
}

static long copy_executable(pfs_handle handle, struct inode *inode)
{
    struct stat status = {0};
    TRY(pfs_on_file(handle, PFS_STAT, (uintptr_t)&status));
    TRY(S_ISREG(status.st_mode) ? pfs_on_file(handle, PFS_ACCESS, X_OK) : -EACCES);
    if (contents_materialise(inode) < 0 || contents_resize(inode, status.st_size) < 0)
        return -ENOMEM;
    char *window = window_open(inode->object);
    long result = window == NULL ? -ENOMEM : pfs_read_all(handle, window, status.st_size, 0);
    twz_obj_unmap(window);
    return result;
}

long pfs_copy_executable(pfs_handle handle, struct inode **copied)
{
    *copied = inode_new(&dram_files, S_IFREG | 0755);
    long result = *copied == NULL ? -ENOMEM : copy_executable(handle, *copied);
    pfs_call(handle | PFS_CLOSE, 0, 0, 0);
    return result;
}
