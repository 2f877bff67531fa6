/* Opening, duplicating and closing. */
#include <sys/ioctl.h>
#include <twz/print.h>

#include "../entry/task.h"
#include "pfs.h"

#define SPINS 64

TABLE struct descriptor descriptors[DESCRIPTOR_LIMIT];
static unsigned descriptors_used;
/* A bit for each in use, so that threads which open and close pass only one cache line around */
static _Alignas(64) uint64_t taken[DESCRIPTOR_LIMIT / 64];
static bool excluding;

void descriptors_exclude(void)
{
    if (!threaded)
        return;
    __atomic_store_n(&excluding, true, __ATOMIC_SEQ_CST);
    for (const struct task *task = this_process->tasks; task != NULL; task = task->next) {
        for (unsigned tries = 1; __atomic_load_n(&task->in_descriptors, __ATOMIC_ACQUIRE);
             tries++) {
            if (tries % SPINS == 0)
                twz_syscall(TWZ_SYS_THREAD_YIELD, 0, 0, 0);
            __builtin_ia32_pause();
        }
    }
}

void descriptors_admit(void)
{
    if (excluding)
        __atomic_store_n(&excluding, false, __ATOMIC_RELEASE);
}

static void leave_descriptors(void)
{
    __atomic_store_n(&this_thread()->task->in_descriptors, false, __ATOMIC_RELEASE);
}

/* False while another thread of the process has the lock */
static bool enter_descriptors(void)
{
    if (!threaded)
        return true;
    __atomic_store_n(&this_thread()->task->in_descriptors, true, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&excluding, __ATOMIC_ACQUIRE))
        return true;
    leave_descriptors();
    return false;
}

struct file *file_new(const struct file_type *type, struct inode *inode, int flags)
{
    struct file *file = shared_new(sizeof *file);
    if (file != NULL) {
        file->type = type;
        file->inode = inode_hold(inode);
        file->flags = flags & KEPT_FLAGS;
        file->uses = 1;
    }
    return file;
}

struct file *file_new_nameless(const struct file_type *type, uint32_t mode, int flags)
{
    struct inode *inode = inode_new(NULL, mode | 0600);
    struct file *file = inode == NULL ? NULL : file_new(type, inode, flags);
    inode_release(inode);
    return file;
}

void file_release(struct file *file)
{
    if (file == NULL || --file->uses != 0)
        return;
    if (file->watched)
        epoll_forget(file);
    if (file->inode->locks != NULL)
        drop_locks(file, file);
    if (file->type != NULL && file->type->close != NULL)
        file->type->close(file);
    if (file->handle != 0)
        pfs_call(file->handle | PFS_CLOSE, 0, 0, 0);
    else
        inode_release(file->inode);
    shared_free(file, sizeof *file);
}

/* The lowest free one from `number` on */
static long claim(unsigned number)
{
    while (number < DESCRIPTOR_LIMIT) {
        uint64_t *word = &taken[number / 64], seen = __atomic_load_n(word, __ATOMIC_RELAXED);
        uint64_t vacant = ~seen >> number % 64 << number % 64, wanted = seen | (vacant & -vacant);
        if (vacant == 0) {
            number = (number | 63) + 1;
            continue;
        }
        if (!threaded)
            *word = wanted;
        if (!threaded || __sync_bool_compare_and_swap(word, seen, wanted))
            return (number & -64U) + __builtin_ctzl(vacant);
    }
    return -EMFILE;
}

static void put_at(unsigned number, struct file *file, bool close_on_exec)
{
    descriptors[number].window = NULL;
    descriptors[number].close_on_exec = close_on_exec;
    __atomic_store_n(&descriptors[number].file, file, __ATOMIC_RELEASE);
    __atomic_store_n(&descriptors[number].handle, file->handle, __ATOMIC_RELEASE);
    for (unsigned used; (used = __atomic_load_n(&descriptors_used, __ATOMIC_RELAXED)) <= number;)
        __sync_bool_compare_and_swap(&descriptors_used, used, number + 1);
}

static void vacate(unsigned number)
{
    descriptors[number].file = NULL;
    descriptors[number].handle = 0;
    if (threaded)
        __atomic_fetch_and(&taken[number / 64], ~(1UL << number % 64), __ATOMIC_RELEASE);
    else
        taken[number / 64] &= ~(1UL << number % 64);
}

static long install_from(unsigned lowest, struct file *file, bool close_on_exec)
{
    if (file == NULL)
        return -ENOMEM;
    long number = claim(lowest);
    if (number < 0)
        file_release(file);
    else
        put_at(number, file, close_on_exec);
    return number;
}

long install(struct file *file, int flags)
{
    return install_from(0, file, flags & O_CLOEXEC);
}

static bool is_open(const struct inode *inode)
{
    for (unsigned n = 0; n < descriptors_used; n++) {
        if (descriptors[n].file != NULL && descriptors[n].file->inode == inode)
            return true;
    }
    return false;
}

