/* The console, null, zero, full and random devices, and the host's client.
 *
 * The console's input is a file that the host appends to. For a shell it has records of a 16-bit
 * length and that many bytes, which come when they are typed. An empty record is a terminal's
 * Ctrl-D, which ends one read. For any other program it has a word that says whether more may come,
 * and then the bytes. The engine waits for those, so they take no simulated time. */
#include <sys/sysmacros.h>
#include <twz/abi/twix.h>
#include <twz/m5ops.h>

#include "file.h"

#define CHUNK 1024

static SHARED struct channel input;
static SHARED struct file feeder; /* its offset is the place in the host's file */

/* One record at a time, so that no reader takes a line that was typed for the next. */
bool console_fetch(void)
{
    struct {
        uint16_t size;
        char data[RECORD_LIMIT];
    } record;
    record.size = 0;
    if (input.writers == 0 || input.ended || input.head != input.tail)
        return input.writers != 0;
    uint64_t got = twz_m5_read(&record, sizeof record, feeder.offset);
    size_t size = record.size == LAST_RECORD ? 0 : record.size;
    struct transfer transfer = one_buffer(record.data, size);
    if (got >= sizeof record.size + size && channel_write(&feeder, &transfer) == 0) {
        feeder.offset += sizeof record.size + size;
        input.ended = size == 0;
        input.writers = record.size != LAST_RECORD;
        source_changed(&input.source, POLLIN);
    }
    return input.writers != 0;
}

static long read_console(struct file *file, struct transfer *transfer)
{
    TRY(channel_read(file, transfer));
    if (transfer->done == 0 && transfer->left != 0)
        input.ended = false;
    console_fetch();
    return 0;
}

static long read_piped(struct file *file, struct transfer *transfer)
{
    (void)file;
    char chunk[CHUNK];
    while (transfer->left != 0) {
        size_t size = least(transfer->left, sizeof chunk);
        uint64_t more = 0;
        size = twz_m5_read(chunk, size, sizeof more + feeder.offset);
        TRY(scatter(transfer, chunk, size));
        feeder.offset += size;
        if (size != 0)
            continue;
        twz_m5_read(&more, sizeof more, 0);
        if (more == 0)
            break;
        twz_m5_mark(TWZ_M5_BEGIN, TWZ_WORK_INPUT);
    }
    return 0;
}

static long write_console(struct file *file, struct transfer *transfer)
{
    (void)file;
    char chunk[CHUNK];
    while (transfer->left != 0) {
        size_t size = least(transfer->left, sizeof chunk);
        TRY(gather(transfer, chunk, size));
        twz_syscall(TWZ_SYS_CONSOLE_WRITE, (uintptr_t)chunk, size, 0);
    }
    return 0;
}

static unsigned poll_console(const struct file *file)
{
    return (channel_poll(file) & ~POLLERR) | (input.ended ? POLLIN : 0) | POLLOUT | POLLWRNORM;
}

static long read_nothing(struct file *file, struct transfer *transfer)
{
    (void)file, (void)transfer;
    return 0;
}

static long write_away(struct file *file, struct transfer *transfer)
{
    (void)file;
    transfer->done = transfer->left;
    return 0;
}

static long refuse_write(struct file *file, struct transfer *transfer)
{
    (void)file, (void)transfer;
    return -ENOSPC;
}

static long read_zeros(struct file *file, struct transfer *transfer)
{
    static const char zeros[CHUNK];
    (void)file;
    while (transfer->left != 0)
        TRY(scatter(transfer, zeros, least(transfer->left, sizeof zeros)));
    return 0;
}

static long read_random(struct file *file, struct transfer *transfer)
{
    (void)file;
    while (transfer->left != 0) {
        uint64_t word = random_word();
        TRY(scatter(transfer, &word, least(transfer->left, sizeof word)));
    }
    return 0;
}

/* A read takes one message, and a write gives one. */
static long read_client(struct file *file, struct transfer *transfer)
{
    (void)file;
    char message[TWZ_MESSAGE_LIMIT];
    struct thread *self = this_thread();
    long size = -EINTR;
    unlock();
    while (size == -EINTR) {
        self->attention = 0;
        __asm__ volatile("" : : : "memory");
        size = is_interrupted(self->task) ? -RESTART
                                          : twz_syscall(TWZ_SYS_CLIENT_RECEIVE, (uintptr_t)message,
                                                        least(transfer->left, sizeof message),
                                                        (uintptr_t)&self->attention);
    }
    self->attention = 1;
    lock();
    return size < 0 ? size : scatter(transfer, message, size);
}

static long write_client(struct file *file, struct transfer *transfer)
{
    (void)file;
    char message[TWZ_MESSAGE_LIMIT];
    size_t size = least(transfer->left, sizeof message);
    struct transfer attempt = *transfer;
    TRY(gather(&attempt, message, size));
    TRY(size == 0 ? 0 : twz_client_send(message, size));
    *transfer = attempt;
    return 0;
}

/* By Linux's device numbers */
long device_open(struct file *file)
{
    static const struct file_type null = {read_nothing, write_away, .seeking = STAYS_AT_START};
    static const struct file_type zero = {read_zeros, write_away, .seeking = STAYS_AT_START};
    static const struct file_type full = {read_zeros, refuse_write, .seeking = STAYS_AT_START};
    static const struct file_type random = {read_random, write_away, .seeking = STAYS_AT_START};
    static const struct file_type console = {read_console, write_console, poll_console,
                                             .waiting = channel_waiting};
    static const struct file_type piped = {.read = read_piped, .write = write_console};
    static const struct file_type client = {.read = read_client, .write = write_client};
    switch (file->inode->device) {
    case makedev(1, 3):
        file->type = &null;
        return 0;
    case makedev(1, 5):
        file->type = &zero;
        return 0;
    case makedev(1, 7):
        file->type = &full;
        return 0;
    case makedev(1, 8):
    case makedev(1, 9):
        file->type = &random;
        return 0;
    case makedev(5, 1):
        file->type = input.readers != 0 ? &console : &piped;
        file->channel = &input;
        file->source = &input.source;
        return 0;
    case makedev(CLIENT_MAJOR, 0):
        file->type = &client;
        return 0;
    default:
        return -ENXIO;
    }
}

bool is_zero_device(const struct file *file)
{
    return S_ISCHR(file->inode->mode) && file->inode->device == makedev(1, 5);
}

long console_start(bool has_input)
{
    struct inode *inode;
    input.readers = has_input;
    TRY(look_up(AT_FDCWD, "/dev/console", 0, &inode));
    for (int descriptor = 0; descriptor < 3; descriptor++) {
        TRY(install(file_new(NULL, inode, O_RDWR), 0));
        TRY(device_open(file_at(descriptor)));
    }
    if (!has_input)
        return 0;
    input.writers = 1;
    input.capacity = CHANNEL_SIZE;
    feeder.channel = &input;
    feeder.source = &input.source;
    return timer_start();
}
