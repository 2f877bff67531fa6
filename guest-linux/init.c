/* Linux's first process. It mounts the file systems and marks the end of the boot, which is where
 * gem5 saves the machine. Only then does it read the run's input file: a struct twz_request, the
 * environment, path and arguments as NUL-terminated strings, the executable, and the console's
 * input as console.py appends it. It writes the files of guest-kernel/arch/host.c, with these
 * events in "kernel.log": linux RELEASE | mitigation NAME TEXT | exit STATUS | signal NUMBER |
 * init-failed REASON
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <twz/abi/host.h>
#include <twz/m5ops.h>
#include <unistd.h>

#define NVM_DEVICE "/dev/pmem0"
#define NVM_TRIES 1000
#define SEED_BITS 256
#define MILLISECOND 1000000 /* in ns */

static char buffer[1 << 16];
static uint64_t input_offset;

static uint64_t peek_input(uint64_t size)
{
    return twz_m5_read(buffer, size, input_offset);
}

static __attribute__((format(printf, 1, 2))) void log_event(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    twz_m5_append(TWZ_STREAM_KERNEL_LOG, buffer, strlen(buffer));
}

static _Noreturn void stop(void)
{
    for (;;)
        twz_m5_stop();
}

static void require(bool condition, const char *what)
{
    if (!condition) {
        log_event("init-failed %s: %s\n", what, strerror(errno));
        stop();
    }
}

static void mount_all(void)
{
    require(mount("dev", "/dev", "devtmpfs", 0, NULL) == 0, "mounting devtmpfs");
    require(mount("proc", "/proc", "proc", 0, NULL) == 0, "mounting /proc");
    require(mount("sys", "/sys", "sysfs", 0, NULL) == 0, "mounting /sys");
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"fd/0", "/dev/stdin"},
                                           {"fd/1", "/dev/stdout"},
                                           {"fd/2", "/dev/stderr"}};
    for (size_t n = 0; n < sizeof links / sizeof *links; n++)
        require(symlink(links[n][0], links[n][1]) == 0, links[n][1]);
    require(mkdir("/dev/shm", 0) == 0 && chmod("/dev/shm", 01777) == 0, "/dev/shm");
    if (getenv("TWZSIM_NVM") == NULL) {
        rmdir("/nvm");
        return;
    }
    /* Its driver probes in the background, and the name appears before it can be opened. */
    for (int n = 0; n < NVM_TRIES && close(open(NVM_DEVICE, O_RDONLY)) != 0; n++)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    require(mount(NVM_DEVICE, "/nvm", "ext4", MS_NOATIME, "dax,noinit_itable") == 0,
            "mounting " NVM_DEVICE " as ext4 with DAX");
    sync();
}

/* The kernel has mixed in the loader's seed. Until that is credited, the first request for random
 * bytes gathers timer jitter for about a second. */
static void trust_seed(void)
{
    const int file = open("/dev/urandom", O_RDONLY);
    require(file >= 0 && ioctl(file, RNDADDTOENTCNT, &(int){SEED_BITS}) == 0, "crediting the seed");
    close(file);
}

static void log_kernel(void)
{
    static const char *const names[] = {"meltdown", "spectre_v1", "spectre_v2"};
    struct utsname system;
    uname(&system);
    log_event("linux %s\n", system.release);
    for (size_t n = 0; n < sizeof names / sizeof *names; n++) {
        char text[256];
        snprintf(text, sizeof text, "/sys/devices/system/cpu/vulnerabilities/%s", names[n]);
        FILE *file = fopen(text, "r");
        if (file != NULL && fgets(text, sizeof text, file) != NULL)
            log_event("mitigation %s %.*s\n", names[n], (int)strcspn(text, "\n"), text);
        if (file != NULL)
            fclose(file);
    }
}

/* Into memory, or with NULL into the file */
static void fetch(void *memory, int file, uint64_t size)
{
    for (uint64_t done = 0, step = 0; done < size; done += step, input_offset += step) {
        step = peek_input(size - done < sizeof buffer ? size - done : sizeof buffer);
        require(step > 0, "reading the request");
        if (memory != NULL)
            memcpy((char *)memory + done, buffer, step);
        else
            require(write(file, buffer, step) == (ssize_t)step, "storing the program");
    }
}

