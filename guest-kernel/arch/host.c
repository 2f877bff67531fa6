/* What the kernel tells the host. "console" is the program's output. "records" has pieces, each
 * after a twz_piece with the writing thread's PSTACK. "kernel.log" has an event a line, numbers in
 * hexadecimal, and ends with how the run did:
 *   module BASE NAME | restored VERSION CONSOLE CLIENT
 *   exit STATUS | panic PC REASON | deadlock PC
 *   [kernel-|thread-]fault PC VECTOR CODE ADDRESS CAUSE
 */
#include "host.h"

#include <twz/abi/host.h>
#include <twz/intrinsics.h>
#include <twz/m5ops.h>

#include "../checkpoint/hooks.h"
#include "string.h"

#define LONGEST_EVENT 256

/* A line goes out whole, so that a power cut leaves no part of one. */
static void log_text(const char *text)
{
    static char line[LONGEST_EVENT];
    static unsigned size;
    for (; *text != '\0'; text++) {
        line[size % sizeof line] = *text;
        if (++size >= sizeof line || *text == '\n') {
            twz_m5_append(TWZ_STREAM_KERNEL_LOG, line, size < sizeof line ? size : sizeof line);
            size = 0;
        }
    }
}

static void log_number(uint64_t number)
{
    char digits[18] = " ";
    for (int i = 16; i > 0; i--, number >>= 4)
        digits[i] = "0123456789abcdef"[number & 15];
    log_text(digits);
}

static _Noreturn void stop(void)
{
    log_text("\n");
    output_abandon();
    for (;;)
        twz_m5_stop();
}

void host_console(const void *data, uint64_t size)
{
    twz_m5_append(TWZ_STREAM_CONSOLE, data, size);
}

void host_record(const void *data, uint64_t size)
{
    const struct twz_piece header = {twz_rdmsr(TWZ_MSR_PSTACK), size};
    twz_m5_append(TWZ_STREAM_RECORDS, &header, sizeof header);
    twz_m5_append(TWZ_STREAM_RECORDS, data, size);
}

void host_note(const void *data, uint64_t size)
{
    twz_m5_append(TWZ_STREAM_NOTES, data, size);
}

void host_module_loaded(const char *name, uint64_t base)
{
    log_text("module");
    log_number(base);
    log_text(" ");
    log_text(name);
    log_text("\n");
}

void host_restored(uint64_t version, uint64_t console_sent, uint64_t client_sent)
{
    log_text("restored");
    log_number(version);
    log_number(console_sent);
    log_number(client_sent);
    log_text("\n");
}

void host_exit(uint64_t status)
{
    twz_m5_mark(TWZ_M5_END, TWZ_WORK_PROGRAM);
    checkpoint_end(status);
    log_text("exit");
    log_number(status & 0xff);
    stop();
}

static void log_fault(const char *kind, const struct twz_fault *fault)
{
    log_text(kind);
    log_number(fault->pc);
    log_number(fault->vector);
    log_number(fault->code);
    log_number(fault->address);
    log_number(fault->cause);
}

void host_fault(const char *kind, const struct twz_fault *fault)
{
    log_fault(kind, fault);
    stop();
}

void host_thread_fault(const struct twz_fault *fault)
{
    log_fault("thread-fault", fault);
    log_text("\n");
}

void host_deadlock(uint64_t pc)
{
    log_text("deadlock");
    log_number(pc);
    stop();
}

void panic(const char *reason)
{
    log_text("panic");
    log_number((uint64_t)__builtin_return_address(0) - 1);
    log_text(" ");
    log_text(reason);
    stop();
}
