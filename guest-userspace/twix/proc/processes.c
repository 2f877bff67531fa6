/* /proc/PID, in the forms of proc(5). A figure that twix does not keep is 0. */
#include "proc.h"

#define KIB (TWZ_PAGE_SIZE / 1024)
#define NAME_COLUMN 73

/* The subject's thread, or else what stands for its process */
static const struct task *task_of(struct subject subject)
{
    const struct task *task = task_find(subject.number);
    return task != NULL ? task : leader_of(process_find(subject.pid));
}

long next_process(struct subject subject, unsigned from)
{
    (void)subject;
    long first = -ENOENT;
    for (const struct process *each = all_processes; each != NULL; each = each->next)
        first = (unsigned)each->pid >= from && (first < 0 || each->pid < first) ? each->pid : first;
    return first;
}

static long next_task(struct subject subject, unsigned from)
{
    const struct process *process = process_find(subject.pid);
    long first = -ENOENT;
    for (const struct task *each = process == NULL ? NULL : leader_of(process); each != NULL;
         each = each->next)
        first = (unsigned)each->tid >= from && (first < 0 || each->tid < first) ? each->tid : first;
    return first;
}

static const char *state_of(const struct task *task)
{
    return task->process->zombie    ? "Z (zombie)"
           : task->process->stopped ? "T (stopped)"
           : task->asleep           ? "S (sleeping)"
                                    : "R (running)";
}

static unsigned thread_count(const struct process *process)
{
    unsigned count = 0;
    for (const struct task *task = leader_of(process); task != NULL; task = task->next)
        count++;
    return count;
}

static int parent_of(const struct process *process)
{
    return process->parent == NULL ? 1 : process->parent->pid;
}

static const struct twz_region *next_in(const struct twz_map *map, const struct twz_region *region)
{
    return region->next[0] == 0 ? NULL : &map->regions[region->next[0]];
}

#define EACH_REGION_OF(region, map)                                                                \
    for (const struct twz_region *(region) = (map) == NULL ? NULL : next_in(map, (map)->regions);  \
         (region) != NULL; (region) = next_in(map, region))

struct sizes {
    uint64_t all, data, code, resident; /* in pages */
};

static struct sizes sizes_of(const struct process *process)
{
    struct sizes sizes = {.resident = resident_pages(process)};
    const struct twz_map *map = map_of(process);
    EACH_REGION_OF(region, map)
    {
        const uint64_t pages = (region->end - region->start) / TWZ_PAGE_SIZE;
        sizes.all += pages;
        sizes.data += (region->flags & (TWZ_WRITE | TWZ_REGION_SHARED)) == TWZ_WRITE ? pages : 0;
        sizes.code += inode_of(region) == process->program && region->flags & TWZ_EXEC ? pages : 0;
    }
    twz_obj_unmap(map);
    return sizes;
}

static long write_stat(struct text *text, struct subject subject)
{
    const struct task *task = task_of(subject);
    const struct process *process = task->process;
    const struct sizes sizes = sizes_of(process);
    const uint64_t time = task->tid == process->pid ? process_time(process) : task_time(task);
    SAY(text, "%d (%s) %c %d %d %d 0 -1 0 0 0 0 0 ", subject.number, task->name, *state_of(task),
        parent_of(process), process->group, process->session);
    SAY(text, "%lu 0 %lu 0 %d %d %u 0 %lu %lu %lu %lu 0 0 0 0 0 ", time / TICK,
        process->children.time / TICK, 20 + task->niceness, task->niceness, thread_count(process),
        process->started / TICK, sizes.all * TWZ_PAGE_SIZE, sizes.resident, UINT64_MAX);
    SAY(text, "%lu %lu %lu %lu 0 0 0 %d 0 0 0 0 0 0 0 0 0 0 0 0 0 %d\n", task->pending.set,
        task->blocked, process->ignored & ~HARMLESS, process->handled, process->exit_signal,
        process->zombie ? process->status : 0);
    return 0;
}

static long write_statm(struct text *text, struct subject subject)
{
    const struct sizes sizes = sizes_of(task_of(subject)->process);
    SAY(text, "%lu %lu 0 %lu 0 %lu 0\n", sizes.all, sizes.resident, sizes.code, sizes.data);
    return 0;
}

static void add_field(struct text *text, const char *name, uint64_t value, bool is_mask)
{
    SAY(text, "%s:\t", name);
    add_digits(text, value, is_mask ? 16 : 10, is_mask ? 16 : 8, is_mask ? '0' : ' ');
    add_text(text, is_mask ? "\n" : " kB\n");
}