/* The environment, NULL, the path, and the arguments */
static char **fetch_program(const struct twz_request *request)
{
    char *strings = malloc(request->strings_size);
    char **words = (char **)calloc(request->strings_size + 2, sizeof *words);
    require(strings != NULL && words != NULL, "storing the arguments");
    fetch(strings, -1, request->strings_size);
    for (uint64_t at = 0, n = 0; at < request->strings_size; at += strlen(strings + at) + 1, n++)
        words[n + (n >= request->variable_count)] = strings + at;
    const char *path = words[request->variable_count + 1];
    if (request->executable_size > 0 && path != NULL) {
        unlink(path);
        const int file = open(path, O_WRONLY | O_CREAT, 0755);
        require(file >= 0, "storing the program");
        fetch(NULL, file, request->executable_size);
        close(file);
    }
    return words;
}

static _Noreturn void become(char **environment, int input, int output)
{
    char **words = environment;
    while (*words++ != NULL)
        continue;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setsid();
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    twz_m5_mark(TWZ_M5_BEGIN, TWZ_WORK_PROGRAM);
    execve(words[0], words + 1, environment);
    require(false, "starting the program");
    stop();
}

static void relay(int file, uint64_t limit)
{
    for (ssize_t size = 0; limit > 0; limit -= size) {
        size = read(file, buffer, limit < sizeof buffer ? limit : sizeof buffer);
        if (size <= 0)
            return;
        twz_m5_append(TWZ_STREAM_CONSOLE, buffer, size);
    }
}

/* Records have a 16-bit length; the least and the greatest end the input. False once it has. */
static bool feed(int pipe)
{
    uint16_t size;
    while (peek_input(sizeof size) == sizeof size) {
        memcpy(&size, buffer, sizeof size);
        if (size == 0 || size == UINT16_MAX) {
            close(pipe);
            return false;
        }
        if (peek_input(sizeof size + size) != sizeof size + size ||
            write(pipe, buffer + sizeof size, size) != size)
            break;
        input_offset += sizeof size + size;
    }
    return true;
}

static void wake(int signal)
{
    (void)signal;
}

static int run(char **words, bool feeding)
{
    int input[2];
    int output[2];
    require(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0, "making pipes");
    fcntl(input[1], F_SETFL, O_NONBLOCK);
    fcntl(output[0], F_SETFL, O_NONBLOCK);
    if (!feeding)
        close(input[1]);
    sigset_t child_ended;
    sigset_t none;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child_ended, &none);
    signal(SIGCHLD, wake);
    signal(SIGPIPE, SIG_IGN);
    /* Output is then relayed within the write, and not at some time in a later region. */
    syscall(SYS_sched_setscheduler, 0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(int){1});

    const pid_t program = fork();
    require(program >= 0, "starting the program");
    if (program == 0)
        become(words, input[0], output[1]);
    int status = 0;
    for (pid_t ended = 0; ended != program; ended = waitpid(-1, &status, WNOHANG)) {
        struct pollfd readable = {.fd = output[0], .events = POLLIN};
        feeding = feeding && feed(input[1]);
        if (ended <= 0)
            ppoll(&readable, 1, feeding ? &(struct timespec){.tv_nsec = MILLISECOND} : NULL, &none);
        relay(output[0], sizeof buffer);
    }
    twz_m5_mark(TWZ_M5_END, TWZ_WORK_PROGRAM);
    kill(-1, SIGKILL);
    relay(output[0], UINT64_MAX);
    return status;
}

int main(void)
{
    memset(buffer, 0, sizeof buffer); /* so that no region pays for its page faults */
    mount_all();
    trust_seed();
    log_kernel();
    /* Without a console the kernel opens nothing, and pipes would get the standard descriptors. */
    for (int file = 0; file < STDERR_FILENO; require(file >= 0, "/dev/null"))
        file = open("/dev/null", O_RDWR);

    struct twz_request request;
    fetch(&request, -1, sizeof request);
    const int status = run(fetch_program(&request), request.has_input != 0);
    if (WIFSIGNALED(status))
        log_event("signal %d\n", WTERMSIG(status));
    else
        log_event("exit %x\n", WEXITSTATUS(status));
    stop();
}
