/* What a program can ask about the machine and about itself. */
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "../entry/task.h"
#include "../fs/file.h"
#include "../memory/memory.h"

#define NAME_SIZE 16

static SHARED uint64_t random_state;
static char process_name[NAME_SIZE];

void random_start(uint64_t seed)
{
    random_state = seed;
}

/* SplitMix64 */
uint64_t random_word(void)
{
    uint64_t word = __atomic_add_fetch(&random_state, 0x9e3779b97f4a7c15, __ATOMIC_RELAXED);
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

SYSCALL(getrandom, char *buffer, size_t size)
{
    size = least(size, TRANSFER_LIMIT);
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = random_word();
        TRY(copy(buffer + done, &word, least(sizeof word, size - done)));
    }
    return (long)size;
}

/* C libraries choose their calls by the release. */
SYSCALL(uname, struct utsname *out)
{
    static const struct utsname names = {"Linux", "twzsim", "4.19.0", "twix", "x86_64", "(none)"};
    return PUT(out, names);
}

SYSCALL(sysinfo, struct sysinfo *out)
{
    const struct twz_info info = twz_info();
    const struct sysinfo facts = {
        .uptime = uptime() / NANOSECONDS,
        .totalram = info.dram_pages * TWZ_PAGE_SIZE,
        .freeram = info.dram_pages_free * TWZ_PAGE_SIZE,
        .procs = info.threads,
        .mem_unit = 1,
    };
    return copy(out, &facts, offsetof(struct sysinfo, __reserved));
}

SYSCALL(sched_getaffinity, int pid, size_t size, uint64_t *out)
{
    (void)pid;
    const uint64_t cores = (1UL << twz_info().cores) - 1;
    if (size < sizeof cores)
        return -EINVAL;
    PUT(out, cores);
    return sizeof cores;
}

SYSCALL(getcpu, unsigned *core_out, unsigned *node)
{
    twz_id state;
    unsigned core = TRY(twz_syscall(TWZ_SYS_THREAD_SELF, (uintptr_t)&state, 0, 0));
    if (node != NULL)
        TRY(clear(node, sizeof *node));
    return core_out == NULL ? 0 : PUT(core_out, core);
}

SYSCALL(prlimit64, int pid, unsigned resource, const struct rlimit *new, struct rlimit *old)
{
    (void)pid;
    struct rlimit wanted, limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (resource >= RLIM_NLIMITS)
        return -EINVAL;
    if (resource == RLIMIT_NOFILE)
        limit.rlim_cur = limit.rlim_max = DESCRIPTOR_LIMIT;
    else if (resource == RLIMIT_STACK)
        limit.rlim_cur = limit.rlim_max = TWZ_STACK_SIZE - ARGUMENT_LIMIT - TWZ_PAGE_SIZE;
    else if (resource == RLIMIT_CORE)
        limit.rlim_cur = limit.rlim_max = 0;
    if (new != NULL) {
        GET(wanted, new);
        if (wanted.rlim_cur != limit.rlim_cur)
            return LACKS("changing resource limits", EPERM);
    }
    return old == NULL ? 0 : PUT(old, limit);
}

SYSCALL(getrlimit, unsigned resource, struct rlimit *old)
{
    return sys_prlimit64(0, resource, NULL, old);
}

SYSCALL(setrlimit, unsigned resource, const struct rlimit *new)
{
    return sys_prlimit64(0, resource, new, NULL);
}

void set_process_name(const char *name)
{
    copy_text(process_name, name, NAME_SIZE - 1);
}

SYSCALL(prctl, int option, char *name)
{
    if (option == PR_GET_NAME)
        return PUT(name, process_name);
    if (option != PR_SET_NAME)
        return LACKS("prctl other than for a name", EINVAL);
    set_process_name(name);
    return 0;
}

/* The kernel holds them for /pfs, which alone heeds them. Real and effective are the same. */
uint32_t user_id, group_id;

#define GIVES(name, value)                                                                         \
    SYSCALL(name, void)                                                                            \
    {                                                                                              \
        return value;                                                                              \
    }
GIVES(getuid, user_id)
GIVES(geteuid, user_id)
GIVES(getgid, group_id)
GIVES(getegid, group_id)
GIVES(getgroups, 0)

/* For one thread, as on Linux: C libraries repeat it in the others. */
static long become(uint32_t user, uint32_t group)
{
    TRY(twz_syscall(TWZ_SYS_SET_CREDENTIALS, user, group, 0));
    user_id = user;
    group_id = group;
    return 0;
}

SYSCALL(setuid, uint32_t id)
{
    return become(id, group_id);
}

SYSCALL(setgid, uint32_t id)
{
    return become(user_id, id);
}

static long give_thrice(uint32_t id, uint32_t *real, uint32_t *effective, uint32_t *saved)
{
    PUT(real, id);
    PUT(effective, id);
    return PUT(saved, id);
}

SYSCALL(getresuid, uint32_t *real, uint32_t *effective, uint32_t *saved)
{
    return give_thrice(user_id, real, effective, saved);
}

SYSCALL(getresgid, uint32_t *real, uint32_t *effective, uint32_t *saved)
{
    return give_thrice(group_id, real, effective, saved);
}