static long write_status(struct text *text, struct subject subject)
{
    const struct task *task = task_of(subject);
    struct process *process = task->process;
    const struct twz_identity *identity = &task->identity;
    const uint32_t *users = identity->users, *groups = identity->groups;
    const struct sizes sizes = sizes_of(process);
    SAY(text, "Name:\t%s\nState:\t%s\nTgid:\t%d\nPid:\t%d\nPPid:\t%d\nTracerPid:\t0\n", task->name,
        state_of(task), process->pid, subject.number, parent_of(process));
    SAY(text, "Uid:\t%u\t%u\t%u\t%u\n", users[0], users[1], users[2], users[3]);
    SAY(text, "Gid:\t%u\t%u\t%u\t%u\nGroups:\t", groups[0], groups[1], groups[2], groups[3]);
    for (uint32_t n = 0; n < identity->supplementary.count; n++)
        SAY(text, "%u ", identity->supplementary.ids[n]);
    add_text(text, "\n");
    add_field(text, "VmSize", sizes.all * KIB, false);
    add_field(text, "VmHWM", usage_of(process).pages * KIB, false);
    add_field(text, "VmRSS", sizes.resident * KIB, false);
    add_field(text, "VmData", sizes.data * KIB, false);
    SAY(text, "Threads:\t%u\n", thread_count(process));
    add_field(text, "SigPnd", task->pending.set, true);
    add_field(text, "ShdPnd", process->pending.set, true);
    add_field(text, "SigBlk", task->blocked, true);
    add_field(text, "SigIgn", process->ignored & ~HARMLESS, true);
    add_field(text, "SigCgt", process->handled, true);
    SAY(text, "Cpus_allowed:\t%lx\n", cores_of(task));
    return 0;
}

static long write_command(struct text *text, struct subject subject)
{
    const struct process *process = task_of(subject)->process;
    add_bytes(text, process->command, process->command_size);
    return 0;
}

static long write_name(struct text *text, struct subject subject)
{
    SAY(text, "%s\n", task_of(subject)->name);
    return 0;
}

static long store_name(struct transfer *given, struct subject subject)
{
    char name[NAME_SIZE] = {0};
    struct task *task = task_find(subject.number);
    if (task == NULL || task->process != this_process)
        return -EINVAL;
    TRY(gather(given, name, least(given->left, NAME_SIZE - 1)));
    given->done += given->left;
    return PUT(task->name, name);
}

static long add_label(struct text *text, const struct inode *inode, pfs_handle handle)
{
    char path[PATH_MAX];
    add_bytes(text, path, TRY(label_of(inode, handle, path)));
    return 0;
}

static void add_region(struct text *text, const struct twz_region *region)
{
    const struct inode *inode = inode_of(region);
    const size_t line = text->size;
    const uint32_t flags = region->flags;
    uint64_t offset = inode == NULL ? 0 : region->start - region->origin;
    if (inode != NULL && inode->system == &pfs_windows)
        offset += inode->reserved;
    add_digits(text, region->start, 16, 8, '0');
    add_text(text, "-");
    add_digits(text, region->end, 16, 8, '0');
    SAY(text, " %c%c%c%c ", flags & TWZ_READ ? 'r' : '-', flags & TWZ_WRITE ? 'w' : '-',
        flags & TWZ_EXEC ? 'x' : '-', flags & TWZ_REGION_SHARED ? 's' : 'p');
    add_digits(text, offset - (inode != NULL && flags & REGION_PACKED ? inode->packed : 0), 16, 8,
               '0');
    SAY(text, " 00:0%x %lu ", inode == NULL ? 0 : inode->system->number,
        inode == NULL ? 0 : inode->number);
    if (inode != NULL || flags & (REGION_STACK | REGION_HEAP)) {
        for (size_t column = text->size - line; column < NAME_COLUMN; column++)
            add_text(text, " ");
        if (inode == NULL || add_label(text, inode, 0) < 0)
            add_text(text, inode != NULL ? "/pfs" : flags & REGION_STACK ? "[stack]" : "[heap]");
    }
    add_text(text, "\n");
}

static long write_maps(struct text *text, struct subject subject)
{
    const struct task *task = task_of(subject);
    if (!may_control(task))
        return -EACCES;
    const struct twz_map *map = map_of(task->process);
    EACH_REGION_OF(region, map)
    {
        add_region(text, region);
    }
    twz_obj_unmap(map);
    return 0;
}

