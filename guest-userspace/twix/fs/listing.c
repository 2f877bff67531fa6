/* Reading a directory. */
#include <dirent.h>

#include "pfs.h"

#define DOT_ENTRIES 2

static long list(struct inode *directory, uint64_t *position, struct listing *listing)
{
    if (*position < DOT_ENTRIES) {
        bool up = ++*position == DOT_ENTRIES;
        listing->number = (up && directory->parent != NULL ? directory->parent : directory)->number;
        listing->type = DT_DIR;
        copy_text(listing->text, up ? ".." : ".", sizeof listing->text);
        return 1;
    }
    uint64_t cursor = *position - DOT_ENTRIES;
    long found = directory->system->next(directory, &cursor, listing);
    *position = cursor + DOT_ENTRIES;
    return found;
}

SYSCALL(getdents64, int descriptor, char *out, unsigned room)
{
    PASS_ON(descriptor, PFS_LIST, out, room);
    LOCKED;
    struct file *file = OPEN_FILE_AT(descriptor);
    struct listing listing;
    uint64_t position = file->offset;
    size_t done = 0;
    if (!S_ISDIR(file->inode->mode))
        return -ENOTDIR;
    if (file->inode->links == 0)
        return -ENOENT;
    while (TRY(list(file->inode, &position, &listing))) {
        struct dirent entry;
        size_t size = offsetof(struct dirent, d_name) + 1 +
                      copy_text(entry.d_name, listing.text, sizeof entry.d_name);
        entry.d_ino = listing.number;
        entry.d_off = (off_t)position;
        entry.d_reclen = (size + 7) & -8UL;
        entry.d_type = listing.type;
        if (done + entry.d_reclen > room)
            return done == 0 ? -EINVAL : (long)done;
        TRY(copy(out + done, &entry, size));
        done += entry.d_reclen;
        file->offset = position;
    }
    return (long)done;
}
