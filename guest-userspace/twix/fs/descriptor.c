/* The table of descriptors: adding, duplicating and closing. */
#include <linux/close_range.h>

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
        inode->writers += is_writable(file);
    }
    return file;
}

struct file *file_new_nameless(const struct file_type *type, uint32_t mode, int flags,
                               const char *label)
{
    struct inode *inode = inode_new(NULL, S_ISSOCK(mode) ? mode | 0777 : mode | 0600);
    if (inode != NULL && label != NULL)
        inode->label = shared_text(label);
    struct file *file = inode == NULL ? NULL : file_new(type, inode, flags);
    inode_release(inode);
    return file;
}

void file_release(struct file *file)
{
    if (file == NULL || --file->uses != 0)
        return;
    if (file->watchers != NULL)
        epoll_forget(file);
    if (file->inode->locks != NULL)
        drop_locks(file, file);
    if (file->type != NULL && file->type->close != NULL)
        file->type->close(file);
    if (file->handle != 0) {
        pfs_call(file->handle | PFS_CLOSE, 0, 0, 0);
    } else {
        file->inode->writers -= is_writable(file);
        inode_release(file->inode);
    }
    shared_free(file, sizeof *file);
}

/* The lowest free one from `number` on */
static long claim(unsigned number)
{
    const uint64_t limit = soft_limit(RLIMIT_NOFILE);
    while (number < limit) {
        uint64_t *word = &taken[number / 64], seen = __atomic_load_n(word, __ATOMIC_RELAXED);
        uint64_t vacant = ~seen >> number % 64 << number % 64, wanted = seen | (vacant & -vacant);
        if (vacant == 0) {
            number = (number | 63) + 1;
            continue;
        }
        const unsigned found = (number & -64U) + __builtin_ctzl(vacant);
        if (found >= limit)
            break;
        if (!threaded)
            *word = wanted;
        if (!threaded || __sync_bool_compare_and_swap(word, seen, wanted))
            return found;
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

long close_descriptor(unsigned number)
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
    if (file->inode->locks != NULL && !(file->flags & O_PATH))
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

long install_handle(pfs_handle handle, int flags)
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

SYSCALL(close_range, unsigned first, unsigned last, unsigned flags)
{
    if (flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) || first > last)
        return -EINVAL;
    LOCKED;
    if (flags & CLOSE_RANGE_UNSHARE && this_process->tasks->next != NULL)
        return LACKS("a thread with descriptors of its own", EINVAL);
    for (long each = first; (each = next_descriptor(each)) >= 0 && each <= last; each++) {
        if (flags & CLOSE_RANGE_CLOEXEC)
            descriptors[each].close_on_exec = true;
        else
            close_descriptor(each);
    }
    return 0;
}

long next_descriptor(unsigned from)
{
    while (from < descriptors_used && descriptors[from].file == NULL)
        from++;
    return from < descriptors_used ? (long)from : -ENOENT;
}

long duplicate(struct file *file, unsigned lowest, bool close_on_exec)
{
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
    if (number == descriptor || flags & ~O_CLOEXEC)
        return -EINVAL;
    LOCKED;
    struct file *file = FILE_AT(descriptor);
    if (number >= soft_limit(RLIMIT_NOFILE))
        return -EBADF;
    close_descriptor(number);
    return duplicate(file, number, flags & O_CLOEXEC);
}

SYSCALL(dup2, unsigned descriptor, unsigned number)
{
    if (number == descriptor)
        return file_at(descriptor) == NULL ? -EBADF : (long)number;
    return sys_dup3(descriptor, number, 0);
}
