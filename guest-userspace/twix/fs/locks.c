/* Advisory locks: fcntl's on ranges, and flock. */
#include <sys/file.h>

#include "pfs.h"

#define TO_THE_END (1UL << 63)
#define CHAIN_LIMIT 10        /* of waiting processes, as on Linux */
#define FLOCK_BYTE TO_THE_END /* beyond every range, as the two kinds never conflict */

struct record_lock {
    struct record_lock *next;
    const void *owner;
    int pid, type;
    uint64_t start, end;
    uint64_t number; /* tells apart the files of /pfs, which have one inode here */
};

static SHARED struct event released;
bool has_locked;

static bool overlap(const struct record_lock *a, const struct record_lock *b)
{
    return a->number == b->number && a->start < b->end && b->start < a->end;
}

static const struct record_lock *obstacle(const struct inode *inode,
                                          const struct record_lock *wanted)
{
    const struct record_lock *each = wanted->type == F_UNLCK ? NULL : inode->locks;
    while (each != NULL && !(each->owner != wanted->owner && overlap(each, wanted) &&
                             (each->type == F_WRLCK || wanted->type == F_WRLCK)))
        each = each->next;
    return each;
}

/* Gives up the owner's locks in the range. Splitting one takes *spare. */
static void cut_out(struct inode *inode, const struct record_lock *range,
                    struct record_lock **spare)
{
    for (struct record_lock **link = &inode->locks, *each; (each = *link) != NULL;) {
        if (each->owner != range->owner || !overlap(each, range)) {
            link = &each->next;
        } else if (each->start < range->start) {
            if (each->end > range->end && *spare != NULL) {
                **spare = *each;
                (*spare)->start = range->end;
                each->next = *spare;
                *spare = NULL;
            }
            each->end = range->start;
        } else if (each->end > range->end) {
            each->start = range->end;
        } else {
            *link = each->next;
            shared_free(each, sizeof *each);
        }
    }
    /* Those who wait look again, and only then say for whom. */
    for (struct process *each = all_processes; released.has_sleepers && each != NULL;
         each = each->next) {
        if (each->lock_awaited_of == range->owner)
            each->lock_awaited_of = NULL;
    }
    announce(&released);
}

void drop_locks(struct file *file, const void *owner)
{
    struct record_lock *none = NULL;
    file_size(file);
    const struct record_lock all = {.owner = owner, .end = UINT64_MAX, .number = file->number};
    cut_out(file->inode, &all, &none);
}

static bool would_deadlock(const void *owner)
{
    for (int steps = 0; owner != NULL && owner != this_process && steps < CHAIN_LIMIT; steps++) {
        const struct process *process = all_processes;
        while (process != NULL && process != owner)
            process = process->next;
        owner = process == NULL ? NULL : process->lock_awaited_of;
    }
    return owner == this_process;
}

static long wait_for(const struct record_lock *held, const struct record_lock *wanted)
{
    if (wanted->owner != this_process)
        return await(&released, TWZ_FOREVER);
    if (would_deadlock(held->owner))
        return -EDEADLK;
    this_process->lock_awaited_of = held->owner;
    long result = await(&released, TWZ_FOREVER);
    this_process->lock_awaited_of = NULL;
    return result;
}

/* Makes it one with the owner's locks of its type that it touches. */
static void widen(const struct inode *inode, struct record_lock *wanted)
{
    const struct record_lock given = *wanted;
    for (const struct record_lock *each = inode->locks; each != NULL; each = each->next) {
        if (each->owner == given.owner && each->number == given.number &&
            each->type == given.type && each->pid == given.pid && each->start <= given.end &&
            given.start <= each->end) {
            wanted->start = least(wanted->start, each->start);
            wanted->end = most(wanted->end, each->end);
        }
    }
}

static long acquire(struct file *file, struct record_lock wanted, bool wait)
{
    struct inode *inode = file->inode;
    HOLD(file);
    has_locked = true;
    for (const struct record_lock *other; (other = obstacle(inode, &wanted)) != NULL;)
        TRY(wait ? wait_for(other, &wanted) : -EAGAIN);
    widen(inode, &wanted);
    struct record_lock *added = shared_new(sizeof *added), *spare = shared_new(sizeof *spare);
    long result = added == NULL || spare == NULL ? -ENOLCK : 0;
    if (result == 0)
        cut_out(inode, &wanted, &spare);
    if (result == 0 && wanted.type != F_UNLCK) {
        wanted.next = inode->locks;
        *added = wanted;
        inode->locks = added;
        added = NULL;
    }
    shared_free(added, sizeof *added);
    shared_free(spare, sizeof *spare);
    return result;
}

static long read_range(struct file *file, const struct flock *request, struct record_lock *wanted)
{
    const uint64_t size = TRY(file_size(file));
    long start, other;
    if ((unsigned)request->l_whence > SEEK_END)
        return -EINVAL;
    const uint64_t base[] = {[SEEK_CUR] = file->offset, [SEEK_END] = size};
    if (__builtin_add_overflow(request->l_start, (long)base[request->l_whence], &start))
        return -EOVERFLOW;
    if (start < 0 || (request->l_len < 0 && start + request->l_len < 0))
        return -EINVAL;
    if (request->l_len > 0 && __builtin_add_overflow(start, request->l_len - 1, &other))
        return -EOVERFLOW;
    const uint64_t end = request->l_len == 0 ? TO_THE_END : (uint64_t)start + request->l_len;
    wanted->start = least(start, end);
    wanted->end = most(start, end);
    wanted->number = file->number;
    return 0;
}

long lock_records(struct file *file, int command, struct flock *given)
{
    const bool of_file = command >= F_OFD_GETLK;
    const bool asks = command == F_GETLK || command == F_OFD_GETLK;
    struct flock request;
    GET(request, given);
    struct record_lock wanted = {.owner = of_file ? (void *)file : this_process,
                                 .pid = of_file ? -1 : this_process->pid,
                                 .type = request.l_type};
    TRY(read_range(file, &request, &wanted));
    if ((unsigned)wanted.type > (asks ? F_WRLCK : F_UNLCK) || (of_file && request.l_pid != 0))
        return -EINVAL;
    if (!asks && wanted.type != F_UNLCK &&
        !(wanted.type == F_RDLCK ? is_readable(file) : is_writable(file)))
        return -EBADF;
    if (!asks)
        return acquire(file, wanted, command == F_SETLKW || command == F_OFD_SETLKW);
    const struct record_lock *found = obstacle(file->inode, &wanted);
    request.l_type = F_UNLCK;
    if (found != NULL)
        request = (struct flock){(short)found->type, SEEK_SET, (off_t)found->start,
                                 found->end == TO_THE_END ? 0 : (off_t)(found->end - found->start),
                                 found->pid};
    return PUT(given, request);
}

SYSCALL(flock, int descriptor, int operation)
{
    int kind = operation & ~LOCK_NB;
    if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN)
        return -EINVAL;
    LOCKED;
    struct file *file = OPEN_FILE_AT(descriptor);
    int type = kind == LOCK_SH ? F_RDLCK : kind == LOCK_EX ? F_WRLCK : F_UNLCK;
    TRY(file_size(file));
    const struct record_lock whole = {NULL,       file,           0,           type,
                                      FLOCK_BYTE, FLOCK_BYTE + 1, file->number};
    /* As on Linux, a lock is given up before it is changed, so that two upgrades cannot block. */
    struct record_lock *none = NULL;
    if (obstacle(file->inode, &whole) != NULL)
        cut_out(file->inode, &whole, &none);
    return acquire(file, whole, kind == operation);
}
