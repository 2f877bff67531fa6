/* A signalfd's mask is its file's offset. It gives the signals of the thread that reads it. */
#include <sys/signalfd.h>

#include "../fs/file.h"

static struct signalfd_siginfo record_of(const siginfo_t *info)
{
    struct signalfd_siginfo record = {info->si_signo, info->si_errno, info->si_code};
    if (info->si_code == SI_TIMER) {
        record.ssi_tid = info->si_timerid;
        record.ssi_overrun = info->si_overrun;
    } else {
        record.ssi_pid = info->si_pid;
        record.ssi_uid = info->si_uid;
    }
    if (info->si_code < 0) {
        record.ssi_int = info->si_int;
        record.ssi_ptr = (uintptr_t)info->si_ptr;
    } else if (info->si_signo == SIGCHLD) {
        record.ssi_status = info->si_status;
        record.ssi_utime = info->si_utime;
    }
    return record;
}

static long read_signals(struct file *file, struct transfer *transfer)
{
    siginfo_t info;
    if (transfer->left < sizeof(struct signalfd_siginfo))
        return -EINVAL;
    while (transfer->left >= sizeof(struct signalfd_siginfo)) {
        if (take_signal(file->offset, &info) != 0) {
            const struct signalfd_siginfo record = record_of(&info);
            TRY(scatter(transfer, &record, sizeof record));
        } else if (transfer->done != 0) {
            break;
        } else {
            TRY(source_await(file, transfer->flags, TWZ_FOREVER));
        }
    }
    return 0;
}

static unsigned poll_signals(const struct file *file)
{
    const uint64_t pending = this_thread()->task->pending.set | this_process->pending.set;
    return pending & file->offset ? POLLIN : 0;
}

SYSCALL(signalfd4, int descriptor, const uint64_t *given, size_t size, int flags)
{
    static const struct file_type type = {.read = read_signals, .poll = poll_signals};
    uint64_t mask;
    if (size != sizeof mask || flags & ~(SFD_CLOEXEC | SFD_NONBLOCK))
        return -EINVAL;
    GET(mask, given);
    LOCKED;
    struct file *file = descriptor != -1
                            ? OPEN_FILE_AT(descriptor)
                            : file_new_nameless(&type, 0, O_RDWR | flags, "anon_inode:[signalfd]");
    if (file == NULL || file->type != &type)
        return file == NULL ? -ENOMEM : -EINVAL;
    file->offset = mask & ~UNBLOCKABLE;
    file->source = &signal_source;
    source_changed(&signal_source, POLLIN);
    return descriptor != -1 ? descriptor : install(file, flags);
}

SYSCALL(signalfd, int descriptor, const uint64_t *given, size_t size)
{
    return sys_signalfd4(descriptor, given, size, 0);
}
