/* What /proc and /sys say of the machine. Each core is a whole one, in one package. */
#include <cpuid.h>

#include "proc.h"

#define KIB (TWZ_PAGE_SIZE / 1024)

static long write_self(struct text *text, struct subject subject)
{
    (void)subject;
    SAY(text, "%d", this_process->pid);
    return 0;
}

static long write_thread_self(struct text *text, struct subject subject)
{
    (void)subject;
    SAY(text, "%d/task/%d", this_process->pid, this_thread()->task->tid);
    return 0;
}

static long write_memory(struct text *text, struct subject subject)
{
    (void)subject;
    const struct twz_info info = twz_info();
    const struct {
        const char *name;
        uint64_t pages;
    } lines[] = {
        {"MemTotal:", info.dram_pages},
        {"MemFree:", info.dram_pages_free},
        {"MemAvailable:", info.dram_pages_free},
        {"Buffers:"},
        {"Cached:"},
        {"SwapTotal:"},
        {"SwapFree:"},
        {"SReclaimable:"},
    };
    for (size_t n = 0; n < sizeof lines / sizeof *lines; n++) {
        add_text(text, lines[n].name);
        add_digits(text, lines[n].pages * KIB, 10, 24 - strlen(lines[n].name), ' ');
        add_text(text, " kB\n");
    }
    return 0;
}

/* Linux's names, for those that a program may choose its code by */
static void add_features(struct text *text)
{
    enum { B, C, D };
    static const struct {
        const char *name;
        uint32_t leaf;
        uint8_t word, bit;
    } features[] = {
        {"fpu", 1, D, 0},
        {"tsc", 1, D, 4},
        {"cx8", 1, D, 8},
        {"cmov", 1, D, 15},
        {"clflush", 1, D, 19},
        {"mmx", 1, D, 23},
        {"fxsr", 1, D, 24},
        {"sse", 1, D, 25},
        {"sse2", 1, D, 26},
        {"syscall", 0x80000001, D, 11},
        {"nx", 0x80000001, D, 20},
        {"rdtscp", 0x80000001, D, 27},
        {"lm", 0x80000001, D, 29},
        {"pni", 1, C, 0},
        {"ssse3", 1, C, 9},
        {"cx16", 1, C, 13},
        {"sse4_1", 1, C, 19},
        {"sse4_2", 1, C, 20},
        {"movbe", 1, C, 22},
        {"popcnt", 1, C, 23},
        {"lahf_lm", 0x80000001, C, 0},
        {"abm", 0x80000001, C, 5},
        {"bmi1", 7, B, 3},
        {"bmi2", 7, B, 8},
        {"clflushopt", 7, B, 23},
        {"clwb", 7, B, 24},
    };
    add_text(text, "flags\t\t:");
    for (size_t n = 0; n < sizeof features / sizeof *features; n++) {
        uint32_t first, words[3];
        __cpuid_count(features[n].leaf, 0, first, words[B], words[C], words[D]);
        if (words[features[n].word] >> features[n].bit & 1)
            SAY(text, " %s", features[n].name);
    }
}

static long write_processors(struct text *text, struct subject subject)
{
    (void)subject;
    const struct twz_info info = twz_info();
    uint32_t highest, vendor[4] = {0};
    __cpuid(0, highest, vendor[0], vendor[2], vendor[1]);
    for (uint64_t core = 0; core < info.cores; core++) {
        SAY(text, "processor\t: %lu\nvendor_id\t: %s\nmodel name\t: twzsim\ncpu MHz\t\t: %lu.",
            core, (char *)vendor, info.clock_hz / 1000000);
        add_digits(text, info.clock_hz / 1000 % 1000, 10, 3, '0');
        SAY(text, "\nphysical id\t: 0\nsiblings\t: %lu\ncore id\t\t: %lu\ncpu cores\t: %lu\n",
            info.cores, core, info.cores);
        add_features(text);
        add_text(text, "\nclflush size\t: 64\ncache_alignment\t: 64\n\n");
    }
    return 0;
}

struct load {
    uint64_t time; /* on a core, in ns */
    unsigned running, threads;
};

static struct load load_now(void)
{
    struct load load = {time_of_reaped};
    for (const struct process *each = all_processes; each != NULL; each = each->next) {
        load.time += process_time(each);
        for (const struct task *task = each->tasks; task != NULL; task = task->next) {
            load.running += !task->asleep && !each->stopped;
            load.threads++;
        }
    }
    return load;
}

static uint64_t idle_time(struct load load)
{
    const uint64_t all = uptime() * twz_info().cores;
    return all - least(all, load.time);
}

/* Time is kept by thread, so there is no line for each core. */
static long write_activity(struct text *text, struct subject subject)
{
    (void)subject;
    const struct load load = load_now();
    SAY(text, "cpu  %lu 0 0 %lu 0 0 0 0 0 0\nbtime %lu\nprocs_running %u\nprocs_blocked 0\n",
        load.time / TICK, idle_time(load) / TICK,
        (wall_time() - uptime() + NANOSECONDS / 2) / NANOSECONDS, load.running);
    return 0;
}

static void add_hundredths(struct text *text, uint64_t hundredths, const char *after)
{
    SAY(text, "%lu.%lu%lu%s", hundredths / 100, hundredths / 10 % 10, hundredths % 10, after);
}

