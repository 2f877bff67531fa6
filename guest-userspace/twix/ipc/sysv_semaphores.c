/* System V's semaphores, with Linux's default limits. */
#include <sys/sem.h>

#include "sysv.h"

#define SET_LIMIT 32000
#define OPERATION_LIMIT 500
#define VALUE_LIMIT 32767

struct semaphore {
    int value, last_user;
    int waiting[2]; /* for it to grow, and to be zero */
};

/* What a process's exit will add to each semaphore */
struct undo {
    struct undo *next;
    const struct process *process;
    short amounts[];
};

struct set {
    struct resource resource;
    struct undo *undos;
    time_t used;
    int count;
    struct semaphore semaphores[];
};

static SHARED struct resources sets;

static size_t set_size(int count)
{
    return sizeof(struct set) + count * sizeof(struct semaphore);
}

static size_t undo_size(const struct set *set)
{
    return sizeof(struct undo) + set->count * sizeof(short);
}

static struct undo **own_undo(struct set *set)
{
    struct undo **link = &set->undos;
    while (*link != NULL && (*link)->process != this_process)
        link = &(*link)->next;
    return link;
}

void semaphores_undo(void)
{
    for (struct resource *each = sets.first; each != NULL; each = each->next) {
        struct set *set = (struct set *)each;
        struct undo **link = own_undo(set), *undo = *link;
        if (undo == NULL)
            continue;
        for (int n = 0; n < set->count; n++) {
            const int value = set->semaphores[n].value + undo->amounts[n];
            set->semaphores[n].value = value < 0 ? 0 : (int)least(value, VALUE_LIMIT);
        }
        *link = undo->next;
        shared_free(undo, undo_size(set));
        announce(&sets.changes);
    }
}

SYSCALL(semget, key_t key, int count, int flags)
{
    struct resource *found;
    if (count < 0 || count > SET_LIMIT)
        return -EINVAL;
    LOCKED;
    TRY(resource_by_key(&sets, key, flags, &found));
    if (found != NULL)
        return count > ((struct set *)found)->count ? -EINVAL : found->id;
    struct set *set = count == 0 ? NULL : shared_new(set_size(count));
    if (set == NULL)
        return count == 0 ? -EINVAL : -ENOMEM;
    set->count = count;
    return resource_add(&sets, &set->resource, key, flags);
}

/* Does all of them or none. Gives the count, or the place of the first that must wait. */
static long try_all(struct set *set, const struct sembuf *list, size_t count)
{
    size_t done = 0;
    int value = 0;
    for (; done < count; done++) {
        struct semaphore *semaphore = &set->semaphores[list[done].sem_num];
        value = semaphore->value + list[done].sem_op;
        if (value < 0 || value > VALUE_LIMIT || (list[done].sem_op == 0 && value != 0))
            break;
        semaphore->value = value;
    }
    for (size_t n = 0; done < count && n < done; n++)
        set->semaphores[list[n].sem_num].value -= list[n].sem_op;
    return value > VALUE_LIMIT ? -ERANGE : (long)done;
}

static long prepare_undo(struct set *set)
{
    struct undo **link = own_undo(set);
    if (*link == NULL)
        *link = shared_new(undo_size(set));
    if (*link == NULL)
        return -ENOMEM;
    (*link)->process = this_process;
    return 0;
}

