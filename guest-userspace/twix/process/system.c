/* What a program can ask about the machine and about itself. */
#include <linux/capability.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "../fs/file.h"

static SHARED uint64_t random_state;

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

SYSCALL(getrandom, char *buffer, size_t size, unsigned flags)
{
    if (flags & ~(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE) ||
        (flags & GRND_RANDOM && flags & GRND_INSECURE))
        return -EINVAL;
    size = least(size, TRANSFER_LIMIT);
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = random_word();
        TRY(copy(buffer + done, &word, least(sizeof word, size - done)));
    }
    return (long)size;
}

SYSCALL(uname, struct utsname *out)
{
    static const struct utsname names = {"Linux", HOST_NAME, RELEASE, "twix", "x86_64", "(none)"};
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

static long set_name(const char *given)
{
    char name[NAME_SIZE] = {0};
    long length = copy_text(name, given, NAME_SIZE - 1);
    TRY(length == -ENAMETOOLONG ? 0 : length);
    return PUT(this_thread()->task->name, name);
}

SYSCALL(prctl, int option, uint64_t argument)
{
    struct process *process = this_process;
    void *out = (void *)argument;
    LOCKED;
    const int adopts = process->adopts;
    switch (option) {
    case PR_GET_NAME:
        return PUT(out, this_thread()->task->name);
    case PR_SET_NAME:
        return set_name(out);
    case PR_GET_PDEATHSIG:
        return PUT(out, process->death_signal);
    case PR_SET_PDEATHSIG:
        TRY(argument > TWZ_SIGNALS ? -EINVAL : 0);
        process->death_signal = (int)argument;
        return 0;
    case PR_GET_CHILD_SUBREAPER:
        return PUT(out, adopts);
    case PR_SET_CHILD_SUBREAPER:
        process->adopts = argument != 0;
        return 0;
    case PR_GET_DUMPABLE:
        return !process->undumpable;
    case PR_SET_DUMPABLE:
        TRY(argument > 1 ? -EINVAL : 0);
        process->undumpable = argument == 0;
        return 0;
    case PR_GET_NO_NEW_PRIVS:
        return process->no_new_privileges;
    case PR_SET_NO_NEW_PRIVS: /* No program gains any, in any case. */
        TRY(argument != 1 ? -EINVAL : 0);
        process->no_new_privileges = true;
        return 0;
    case PR_CAPBSET_READ:
        return argument <= CAP_LAST_CAP ? 1 : -EINVAL;
    case PR_GET_KEEPCAPS:
    case PR_GET_SECCOMP:
        return 0;
    default:
        return LACKS("an option of prctl", EINVAL);
    }
}

SYSCALL(personality, unsigned wanted)
{
    /* Addresses are never random. */
    const bool is_ours = wanted == UINT32_MAX || (wanted & ~ADDR_NO_RANDOMIZE) == PER_LINUX;
    return is_ours ? ADDR_NO_RANDOMIZE : LACKS("other personalities", EINVAL);
}
