/* Shared mappings of files below /pfs. */
#include "../fs/pfs.h"
#include "memory.h"

static void close_window(struct inode *inode)
{
    pfs_call(inode->number | PFS_CLOSE, 0, 0, 0);
}

const struct file_system pfs_windows = {.destroy = close_window};

/* The mapping's inode is nameless, and its number is the window's handle. */
long pfs_map(pfs_handle handle, uint64_t offset, size_t size, unsigned rights)
{
    struct pfs_mapping mapping = {offset, size, .writable = (rights & TWZ_WRITE) != 0};
    pfs_handle window = TRY(pfs_call(handle | PFS_MAP, (uintptr_t)&mapping, 0, 0));
    struct inode *inode = inode_new(&pfs_windows, S_IFREG);
    if (inode == NULL) {
        pfs_call(window | PFS_CLOSE, 0, 0, 0);
        return -ENOMEM;
    }
    inode->number = window;
    inode->object = mapping.window;
    long result = map_shared(inode, 0, size, rights);
    inode_release(inode);
    return result;
}
