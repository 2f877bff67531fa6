#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "show.h"

static char text[1 << 16];

static char *contents(const char *path)
{
    const int file = MUST(open(path, O_RDONLY));
    size_t size = 0;
    for (long part; (part = MUST(read(file, text + size, 100))) != 0;)
        size += part;
    text[size] = 0;
    MUST(close(file));
    return text;
}

static long field(const char *path, const char *name)
{
    return atol(strstr(contents(path), name) + strlen(name));
}

static long count_of(const char *haystack, const char *needle)
{
    long count = 0;
    for (; (haystack = strstr(haystack, needle)) != NULL; haystack++)
        count++;
    return count;
}

static const char *link_of(const char *path)
{
    text[MUST(readlink(path, text, sizeof text))] = 0;
    return text;
}

static void of_a_process(void)
{
    char path[64], wanted[64], state = 0;
    int parent = 0;
    MUST(prctl(PR_SET_NAME, "a) name"));
    const pid_t child = CHILD(pause());
    usleep(20000);
    snprintf(path, sizeof path, "/proc/%d/stat", child);
    SHOW(sscanf(strrchr(contents(path), ')'), ") %c %d", &state, &parent) + state);
    SHOW((parent == getpid()) + count_of(text, " "));
    MUST(kill(child, SIGKILL));
    show_end("child", child);
    SHOW(open(path, O_RDONLY));
    printf("%s", contents("/proc/thread-self/comm"));
    SHOW(write(open("/proc/self/comm", O_RDWR), "a name that is too long", 23));
    printf("%s", contents("/proc/self/comm"));
    SHOW((field("/proc/self/status", "Pid:") == getpid()) + field("/proc/self/status", "Threads:"));

    const long before = field("/proc/self/status", "VmRSS:");
    char *memory = (char *)MUST(mmap((void *)(1L << 41), 4 << 20, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    for (int at = 0; at < 4 << 20; at += 4096)
        memory[at] = 1;
    SHOW((field("/proc/self/status", "VmRSS:") - before + 1024) / 2048);
    snprintf(wanted, sizeof wanted, "%lx-%lx rw-s 00000000", (long)memory,
             (long)memory + (4 << 20));
    SHOW(count_of(contents("/proc/self/maps"), wanted) + count_of(text, "[stack]"));
    SHOW(count_of(text, own_path) > 1);
    SHOW(strcmp(link_of("/proc/self/cwd"), getcwd(text + 4096, 4096)));

    struct stat status;
    SHOW(dup2(open("/dev/null", O_RDONLY), 30) + lstat("/proc/self/fd/30", &status) +
         S_ISLNK(status.st_mode));
    puts(link_of("/proc/self/fd/30"));
}

static void of_the_machine(void)
{
    struct sysinfo facts;
    MUST(sysinfo(&facts));
    SHOW(field("/proc/meminfo", "MemTotal:") == (long)(facts.totalram * facts.mem_unit / 1024));
    const long cores = count_of(contents("/proc/cpuinfo"), "processor\t");
    const char *last = strrchr(contents("/sys/devices/system/cpu/online"), '-');
    SHOW(cores - (last == NULL ? 0 : atol(last + 1)));
    SHOW(strlen(contents("/proc/sys/kernel/random/uuid")) + text[14]);
    char *first = strdup(text);
    SHOW(strcmp(first, contents("/proc/sys/kernel/random/uuid")) != 0);
    free(first);
    DIR *all = opendir("/proc");
    int found = 0;
    for (struct dirent *entry; all != NULL && (entry = readdir(all)) != NULL;)
        found += atoi(entry->d_name) == getpid();
    SHOW(found + (all == NULL ? 0 : closedir(all)));
    SHOW(mkdir("/proc/new", 0700));
}

void proc(void)
{
    APART(of_a_process());
    of_the_machine();
}
