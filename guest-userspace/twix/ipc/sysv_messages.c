/* System V's message queues, with Linux's default limits. */
#include <sys/msg.h>

#include "sysv.h"

#define MESSAGE_LIMIT 8192
#define QUEUE_LIMIT 16384
#define COPY_FLAG 040000 /* MSG_COPY */

struct letter {
    struct letter *next;
    size_t size;
    long type; /* and the text, as a program has them */
    char text[];
};

struct queue {
    struct resource resource;
    struct letter *first;
    struct msqid_ds status;
};

static SHARED struct resources queues;

SYSCALL(msgget, key_t key, int flags)
{
    struct resource *found;
    LOCKED;
    TRY(resource_by_key(&queues, key, flags, &found));
    if (found != NULL)
        return found->id;
    struct queue *queue = shared_new(sizeof *queue);
    if (queue == NULL)
        return -ENOMEM;
    queue->status.msg_qbytes = QUEUE_LIMIT;
    return resource_add(&queues, &queue->resource, key, flags);
}

SYSCALL(msgsnd, int id, const long *given, size_t size, int flags)
{
    long type;
    GET(type, given);
    if (size > MESSAGE_LIMIT || type < 1)
        return -EINVAL;
    LOCKED;
    struct queue *queue = RESOURCE(struct queue, &queues, id, W_OK);
    struct msqid_ds *status = &queue->status;
    while (status->msg_cbytes + size > status->msg_qbytes || status->msg_qnum >= status->msg_qbytes)
        TRY(flags & IPC_NOWAIT ? -EAGAIN : resource_await(&queues, id, TWZ_FOREVER));
    struct letter *letter = shared_new(sizeof *letter + size), **link = &queue->first;
    if (letter == NULL || copy(letter->text, given + 1, size) < 0) {
        shared_free(letter, sizeof *letter + size);
        return letter == NULL ? -ENOMEM : -EFAULT;
    }
    letter->size = size;
    letter->type = type;
    while (*link != NULL)
        link = &(*link)->next;
    *link = letter;
    status->msg_cbytes += size;
    status->msg_qnum++;
    status->msg_lspid = this_process->pid;
    status->msg_stime = seconds_now();
    announce(&queues.changes);
    return 0;
}

/* A negative type asks for the lowest up to its size. */
static struct letter **choose(struct queue *queue, long type, int flags)
{
    struct letter **best = NULL;
    for (struct letter **link = &queue->first; *link != NULL; link = &(*link)->next) {
        const long own = (*link)->type;
        if (type == 0 || (type > 0 && (own == type) == !(flags & MSG_EXCEPT)))
            return link;
        if (type < 0 && -own >= type && (best == NULL || own < (*best)->type))
            best = link;
    }
    return best;
}

SYSCALL(msgrcv, int id, void *out, long room, long type, int flags)
{
    if (room < 0 || flags & COPY_FLAG)
        return room < 0 ? -EINVAL : LACKS("MSG_COPY", ENOSYS);
    LOCKED;
    struct queue *queue = RESOURCE(struct queue, &queues, id, R_OK);
    struct letter **link;
    while ((link = choose(queue, type, flags)) == NULL)
        TRY(flags & IPC_NOWAIT ? -ENOMSG : resource_await(&queues, id, TWZ_FOREVER));
    struct letter *letter = *link;
    const size_t size = least(letter->size, room);
    if (size < letter->size && !(flags & MSG_NOERROR))
        return -E2BIG;
    TRY(copy(out, &letter->type, sizeof letter->type + size));
    *link = letter->next;
    queue->status.msg_cbytes -= letter->size;
    queue->status.msg_qnum--;
    queue->status.msg_lrpid = this_process->pid;
    queue->status.msg_rtime = seconds_now();
    shared_free(letter, sizeof *letter + letter->size);
    announce(&queues.changes);
    return (long)size;
}

static long change_queue(struct queue *queue, const struct msqid_ds *given)
{
    msglen_t size;
    GET(size, &given->msg_qbytes);
    if (size > QUEUE_LIMIT && !is_root())
        return -EPERM;
    TRY(resource_set(&queue->resource, &given->msg_perm));
    queue->status.msg_qbytes = size;
    announce(&queues.changes);
    return 0;
}

static long remove_queue(struct queue *queue)
{
    TRY(resource_owned(&queue->resource));
    for (struct letter *letter = queue->first, *next; letter != NULL; letter = next) {
        next = letter->next;
        shared_free(letter, sizeof *letter + letter->size);
    }
    resource_remove(&queues, &queue->resource);
    shared_free(queue, sizeof *queue);
    return 0;
}

SYSCALL(msgctl, int id, int command, struct msqid_ds *buffer)
{
    command = COMMAND_OF(command);
    if (command == IPC_INFO || command == MSG_INFO || command == MSG_STAT)
        return LACKS("listing System V's resources", EINVAL);
    LOCKED;
    struct queue *queue = RESOURCE(struct queue, &queues, id, command == IPC_STAT ? R_OK : 0);
    queue->status.msg_perm = queue->resource.rights;
    queue->status.msg_ctime = queue->resource.changed;
    switch (command) {
    case IPC_STAT:
        return PUT(buffer, queue->status);
    case IPC_SET:
        return change_queue(queue, buffer);
    case IPC_RMID:
        return remove_queue(queue);
    default:
        return -EINVAL;
    }
}
