/* Advisory locks: fcntl's on ranges, and flock. Deadlocks are not detected. */
#include <sys/file.h>
#include <unistd.h>

#include "../entry/task.h"
#include "pfs.h"

#define TO_THE_END ((uint64_t)INT64_MAX)
#define FLOCK_BYTE (TO_THE_END + 1) /* beyond every range, as the two kinds never conflict */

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
    announce(&released);
}

void drop_locks(struct file *file, const void *owner)
{
    struct record_lock *none = NULL;
    file_size(file);
    const struct record_lock all = {.owner = owner, .end = UINT64_MAX, .number = file->number};
    cut_out(file->inode, &all, &none);
}

static long acquire(struct file *file, struct record_lock wanted, bool wait)
{
    struct inode *inode = file->inode;
    HOLD(file);
    has_locked = true;
    while (obstacle(inode, &wanted) != NULL)
        TRY(wait ? await(&released, TWZ_FOREVER) : -EAGAIN);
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

long lock_records(struct file *file, int command, struct flock *given)
{
    struct flock request;
    GET(request, given);
    uint64_t size = TRY(file_size(file));
    uint64_t start = (uint64_t)request.l_start + (request.l_whence == SEEK_CUR   ? file->offset
                                                  : request.l_whence == SEEK_END ? size
                                                                                 : 0);
    uint64_t other = request.l_len == 0 ? TO_THE_END : start + request.l_len;
    const struct record_lock wanted = {NULL,           this_process,        this_process->pid,
                                       request.l_type, least(start, other), most(start, other),
                                       file->number};
    if (wanted.end > TO_THE_END || wanted.type < F_RDLCK || wanted.type > F_UNLCK)
        return -EINVAL;
    if (command != F_GETLK)
        return acquire(file, wanted, command == F_SETLKW);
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
    struct file *file = FILE_AT(descriptor);
    int type = kind == LOCK_SH ? F_RDLCK : kind == LOCK_EX ? F_WRLCK : F_UNLCK;
    TRY(file_size(file));
    const struct record_lock whole = {NULL,       file,           0,           type,
                                      FLOCK_BYTE, FLOCK_BYTE + 1, file->number};
    return acquire(file, whole, kind == operation);
}