SYSCALL(semtimedop, int id, const struct sembuf *given, size_t count,
        const struct timespec *timeout)
{
    struct sembuf list[OPERATION_LIMIT];
    uint64_t deadline;
    bool changes = false;
    if (count == 0 || count > OPERATION_LIMIT)
        return count == 0 ? -EINVAL : -E2BIG;
    TRY(copy(list, given, count * sizeof *list));
    TRY(deadline_after(timeout, &deadline));
    for (size_t n = 0; n < count; n++)
        changes |= list[n].sem_op != 0;
    LOCKED;
    struct set *set = RESOURCE(struct set, &sets, id, changes ? W_OK : R_OK);
    for (size_t n = 0; n < count; n++) {
        TRY(list[n].sem_num >= set->count ? -EFBIG : 0);
        TRY(list[n].sem_flg & SEM_UNDO ? prepare_undo(set) : 0);
    }
    for (size_t stuck; (stuck = TRY(try_all(set, list, count))) < count;) {
        int *waiting = &set->semaphores[list[stuck].sem_num].waiting[list[stuck].sem_op == 0];
        TRY(list[stuck].sem_flg & IPC_NOWAIT ? -EAGAIN : 0);
        ++*waiting;
        const long result = resource_await(&sets, id, deadline);
        if (result != -EIDRM)
            --*waiting;
        TRY(result);
    }
    for (size_t n = 0; n < count; n++) {
        set->semaphores[list[n].sem_num].last_user = this_process->pid;
        if (list[n].sem_flg & SEM_UNDO) {
            short *amount = &(*own_undo(set))->amounts[list[n].sem_num];
            *amount = (short)(*amount - list[n].sem_op);
        }
    }
    set->used = seconds_now();
    announce(&sets.changes);
    return 0;
}

SYSCALL(semop, int id, const struct sembuf *given, size_t count)
{
    return sys_semtimedop(id, given, count, NULL);
}

static void set_value(struct set *set, int number, int value)
{
    set->semaphores[number].value = value;
    set->semaphores[number].last_user = this_process->pid;
    for (struct undo *undo = set->undos; undo != NULL; undo = undo->next)
        undo->amounts[number] = 0;
    set->resource.changed = seconds_now();
    announce(&sets.changes);
}

static long set_all(struct set *set, const unsigned short *values)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int n = 0; n < set->count; n++) {
            unsigned short value;
            GET(value, &values[n]);
            TRY(value > VALUE_LIMIT ? -ERANGE : 0);
            if (pass == 1)
                set_value(set, n, value);
        }
    }
    return 0;
}

static long get_all(const struct set *set, unsigned short *values)
{
    for (int n = 0; n < set->count; n++) {
        const unsigned short value = set->semaphores[n].value;
        PUT(&values[n], value);
    }
    return 0;
}

static long remove_set(struct set *set)
{
    TRY(resource_owned(&set->resource));
    for (struct undo *undo = set->undos, *next; undo != NULL; undo = next) {
        next = undo->next;
        shared_free(undo, undo_size(set));
    }
    resource_remove(&sets, &set->resource);
    shared_free(set, set_size(set->count));
    return 0;
}

static long control_one(struct set *set, int number, int command, int value)
{
    if (number < 0 || number >= set->count)
        return -EINVAL;
    const struct semaphore *semaphore = &set->semaphores[number];
    switch (command) {
    case GETVAL:
        return semaphore->value;
    case GETPID:
        return semaphore->last_user;
    case GETNCNT:
    case GETZCNT:
        return semaphore->waiting[command == GETZCNT];
    case SETVAL:
        TRY(value < 0 || value > VALUE_LIMIT ? -ERANGE : 0);
        set_value(set, number, value);
        return 0;
    default:
        return -EINVAL;
    }
}

SYSCALL(semctl, int id, int number, int command, void *argument)
{
    command = COMMAND_OF(command);
    if (command == IPC_INFO || command == SEM_INFO || command == SEM_STAT)
        return LACKS("listing System V's resources", EINVAL);
    const unsigned needed = command == SETVAL || command == SETALL      ? W_OK
                            : command == IPC_SET || command == IPC_RMID ? 0
                                                                        : R_OK;
    LOCKED;
    struct set *set = RESOURCE(struct set, &sets, id, needed);
    const struct semid_ds status = {.sem_perm = set->resource.rights,
                                    .sem_otime = set->used,
                                    .sem_ctime = set->resource.changed,
                                    .sem_nsems = set->count};
    switch (command) {
    case IPC_STAT:
        return PUT(argument, status);
    case IPC_SET:
        return resource_set(&set->resource, argument);
    case IPC_RMID:
        return remove_set(set);
    case GETALL:
        return get_all(set, argument);
    case SETALL:
        return set_all(set, argument);
    default:
        return control_one(set, number, command, (int)(uintptr_t)argument);
    }
}