static long write_uptime(struct text *text, struct subject subject)
{
    (void)subject;
    add_hundredths(text, uptime() / TICK, " ");
    add_hundredths(text, idle_time(load_now()) / TICK, "\n");
    return 0;
}

/* Runs are shorter than its three periods, so each is the mean since the boot. */
static long write_load(struct text *text, struct subject subject)
{
    (void)subject;
    const struct load load = load_now();
    for (int n = 0; n < 3; n++)
        add_hundredths(text, load.time * 100 / uptime(), " ");
    SAY(text, "%u/%u %d\n", load.running, load.threads, all_processes->pid);
    return 0;
}

static void add_uuid(struct text *text, uint64_t high, uint64_t low)
{
    const uint64_t fields[] = {high >> 32, high >> 16 & 0xffff, (high & 0xfff) | 0x4000,
                               (low >> 48 & 0x3fff) | 0x8000, low << 16 >> 16};
    static const unsigned widths[] = {8, 4, 4, 4, 12};
    for (int n = 0; n < 5; n++) {
        add_digits(text, fields[n], 16, widths[n], '0');
        add_text(text, n < 4 ? "-" : "\n");
    }
}

static long write_uuid(struct text *text, struct subject subject)
{
    (void)subject;
    const uint64_t high = random_word();
    add_uuid(text, high, random_word());
    return 0;
}

static long write_boot_id(struct text *text, struct subject subject)
{
    static SHARED uint64_t id[2];
    (void)subject;
    for (int n = 0; n < 2; n++)
        id[n] = id[n] != 0 ? id[n] : random_word();
    add_uuid(text, id[0], id[1]);
    return 0;
}

static const struct proc_entry below_proc[] = {
    {"self", S_IFLNK | 0777, .write = write_self},
    {"thread-self", S_IFLNK | 0777, .write = write_thread_self},
    {"mounts", S_IFLNK | 0777, .fixed = "self/mounts"},
    A_FILE("meminfo", write_memory),
    A_FILE("cpuinfo", write_processors),
    A_FILE("stat", write_activity),
    A_FILE("uptime", write_uptime),
    A_FILE("loadavg", write_load),
    FIXED("version", "Linux version " RELEASE " (twix)\n"),
    FIXED("filesystems", "nodev\ttmpfs\nnodev\tproc\nnodev\tsysfs\nnodev\ttwzfs\nnodev\tpfs\n"),
    FOLDER("sys",
           FOLDER("kernel", FIXED("ostype", "Linux\n"), FIXED("osrelease", RELEASE "\n"),
                  FIXED("hostname", HOST_NAME "\n"), FIXED("pid_max", "4194304\n"),
                  FIXED("ngroups_max", TWZ_STRINGIFY(TWZ_MAX_GROUPS) "\n"),
                  FIXED("threads-max", TWZ_STRINGIFY(TWZ_MAX_THREADS) "\n"),
                  FOLDER("random", A_FILE("uuid", write_uuid), A_FILE("boot_id", write_boot_id))),
           FOLDER("vm", FIXED("overcommit_memory", "1\n"), FIXED("mmap_min_addr", "65536\n"),
                  FIXED("max_map_count", TWZ_STRINGIFY(REGION_LIMIT) "\n")),
           FOLDER("fs", FIXED("pipe-max-size", "1048576\n"),
                  FIXED("nr_open", TWZ_STRINGIFY(DESCRIPTOR_LIMIT) "\n")),
           FOLDER("net", FOLDER("core", FIXED("somaxconn", "4096\n")))),
    {"", S_IFDIR | 0555, of_process, .numbers = next_process, .names_process = true},
    {NULL},
};
const struct proc_entry proc_root = {.children = below_proc};

static long next_core(struct subject subject, unsigned from)
{
    (void)subject;
    return from < twz_info().cores ? (long)from : -ENOENT;
}

static long write_cores(struct text *text, struct subject subject)
{
    (void)subject;
    const uint64_t last = twz_info().cores - 1;
    SAY(text, last == 0 ? "%lu\n" : "0-%lu\n", last);
    return 0;
}

static long write_cores_mask(struct text *text, struct subject subject)
{
    (void)subject;
    SAY(text, "%lx\n", (1UL << twz_info().cores) - 1);
    return 0;
}

static long write_core(struct text *text, struct subject subject)
{
    SAY(text, "%d\n", subject.number);
    return 0;
}

static long write_core_mask(struct text *text, struct subject subject)
{
    SAY(text, "%lx\n", 1UL << subject.number);
    return 0;
}

static const struct proc_entry of_core[] = {
    FIXED("online", "1\n"),
    FOLDER("topology", A_FILE("core_id", write_core), FIXED("physical_package_id", "0\n"),
           A_FILE("thread_siblings", write_core_mask), A_FILE("thread_siblings_list", write_core),
           A_FILE("core_siblings", write_cores_mask), A_FILE("core_siblings_list", write_cores)),
    {NULL},
};

const struct proc_entry sys_root = FOLDER(
    "",
    FOLDER("devices",
           FOLDER("system", FOLDER("cpu", A_FILE("online", write_cores),
                                   A_FILE("possible", write_cores), A_FILE("present", write_cores),
                                   {"cpu", S_IFDIR | 0555, of_core, .numbers = next_core}))));
