/* Reading and changing an inode's attributes. A file has one time, that of its last change. Each
 * change is one store, flushed and fenced. */
#include <sys/statfs.h>

#include "internal.h"

#define NANOSECONDS 1000000000L
#define SECTOR 512

long call_stat(struct seat *self, struct request *request)
{
    struct node node;
    TRY(find(self, request->places, &node));
    /* One that died may have added or removed another name, and not yet counted it. */
    if (has_writer(node.inode))
        wait_for_writer(self, node.inode);
    const struct inode inode = *node.inode;
    if (!is_current(node))
        return -AGAIN;
    long fraction = (inode.modified % NANOSECONDS + NANOSECONDS) % NANOSECONDS;
    const struct timespec time = {inode.modified / NANOSECONDS - (inode.modified % NANOSECONDS < 0),
                                  fraction};
    struct stat status;
    __builtin_memset_inline(&status, 0, sizeof status); /* its padding too */
    status.st_dev = PFS_DEVICE;
    status.st_ino = offset_of(node.inode);
    status.st_nlink = inode.links;
    status.st_mode = inode.mode;
    status.st_uid = inode.user;
    status.st_gid = inode.group;
    status.st_size = (off_t)inode.size;
    status.st_blksize = BLOCK;
    status.st_blocks = (blkcnt_t)(blocks_for(inode.size) * (BLOCK / SECTOR));
    status.st_atim = status.st_mtim = status.st_ctim = time;
    return copy_out(request->a, &status, sizeof status);
}

long call_statfs(struct seat *self, struct request *request)
{
    struct node node;
    TRY(find(self, request->places, &node));
    struct statfs facts;
    memset(&facts, 0, sizeof facts);
    facts.f_type = (uint32_t)PFS_MAGIC;
    facts.f_bsize = facts.f_frsize = BLOCK;
    facts.f_blocks = memory->kernel.nvm_size / BLOCK;
    facts.f_bfree = facts.f_bavail = blocks_free();
    facts.f_namelen = NAME_MAX;
    return copy_out(request->a, &facts, sizeof facts);
}

long call_access(struct seat *self, struct request *request)
{
    struct node node;
    if (request->a > (R_OK | W_OK | X_OK))
        return -EINVAL;
    TRY(find(self, request->places, &node));
    long result = permit(self, node.inode, request->a);
    return is_current(node) ? result : -AGAIN;
}

typedef long action(struct seat *self, struct inode *inode, uint64_t a, uint64_t b);

static long with_lock(struct seat *self, struct request *request, action *act)
{
    struct node node;
    TRY(find(self, request->places, &node));
    lock_to_write(self, node.inode);
    long result = is_current(node) ? act(self, node.inode, request->a, request->b) : -AGAIN;
    unlock_write(self);
    return result;
}

static long read_link(struct seat *self, struct inode *inode, uint64_t buffer, uint64_t room)
{
    (void)self;
    if (!S_ISLNK(inode->mode) || (int)room <= 0)
        return -EINVAL;
    return contents_read(inode, buffer, 0, least(inode->size, (int)room));
}

long call_read_link(struct seat *self, struct request *request)
{
    return with_lock(self, request, read_link);
}

static bool owns(const struct seat *self, const struct inode *inode)
{
    return self->user == 0 || self->user == inode->user;
}

static long change_mode(struct seat *self, struct inode *inode, uint64_t mode, uint64_t unused)
{
    (void)unused;
    if (!owns(self, inode))
        return -EPERM;
    if (self->user != 0 && self->group != inode->group)
        mode &= ~(uint64_t)S_ISGID;
    SET(inode->mode, (inode->mode & ~PERMISSIONS) | (mode & PERMISSIONS));
    persist(inode);
    return 0;
}

long call_chmod(struct seat *self, struct request *request)
{
    return with_lock(self, request, change_mode);
}

static void clear_set_ids(struct inode *inode)
{
    uint32_t bits = inode->mode & (S_ISUID | (inode->mode & S_IXGRP ? S_ISGID : 0));
    if (bits != 0 && S_ISREG(inode->mode)) {
        SET(inode->mode, inode->mode & ~bits);
        persist(inode);
    }
}

void drop_privileges(const struct seat *self, struct inode *inode)
{
    if (self->user != 0)
        clear_set_ids(inode);
}

static long change_owner(struct seat *self, struct inode *inode, uint64_t a, uint64_t b)
{
    bool keeps_user = (uint32_t)a == UINT32_MAX, keeps_group = (uint32_t)b == UINT32_MAX;
    uint32_t user = keeps_user ? inode->user : a, group = keeps_group ? inode->group : b;
    bool may =
        owns(self, inode) && user == inode->user && (group == inode->group || group == self->group);
    if (self->user != 0 && !may)
        return keeps_user && keeps_group ? 0 : -EPERM;
    clear_set_ids(inode);
    SET(inode->owner, (uint64_t)group << 32 | user);
    persist(inode);
    return 0;
}

long call_chown(struct seat *self, struct request *request)
{
    return with_lock(self, request, change_owner);
}

static long set_time(struct seat *self, struct inode *inode, uint64_t time, uint64_t how)
{
    if (how == UTIME_OMIT)
        return 0;
    if (!owns(self, inode))
        TRY(how == UTIME_NOW ? permit(self, inode, W_OK) : -EPERM);
    SET(inode->modified, how == UTIME_NOW ? now() : (int64_t)time);
    persist(inode);
    return 0;
}

long call_set_time(struct seat *self, struct request *request)
{
    return with_lock(self, request, set_time);
}

static long change_size(struct seat *self, struct inode *inode, uint64_t size, uint64_t unused)
{
    (void)unused;
    if (!S_ISREG(inode->mode))
        return S_ISDIR(inode->mode) ? -EISDIR : -EINVAL;
    TRY(permit(self, inode, W_OK));
    return contents_resize(self, inode, size);
}

long call_truncate(struct seat *self, struct request *request)
{
    return with_lock(self, request, change_size);
}