static long close_descriptor(unsigned number)
{
    struct file *file = FILE_AT(number);
    struct descriptor *descriptor = &descriptors[number];
    vacate(number);
    while (threaded && __atomic_fetch_add(&descriptor->busy, 0, __ATOMIC_SEQ_CST) != 0)
        twz_syscall(TWZ_SYS_THREAD_YIELD, 0, 0, 0);
    if (descriptor->window == NULL && file->inode->persistent && is_writable(file))
        descriptor->window = window_open(file->inode->object); /* as its creation did */
    if (descriptor->window != NULL && !is_open(file->inode))
        window_close(descriptor->window);
    if (file->inode->locks != NULL)
        drop_locks(file, this_process);
    file_release(file);
    return 0;
}

long install_pair(struct file *first, struct file *second, int flags, int *out)
{
    const int pair[2] = {(int)install(first, flags), (int)install(second, flags)};
    long result = pair[0] < 0 ? pair[0] : pair[1] < 0 ? pair[1] : copy(out, pair, sizeof pair);
    if (result < 0) {
        close_descriptor(pair[0]);
        close_descriptor(pair[1]);
    }
    return result;
}

void files_fork(void)
{
    inode_hold(working_directory);
    if (working_file != NULL)
        working_file->uses++;
    for (unsigned n = 0; n < descriptors_used; n++) {
        if (descriptors[n].file != NULL)
            descriptors[n].file->uses++;
    }
}

/* They may have mapped a window after the view was copied. */
void files_forget_other_threads(void)
{
    descriptors_admit();
    for (unsigned n = 0; n < descriptors_used; n++) {
        descriptors[n].busy = 0;
        descriptors[n].window = NULL;
    }
}

void files_exec(void)
{
    for (unsigned n = 0; n < descriptors_used; n++) {
        if (descriptors[n].close_on_exec)
            close_descriptor(n);
    }
}

void files_exit(void)
{
    for (unsigned n = 0; n < descriptors_used; n++) {
        descriptors[n].window = NULL; /* the whole view is about to go */
        close_descriptor(n);
    }
    inode_release(working_directory);
    file_release(working_file);
}

static long refuse_directory(struct file *file, struct transfer *transfer)
{
    (void)file, (void)transfer;
    return -EISDIR;
}

static long open_by_kind(struct file *file, int flags)
{
    static const struct file_type only_a_name = {.read = refuse_directory};
    struct inode *inode = file->inode;
    if (flags & O_PATH) {
        file->type = &only_a_name;
        file->flags = O_PATH;
        return 0;
    }
    switch (inode->mode & S_IFMT) {
    case S_IFREG:
        return flags & O_TRUNC && inode->size != 0 ? contents_resize(inode, 0) : 0;
    case S_IFDIR:
        file->type = &only_a_name;
        return is_writable(file) || flags & O_CREAT ? -EISDIR : 0;
    case S_IFIFO:
        return fifo_open(file);
    case S_IFCHR:
        return device_open(file);
    default:
        return S_ISLNK(inode->mode) ? -ELOOP : -ENXIO;
    }
}

static bool is_exclusive(int flags)
{
    return flags & O_CREAT && flags & O_EXCL;
}

static long open_own(int directory, const char *path, int flags, uint32_t mode, int following)
{
    struct place place;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return LACKS("O_TMPFILE", EOPNOTSUPP);
    LOCKED;
    TRY(resolve(directory, path, following, &place));
    if (place.inode == NULL && flags & O_CREAT && place.needs_directory)
        return -EISDIR;
    if (is_exclusive(flags) || (place.inode == NULL && flags & O_CREAT))
        TRY(create_at(&place, S_IFREG | (mode & 07777), NULL));
    if (place.inode == NULL)
        return -ENOENT;
    if (flags & O_DIRECTORY && !S_ISDIR(place.inode->mode))
        return -ENOTDIR;
    struct file *file = file_new(NULL, place.inode, flags);
    long result = file == NULL ? -ENOMEM : open_by_kind(file, flags);
    if (result < 0) {
        file_release(file);
        return result;
    }
    return install(file, flags);
}

static long install_handle(pfs_handle handle, int flags)
{
    struct file *file = pfs_file_new(handle, flags);
    if (file == NULL)
        return -ENOMEM;
    long number = -EMFILE;
    if (enter_descriptors()) {
        number = claim(0);
        if (number >= 0)
            put_at(number, file, flags & O_CLOEXEC);
        leave_descriptors();
    }
    if (number >= 0)
        return number;
    LOCKED;
    return install(file, flags);
}

SYSCALL(openat, int directory, const char *path, int flags, uint32_t mode)
{
    int following = flags & O_NOFOLLOW || is_exclusive(flags) ? AT_SYMLINK_NOFOLLOW : 0;
    long result = ROUTE(open_own(directory, path, flags, mode, following), PFS_OPEN, flags,
                        mode & ~creation_mask, {WAY(directory, path, following)});
    return is_handle(result) ? install_handle(result, flags) : result;
}

