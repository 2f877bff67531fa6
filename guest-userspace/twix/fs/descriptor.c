/* The table of descriptors: adding, duplicating and closing. */
#include <linux/close_range.h>

#include "pfs.h"

TABLE struct descriptor descriptors[DESCRIPTOR_LIMIT];
static unsigned descriptors_used;
/* A bit for each in use, so that threads which open and close pass only one cache line around */
static _Alignas(64) uint64_t taken[DESCRIPTOR_LIMIT / 64];

struct file *file_new(const struct file_type *type, struct inode *inode, int flags)
{
    struct file *file = this_thread()->spare_file;
    this_thread()->spare_file = NULL;
    if (file == NULL)
        file = shared_new(sizeof *file);
    if (file != NULL) {
        *file = (struct file){type, inode_hold(inode), .flags = flags & KEPT_FLAGS, .uses = 1};
        if (is_writable(file))
            count_add(&inode->writers, 1);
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

/* Whether a sharer may end it: a volatile regular file that keeps a name and is in nobody's lists
 */
static bool ends_simply(const struct file *file)
{
    const struct inode *inode = file->inode;
    return file->type == NULL && file->watchers == NULL && inode->locks == NULL &&
           inode->system == &dram_files && inode->links != 0 && this_thread()->spare_file == NULL;
}

void file_release(struct file *file)
{
    if (file == NULL || count_add(&file->uses, -1) != 0)
        return;
    if (is_sharing() && !ends_simply(file)) {
        /* Meanwhile it can still be reached, as through an epoll. */
        file->uses = 1;
        lock_whole();
        if (--file->uses != 0)
            return;
    }
    if (file->watchers != NULL)
        epoll_forget(file);
    if (file->inode->locks != NULL)
        drop_locks(file, file);
    if (file->type != NULL && file->type->close != NULL)
        file->type->close(file);
    if (file->handle != 0) {
        pfs_call(file->handle | PFS_CLOSE, 0, 0, 0);
    } else {
        if (is_writable(file))
            count_add(&file->inode->writers, -1);
        inode_release(file->inode);
    }
    if (this_thread()->spare_file == NULL)
        this_thread()->spare_file = file;
    else
        shared_free(file, sizeof *file);
}

/* A comparison of the whole word would fail whenever any other thread opened or closed. */
static bool take_bit(uint64_t *word, uint64_t bit)
{
    bool was_set = false;
    if (threaded)
        __asm__ volatile("lock btsq %2, %0" : "+m"(*word), "=@ccc"(was_set) : "r"(bit) : "memory");
    else
        *word |= 1UL << bit;
    return !was_set;
}

/* The lowest free one from `number` on */
static long claim(unsigned number)
{
    const uint64_t limit = soft_limit(RLIMIT_NOFILE);
    for (; number < limit; number = (number | 63) + 1) {
        uint64_t *word = &taken[number / 64];
        uint64_t vacant = ~__atomic_load_n(word, __ATOMIC_RELAXED) >> number % 64 << number % 64;
        for (; vacant != 0; vacant &= vacant - 1) {
            const unsigned bit = __builtin_ctzl(vacant), found = (number & -64U) + bit;
            if (found >= limit)
                return -EMFILE;
            if (take_bit(word, bit))
                return found;
        }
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
    if (threaded)
        spin_until_zero(&descriptor->busy);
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

/* A process with one thread changes its descriptors below /pfs with no lock at all. */
long install_handle(pfs_handle handle, int flags)
{
    struct file *file = pfs_file_new(handle, flags);
    if (file == NULL)
        return -ENOMEM;
    const long number = threaded ? -1 : claim(0);
    if (number >= 0) {
        put_at(number, file, flags & O_CLOEXEC);
        return number;
    }
    SHARING;
    return install(file, flags);
}

struct file *file_pin(unsigned number)
{
    if (number >= DESCRIPTOR_LIMIT)
        return NULL;
    if (threaded)
        __atomic_fetch_add(&descriptors[number].busy, 1, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&descriptors[number].file, __ATOMIC_ACQUIRE);
}

void file_unpin(unsigned number)
{
    if (threaded && number < DESCRIPTOR_LIMIT)
        __atomic_fetch_sub(&descriptors[number].busy, 1, __ATOMIC_RELEASE);
}

/* Frees the descriptor and gives its file, or NULL if more is to be done than a sharer may. */
static struct file *detach(unsigned number)
{
    struct file *file = file_pin(number);
    const bool is_simple =
        file != NULL && (file->handle != 0 ? !has_locked && file->uses == 1 : ends_simply(file));
    struct descriptor *descriptor = &descriptors[is_simple ? number : 0];
    const bool is_ours = is_simple && __sync_bool_compare_and_swap(&descriptor->file, file, NULL);
    file_unpin(number);
    if (!is_ours)
        return NULL;
    descriptor->handle = 0;
    spin_until_zero(&descriptor->busy);
    if (descriptor->window != NULL && is_transient(descriptor->window)) {
        __atomic_store_n(&descriptor->file, file, __ATOMIC_RELEASE);
        return NULL;
    }
    vacate(number);
    return file;
}

SYSCALL(close, int descriptor)
{
    const bool needs_lock = threaded || handle_at(descriptor) == 0;
    if (needs_lock)
        lock_shared();
    struct file *file = is_sharing() || handle_at(descriptor) != 0 ? detach(descriptor) : NULL;
    if (file != NULL && file->handle != 0) {
        if (needs_lock)
            unlock();
        pfs_file_end(file);
        return 0;
    }
    long result = 0;
    if (file != NULL) {
        file_release(file);
    } else {
        (needs_lock ? lock_whole : lock)();
        result = close_descriptor(descriptor);
    }
    unlock();
    return result;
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
