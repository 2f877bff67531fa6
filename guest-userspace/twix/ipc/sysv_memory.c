/* System V's shared memory. A segment is a nameless file, and lasts as long as that does. */
#include <sys/mman.h>
#include <sys/shm.h>

#include "../memory/memory.h"
#include "sysv.h"

struct segment {
    struct resource resource;
    struct inode *inode;
    size_t size;
    time_t attached, detached;
    int creator, last_user;
};

static SHARED struct resources segments;

static struct segment *segment_of(const struct inode *inode)
{
    struct resource *each = segments.first;
    while (each != NULL && ((struct segment *)each)->inode != inode)
        each = each->next;
    return (struct segment *)each;
}

static void destroy(struct inode *inode)
{
    struct segment *segment = segment_of(inode);
    if (segment != NULL)
        resource_remove(&segments, &segment->resource);
    shared_free(segment, sizeof *segment);
    dram_destroy(inode);
}

static const struct file_system segment_files = {.number = 1, .destroy = destroy};

SYSCALL(shmget, key_t key, size_t size, int flags)
{
    struct resource *found;
    LOCKED;
    TRY(resource_by_key(&segments, key, flags, &found));
    if (found != NULL)
        return size > ((struct segment *)found)->size ? -EINVAL : found->id;
    if (size == 0 || size > FILE_SIZE_LIMIT)
        return -EINVAL;
    if (flags & SHM_HUGETLB)
        return LACKS("huge pages for programs", ENOMEM);
    struct segment *segment = shared_new(sizeof *segment);
    struct inode *inode = nameless_file("/SYSV (deleted)");
    if (segment == NULL || inode == NULL || contents_resize(inode, size) < 0) {
        shared_free(segment, sizeof *segment);
        inode_release(inode);
        return -ENOMEM;
    }
    inode->system = &segment_files;
    *segment = (struct segment){.inode = inode, .size = size, .creator = this_process->pid};
    return resource_add(&segments, &segment->resource, key, flags);
}

SYSCALL(shmat, int id, uintptr_t start, int flags)
{
    const unsigned rights =
        (flags & SHM_RDONLY ? TWZ_READ : TWZ_RW) | (flags & SHM_EXEC ? TWZ_EXEC : 0);
    const unsigned needed =
        (flags & SHM_RDONLY ? R_OK : R_OK | W_OK) | (flags & SHM_EXEC ? X_OK : 0);
    if ((start % SHMLBA != 0 && !(flags & SHM_RND)) || (start < SHMLBA && flags & SHM_REMAP))
        return -EINVAL;
    const int placing = start == 0 ? 0 : flags & SHM_REMAP ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    LOCKED;
    struct segment *segment = RESOURCE(struct segment, &segments, id, needed);
    struct inode *inode = inode_hold(segment->inode); /* it may replace its last attachment */
    const long result = map_inode(PAGE_DOWN(start), PAGE_UP(segment->size), rights,
                                  MAP_SHARED | placing, inode, 0, rights & TWZ_WRITE);
    if (result >= 0) {
        segment->attached = seconds_now();
        segment->last_user = this_process->pid;
    }
    inode_release(inode);
    return result == -EEXIST ? -EINVAL : result;
}

SYSCALL(shmdt, uintptr_t start)
{
    long result = -EINVAL;
    LOCKED;
    for (const struct twz_region *region = region_from(start); region != NULL;) {
        const struct twz_region seen = *region;
        const struct inode *inode = inode_of(&seen);
        if (inode != NULL && inode->system == &segment_files && seen.origin == start) {
            segment_of(inode)->detached = seconds_now();
            segment_of(inode)->last_user = this_process->pid;
            result = unmap(seen.start, seen.end);
        }
        region = region_from(seen.end);
    }
    return result;
}

static long describe(const struct segment *segment, struct shmid_ds *out)
{
    const struct shmid_ds status = {
        segment->resource.rights,  segment->size,    segment->attached,  segment->detached,
        segment->resource.changed, segment->creator, segment->last_user, segment->inode->regions,
    };
    return PUT(out, status);
}

SYSCALL(shmctl, int id, int command, struct shmid_ds *buffer)
{
    command = COMMAND_OF(command);
    if (command == IPC_INFO || command == SHM_INFO || command == SHM_STAT)
        return LACKS("listing System V's resources", EINVAL);
    LOCKED;
    struct segment *segment =
        RESOURCE(struct segment, &segments, id, command == IPC_STAT ? R_OK : 0);
    struct ipc_perm *rights = &segment->resource.rights;
    switch (command) {
    case IPC_STAT:
        return describe(segment, buffer);
    case IPC_SET:
        return resource_set(&segment->resource, &buffer->shm_perm);
    case SHM_LOCK:
    case SHM_UNLOCK:
        TRY(resource_owned(&segment->resource));
        rights->mode = (rights->mode & ~SHM_LOCKED) | (command == SHM_LOCK ? SHM_LOCKED : 0);
        return 0;
    case IPC_RMID:
        TRY(resource_owned(&segment->resource));
        if (!(rights->mode & SHM_DEST)) {
            rights->mode |= SHM_DEST;
            rights->key = IPC_PRIVATE;
            inode_release(segment->inode);
        }
        return 0;
    default:
        return -EINVAL;
    }
}