SYSCALL(open, const char *path, int flags, uint32_t mode)
{
    return sys_openat(AT_FDCWD, path, flags, mode);
}

SYSCALL(creat, const char *path, uint32_t mode)
{
    return sys_openat(AT_FDCWD, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

/* False if more is to be done, which needs the lock */
static bool close_handle(unsigned number)
{
    if (has_locked || !enter_descriptors())
        return false;
    struct descriptor *descriptor = &descriptors[number];
    pfs_handle handle = handle_at(number);
    struct file *file = __atomic_load_n(&descriptor->file, __ATOMIC_ACQUIRE);
    bool alone = handle != 0 && file != NULL && file->uses == 1 &&
                 __sync_bool_compare_and_swap(&descriptor->handle, handle, 0);
    if (alone)
        vacate(number);
    leave_descriptors();
    if (alone)
        pfs_file_end(file);
    return alone;
}

SYSCALL(close, int descriptor)
{
    if (handle_at(descriptor) != 0 && close_handle(descriptor))
        return 0;
    LOCKED;
    return close_descriptor(descriptor);
}

static long duplicate(struct file *file, unsigned lowest, bool close_on_exec)
{
    if (lowest >= DESCRIPTOR_LIMIT)
        return -EINVAL;
    file->uses++;
    return install_from(lowest, file, close_on_exec);
}

SYSCALL(dup, int descriptor)
{
    LOCKED;
    return duplicate(FILE_AT(descriptor), 0, false);
}

SYSCALL(dup3, unsigned descriptor, unsigned number, int flags)
{
    LOCKED;
    struct file *file = FILE_AT(descriptor);
    if (number >= DESCRIPTOR_LIMIT)
        return -EBADF;
    if (number == descriptor)
        return -EINVAL;
    close_descriptor(number);
    return duplicate(file, number, flags & O_CLOEXEC);
}

SYSCALL(dup2, unsigned descriptor, unsigned number)
{
    if (number == descriptor)
        return file_at(descriptor) == NULL ? -EBADF : (long)number;
    return sys_dup3(descriptor, number, 0);
}

SYSCALL(fcntl, int descriptor, int command, uintptr_t argument)
{
    LOCKED;
    struct file *file = FILE_AT(descriptor);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return duplicate(file, argument, command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return descriptors[descriptor].close_on_exec;
    case F_SETFD:
        descriptors[descriptor].close_on_exec = argument & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return file->flags;
    case F_SETFL:
        file->flags = (file->flags & ~CHANGEABLE_FLAGS) | ((int)argument & CHANGEABLE_FLAGS);
        return file->handle == 0
                   ? 0
                   : pfs_call(file->handle | PFS_SET_APPEND, argument & O_APPEND, 0, 0);
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
        return lock_records(file, command, (struct flock *)argument);
    default:
        return LACKS("fcntl other than for flags, duplicates and record locks", EINVAL);
    }
}

/* Nothing is a terminal. */
SYSCALL(ioctl, int descriptor, unsigned request, int *argument)
{
    LOCKED;
    struct file *file = FILE_AT(descriptor);
    int value;
    uint64_t size;
    switch (request) {
    case FIOCLEX:
    case FIONCLEX:
        descriptors[descriptor].close_on_exec = request == FIOCLEX;
        return 0;
    case FIONBIO:
        GET(value, argument);
        file->flags = value ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
        return 0;
    case FIONREAD:
        size = TRY(file_size(file));
        value = (int)(file->in != NULL ? file->in->tail - file->in->head
                                       : size - least(file->offset, size));
        return PUT(argument, value);
    case PFS_IOCTL_RECOVER:
        return file->handle == 0 ? -ENOTTY : pfs_call(PFS_RECOVER, (uintptr_t)argument, 0, 0);
    default:
        return -ENOTTY;
    }
}

long descriptor_named(struct name name)
{
    unsigned number = 0;
    for (size_t n = 0; n < name.length; n++) {
        if (name.text[n] < '0' || name.text[n] > '9' || number >= DESCRIPTOR_LIMIT)
            return -ENOENT;
        number = number * 10 + name.text[n] - '0';
    }
    return file_at(number) == NULL ? -ENOENT : (long)number;
}

/* /proc/self/fd, where a descriptor's number names its file */
static long find_descriptor(struct inode *directory, struct name name, struct inode **found)
{
    (void)directory;
    *found = file_at(TRY(descriptor_named(name)))->inode;
    return 0;
}

static long next_descriptor(struct inode *directory, uint64_t *cursor, struct listing *found)
{
    (void)directory;
    for (; *cursor < descriptors_used; ++*cursor) {
        if (file_at(*cursor) != NULL) {
            *found = (struct listing){.number = file_at(*cursor)->inode->number};
            twz_format(found->text, sizeof found->text, "%lu", (*cursor)++);
            return 1;
        }
    }
    return 0;
}

const struct file_system descriptor_files = {
    .number = 3,
    .find = find_descriptor,
    .next = next_descriptor,
};
