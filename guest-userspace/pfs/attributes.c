/* Reading and changing an inode's attributes. Each change is stores to its one line, flushed and
 * fenced. Reading a file leaves its time of access, as on a file system mounted `noatime`. */
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "internal.h"

#define FLAGS_ARE_VALID 0x20

/* One that died may have added or removed a subdirectory, and only a sweep counts those again. */
static long recount(struct seat *self)
{
    struct pfs_report report;
    rescue_all(self);
    if (!GET(has_strays))
        return 0;
    TRY(sweep_within(self, &report));
    return -AGAIN;
}

static uint64_t blocks_of(struct seat *self, struct node node, const struct inode *seen)
{
    if (size_of(seen) <= BLOCK)
        return seen->root != 0;
    lock_to_read(self, node.inode);
    uint64_t count = is_current(node) ? count_blocks(node.inode) : 0;
    unlock_read(self);
    return count;
}

long call_stat(struct seat *self, struct request *request)
{
    struct node node;
    TRY(find(self, request->places, &node));
    if (S_ISDIR(GET(node.inode->mode)))
        TRY(recount(self));
    /* One that died may have added or removed another name, and not yet counted it. */
    if (has_writer(node.inode))
        wait_for_writer(self, node.inode);
    struct inode inode = *node.inode;
    const uint64_t blocks = blocks_of(self, node, &inode);
    if (!is_current(node))
        return -AGAIN;
    struct stat status;
    __builtin_memset_inline(&status, 0, sizeof status); /* its padding too */
    status.st_dev = PFS_DEVICE;
    status.st_ino = offset_of(node.inode);
    status.st_nlink = S_ISDIR(inode.mode) && inode.links != 0
                          ? directory_links(inode.subdirectories)
                          : inode.links;
    status.st_mode = inode.mode;
    status.st_uid = inode.user;
    status.st_gid = inode.group;
    status.st_rdev = S_ISCHR(inode.mode) || S_ISBLK(inode.mode) ? inode.device : 0;
    status.st_size = (off_t)size_of(&inode);
    status.st_blksize = BLOCK;
    status.st_blocks = (blkcnt_t)(blocks * (BLOCK / SECTOR));
    status.st_atim = timespec_of(inode.accessed);
    status.st_mtim = timespec_of(inode.modified);
    status.st_ctim = timespec_of(*changed_in(&inode));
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
    facts.f_files = facts.f_blocks = memory->kernel.nvm_size / BLOCK;
    facts.f_ffree = facts.f_bfree = facts.f_bavail = blocks_free();
    facts.f_namelen = NAME_MAX;
    facts.f_flags = FLAGS_ARE_VALID | ST_NOSUID | ST_NOATIME;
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

static long commit(struct inode *inode)
{
    *changed_in(inode) = now();
    persist(inode);
    return 0;
}

static long change_mode(struct seat *self, struct inode *inode, uint64_t mode, uint64_t unused)
{
    (void)unused;
    mode = TRY(rule_chmod(&self->actor, ownership_of(inode), mode));
    SET(inode->mode, mode);
    return commit(inode);
}

long call_chmod(struct seat *self, struct request *request)
{
    return with_lock(self, request, change_mode);
}

void drop_privileges(const struct seat *self, struct inode *inode)
{
    if (inode->mode & (S_ISUID | S_ISGID)) {
        SET(inode->mode, rule_write(&self->actor, ownership_of(inode)));
        persist(inode);
    }
}

static long change_owner(struct seat *self, struct inode *inode, uint64_t user, uint64_t group)
{
    struct ownership wanted = ownership_of(inode);
    TRY(rule_chown(&self->actor, &wanted, user, group));
    SET(inode->mode, wanted.mode);
    SET(inode->owner, (uint64_t)wanted.group << 32 | wanted.user);
    return commit(inode);
}

long call_chown(struct seat *self, struct request *request)
{
    return with_lock(self, request, change_owner);
}

static long set_times(struct seat *self, struct inode *inode, uint64_t address, uint64_t unused)
{
    (void)unused;
    const struct timespec *times = (const struct timespec *)address;
    const int64_t time = now();
    if (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT)
        return 0;
    TRY(rule_set_times(&self->actor, ownership_of(inode), times));
    SET(inode->accessed, time_from(times[0], inode->accessed, time));
    SET(inode->modified, time_from(times[1], inode->modified, time));
    return commit(inode);
}

long call_set_time(struct seat *self, struct request *request)
{
    struct timespec times[2];
    const uint64_t given = request->a;
    const long how = (long)request->b;
    times[0] = times[1] = how == UTIME_NOW || how == UTIME_OMIT ? (struct timespec){0, how}
                                                                : timespec_of((int64_t)given);
    if (how == PFS_BOTH_TIMES)
        TRY(copy_in(times, given, sizeof times));
    request->a = (uintptr_t)times;
    long result = with_lock(self, request, set_times);
    request->a = given;
    return result;
}

static long change_size(struct seat *self, struct inode *inode, uint64_t size, uint64_t unused)
{
    (void)unused;
    if (!S_ISREG(inode->mode))
        return S_ISDIR(inode->mode) ? -EISDIR : -EINVAL;
    TRY(permit(self, inode, W_OK));
    drop_privileges(self, inode);
    return contents_resize(self, inode, size);
}

long call_truncate(struct seat *self, struct request *request)
{
    return with_lock(self, request, change_size);
}
