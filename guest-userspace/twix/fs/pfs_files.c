/* Open files below /pfs. */
#include "pfs.h"

static SHARED struct inode *nodes;

long pfs_call(uint64_t what, uint64_t a, uint64_t b, uint64_t c)
{
    struct twz_way_in *way = &this_thread()->pfs;
    if (way->entries == 0)
        TRY(pfs_load(way));
    return pfs_enter(way, what, a, b, c);
}

static long move_buffer(uint64_t what, char *buffer, size_t size, long position)
{
    if (maps_pfs)
        touch_windows((uintptr_t)buffer, size);
    return pfs_call(what, (uintptr_t)buffer, size, position);
}

long pfs_move(pfs_handle handle, enum pfs_operation operation, struct transfer *transfer,
              long position)
{
    size_t size = transfer->left;
    if (transfer->room >= size)
        return move_buffer(handle | operation, transfer->at, size, position);
    /* stdio writes two parts at once, which should stay together. */
    if (operation == PFS_WRITE && size <= THREAD_SCRATCH_SIZE) {
        TRY(gather(transfer, thread_scratch(), size));
        return pfs_call(handle | operation, (uintptr_t)thread_scratch(), size, position);
    }
    long result = 0;
    while (transfer->left != 0 && (result = next_part(transfer, transfer->left)) > 0) {
        long part = result, offset = position < 0 ? position : position + (long)transfer->done;
        result = move_buffer(handle | operation, transfer->at, part, offset);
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
                              .flags = flags & KEPT_FLAGS,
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
static long pfs_read_all(pfs_handle handle, void *to, size_t size, uint64_t offset)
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
    if ((uint64_t)status.st_size > OBJECT_SIZE || contents_prepare_mapping(inode) < 0 ||
        contents_resize(inode, status.st_size) < 0)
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

static void close_node(struct inode *node)
{
    struct inode **link = &nodes;
    while (*link != node)
        link = &(*link)->next_cached;
    *link = node->next_cached;
    pfs_call(node->handle | PFS_CLOSE, 0, 0, 0);
}

const struct file_system pfs_nodes = {.number = PFS_DEVICE, .destroy = close_node};

/* The handle that a node keeps stops /pfs from giving its number to another file. */
long pfs_node(pfs_handle handle, struct inode **found)
{
    struct stat status = {0};
    struct inode *node = nodes;
    long result = pfs_on_file(handle, PFS_STAT, (uintptr_t)&status);
    while (node != NULL && node->number != status.st_ino)
        node = node->next_cached;
    const bool is_new = node == NULL;
    node = result < 0 ? NULL : is_new ? inode_new(&pfs_nodes, 0) : inode_hold(node);
    if (is_new && node != NULL) {
        node->number = status.st_ino;
        node->device = status.st_rdev;
        node->handle = handle;
        node->next_cached = nodes;
        nodes = node;
    }
    if (node == NULL || node->handle != handle)
        pfs_call(handle | PFS_CLOSE, 0, 0, 0);
    if (node == NULL)
        return result < 0 ? result : -ENOMEM;
    set_ownership(node, (struct ownership){status.st_mode, status.st_uid, status.st_gid});
    *found = node;
    return 0;
}

long look_up_held(const char *path, struct inode **held)
{
    int directory = AT_FDCWD;
    long result = TRY(ROUTE(look_up(directory, path, 0, held), PFS_OPEN, O_PATH, 0,
                            {WAY(directory, path, 0)}, .locked = true));
    if (is_handle(result))
        return pfs_node(result, held);
    inode_hold(*held);
    return 0;
}