static long write_limits(struct text *text, struct subject subject)
{
    static const char *const names[RLIM_NLIMITS] = {
        "cpu time",       "file size",     "data size",         "stack size",
        "core file size", "resident set",  "processes",         "open files",
        "locked memory",  "address space", "file locks",        "pending signals",
        "msgqueue size",  "nice priority", "realtime priority", "realtime timeout",
    };
    static const char blanks[] = "                     ";
    add_text(text, "Limit                     Soft Limit           Hard Limit\n");
    for (unsigned n = 0; n < RLIM_NLIMITS; n++) {
        const struct rlimit limit = task_of(subject)->process->limits[n];
        SAY(text, "Max %s %s", names[n], blanks + strlen(names[n]));
        for (int hard = 0; hard < 2; hard++) {
            char digits[24];
            const uint64_t value = hard ? limit.rlim_max : limit.rlim_cur;
            twz_format(digits, sizeof digits, "%lu", value);
            const char *shown = value == RLIM_INFINITY ? "unlimited" : digits;
            SAY(text, "%s%s", shown, hard ? "\n" : blanks + strlen(shown));
        }
    }
    return 0;
}

/* These lie in a process's own memory. */
static long require_own(struct subject subject)
{
    return subject.pid == this_process->pid
               ? 0
               : LACKS("another process's descriptors, directory or environment", EACCES);
}

static long write_environment(struct text *text, struct subject subject)
{
    TRY(require_own(subject));
    add_bytes(text, (void *)LAYOUT->environment, LAYOUT->environment_end - LAYOUT->environment);
    return 0;
}

static long next_open(struct subject subject, unsigned from)
{
    TRY(require_own(subject));
    return next_descriptor(from);
}

static long name_open(struct text *text, struct subject subject)
{
    TRY(require_own(subject));
    const struct file *file = file_at(subject.number);
    return file == NULL ? -ENOENT : add_label(text, file->inode, file->handle);
}

static long follow_open(struct place *place, struct subject subject)
{
    TRY(require_own(subject));
    place->inode = FILE_AT(subject.number)->inode;
    place->through = subject.number;
    return 1;
}

static long name_directory(struct text *text, struct subject subject)
{
    TRY(require_own(subject));
    return add_label(text, working_directory, working_handle);
}

static long follow_directory(struct place *place, struct subject subject)
{
    TRY(require_own(subject));
    place->inode = working_directory;
    place->through = AT_FDCWD;
    return 1;
}

static long follow_program(struct place *place, struct subject subject)
{
    const struct task *task = task_of(subject);
    if (task->process->program == NULL || !may_control(task))
        return task->process->program == NULL ? -ENOENT : -EACCES;
    place->inode = task->process->program;
    return 1;
}

static long name_program(struct text *text, struct subject subject)
{
    const struct task *task = task_of(subject);
    if (task->process->program == NULL || !may_control(task))
        return task->process->program == NULL ? -ENOENT : -EACCES;
    return add_label(text, task->process->program, 0);
}

#define A_LINK(name, writes, follows) {name, S_IFLNK | 0777, .write = (writes), .follow = (follows)}

#define OF_TASK                                                                                    \
    A_FILE("stat", write_stat), A_FILE("statm", write_statm), A_FILE("status", write_status),      \
        A_FILE("cmdline", write_command),                                                          \
        {"comm", S_IFREG | 0644, .write = write_name, .store = store_name},                        \
        A_FILE("maps", write_maps), A_FILE("limits", write_limits),                                \
        A_FILE("environ", write_environment), FIXED("mounts", MOUNTS),                             \
        A_LINK("exe", name_program, follow_program),                                               \
        A_LINK("cwd", name_directory, follow_directory), {"root", S_IFLNK | 0777, .fixed = "/"},   \
        FOLDER("fd", {"", S_IFLNK | 0700, .write = name_open, .follow = follow_open,               \
                      .numbers = next_open})

#define MOUNTS                                                                                     \
    "twix / tmpfs rw,nosuid,noatime 0 0\nproc /proc proc rw 0 0\nsysfs /sys sysfs rw 0 0\n"        \
    "nvm /nvm twzfs rw,nosuid,noatime,dax 0 0\npfs /pfs pfs rw,nosuid,noatime,dax 0 0\n"

static const struct proc_entry of_task[] = {OF_TASK, {NULL}};
const struct proc_entry of_process[] = {
    OF_TASK,
    FOLDER("task", {"", S_IFDIR | 0555, of_task, .numbers = next_task}),
    {NULL},
};
