/* Users and groups. As on Linux they are a thread's, and C libraries repeat a change in the others.
 * The kernel holds them too, for /pfs. */
#include <linux/capability.h>

#include "../entry/task.h"

#define ALL_CAPABILITIES ((1UL << (CAP_LAST_CAP + 1)) - 1)

static struct twz_identity *own(void)
{
    return &this_thread()->task->identity;
}

void note_actor(struct thread *thread)
{
    const struct twz_identity *identity = &thread->task->identity;
    thread->actor = (struct actor){identity->users[TWZ_FOR_FILES], identity->groups[TWZ_FOR_FILES],
                                   &identity->supplementary};
}

long take_identity(const struct twz_identity *identity)
{
    TRY(twz_syscall(TWZ_SYS_SET_IDENTITY, (uintptr_t)identity, 0, 0));
    *own() = *identity;
    note_actor(this_thread());
    return 0;
}

bool act_as_real(bool real)
{
    if (own()->users[TWZ_FOR_FILES] == own()->users[TWZ_REAL] &&
        own()->groups[TWZ_FOR_FILES] == own()->groups[TWZ_REAL])
        return false;
    struct twz_identity acting = *own();
    if (real) {
        acting.users[TWZ_FOR_FILES] = acting.users[TWZ_REAL];
        acting.groups[TWZ_FOR_FILES] = acting.groups[TWZ_REAL];
    }
    twz_syscall(TWZ_SYS_SET_IDENTITY, (uintptr_t)&acting, 0, 0);
    this_thread()->actor.user = acting.users[TWZ_FOR_FILES];
    this_thread()->actor.group = acting.groups[TWZ_FOR_FILES];
    return true;
}

bool may_control(const struct task *task)
{
    const uint32_t user = own_user(TWZ_EFFECTIVE), *theirs = task->identity.users;
    return user == 0 || user == theirs[TWZ_REAL] || user == theirs[TWZ_EFFECTIVE];
}

enum kind { USERS, GROUPS };

static uint32_t *ids_in(struct twz_identity *identity, enum kind kind)
{
    return kind == USERS ? identity->users : identity->groups;
}

/* Among the first `roles` of them */
static bool may_take(enum kind kind, uint32_t id, unsigned roles)
{
    for (unsigned role = 0; role < roles; role++) {
        if (ids_in(own(), kind)[role] == id)
            return true;
    }
    return id == KEEP_ID || is_root();
}

static long set_three(enum kind kind, uint32_t real, uint32_t effective, uint32_t saved)
{
    const uint32_t given[] = {real, effective, saved};
    LOCKED;
    struct twz_identity wanted = *own();
    uint32_t *ids = ids_in(&wanted, kind);
    for (unsigned role = TWZ_REAL; role <= TWZ_SAVED; role++) {
        TRY(may_take(kind, given[role], TWZ_SAVED + 1) ? 0 : -EPERM);
        ids[role] = given[role] == KEEP_ID ? ids[role] : given[role];
    }
    ids[TWZ_FOR_FILES] = ids[TWZ_EFFECTIVE];
    return take_identity(&wanted);
}

static long set_one(enum kind kind, uint32_t id)
{
    const uint32_t *ids = ids_in(own(), kind);
    if (id == KEEP_ID)
        return -EINVAL;
    if (is_root())
        return set_three(kind, id, id, id);
    return id == ids[TWZ_REAL] || id == ids[TWZ_SAVED] ? set_three(kind, KEEP_ID, id, KEEP_ID)
                                                       : -EPERM;
}

static long set_two(enum kind kind, uint32_t real, uint32_t effective)
{
    const uint32_t *ids = ids_in(own(), kind);
    const bool saves = real != KEEP_ID || (effective != KEEP_ID && effective != ids[TWZ_REAL]);
    const uint32_t result = effective == KEEP_ID ? ids[TWZ_EFFECTIVE] : effective;
    if (!may_take(kind, real, TWZ_EFFECTIVE + 1))
        return -EPERM;
    return set_three(kind, real, effective, saves ? result : KEEP_ID);
}

/* It gives the old one, and never an error. */
static long set_for_files(enum kind kind, uint32_t id)
{
    LOCKED;
    struct twz_identity wanted = *own();
    const uint32_t old = ids_in(&wanted, kind)[TWZ_FOR_FILES];
    ids_in(&wanted, kind)[TWZ_FOR_FILES] = id;
    if (id != KEEP_ID && may_take(kind, id, TWZ_ROLES))
        take_identity(&wanted);
    return old;
}

static long get_three(enum kind kind, uint32_t *real, uint32_t *effective, uint32_t *saved)
{
    const uint32_t *ids = ids_in(own(), kind);
    PUT(real, ids[TWZ_REAL]);
    PUT(effective, ids[TWZ_EFFECTIVE]);
    return PUT(saved, ids[TWZ_SAVED]);
}

#define CALLS_ON(id, kind)                                                                         \
    SYSCALL(get##id, void)                                                                         \
    {                                                                                              \
        return ids_in(own(), kind)[TWZ_REAL];                                                      \
    }                                                                                              \
    SYSCALL(gete##id, void)                                                                        \
    {                                                                                              \
        return ids_in(own(), kind)[TWZ_EFFECTIVE];                                                 \
    }                                                                                              \
    SYSCALL(getres##id, uint32_t *real, uint32_t *effective, uint32_t *saved)                      \
    {                                                                                              \
        return get_three(kind, real, effective, saved);                                            \
    }                                                                                              \
    SYSCALL(set##id, uint32_t wanted)                                                              \
    {                                                                                              \
        return set_one(kind, wanted);                                                              \
    }                                                                                              \
    SYSCALL(setre##id, uint32_t real, uint32_t effective)                                          \
    {                                                                                              \
        return set_two(kind, real, effective);                                                     \
    }                                                                                              \
    SYSCALL(setres##id, uint32_t real, uint32_t effective, uint32_t saved)                         \
    {                                                                                              \
        return set_three(kind, real, effective, saved);                                            \
    }                                                                                              \
    SYSCALL(setfs##id, uint32_t wanted)                                                            \
    {                                                                                              \
        return set_for_files(kind, wanted);                                                        \
    }
CALLS_ON(uid, USERS)
CALLS_ON(gid, GROUPS)

SYSCALL(getgroups, int room, uint32_t *out)
{
    const struct twz_groups *groups = &own()->supplementary;
    if (room < 0 || (room != 0 && (uint32_t)room < groups->count))
        return -EINVAL;
    TRY(room == 0 ? 0 : copy(out, groups->ids, groups->count * sizeof *out));
    return groups->count;
}

SYSCALL(setgroups, unsigned count, const uint32_t *given)
{
    if (!is_root())
        return -EPERM;
    if (count > TWZ_MAX_GROUPS)
        return LACKS("more than 64 supplementary groups", EINVAL);
    LOCKED;
    struct twz_identity wanted = *own();
    uint32_t *ids = wanted.supplementary.ids;
    wanted.supplementary.count = count;
    for (unsigned n = 0, place; n < count; n++) { /* Linux sorts them. */
        uint32_t id;
        GET(id, &given[n]);
        TRY(id == KEEP_ID ? -EINVAL : 0);
        for (place = n; place > 0 && ids[place - 1] > id; place--)
            ids[place] = ids[place - 1];
        ids[place] = id;
    }
    return take_identity(&wanted);
}

/* Root has them all, and others have none. */
SYSCALL(capget, struct __user_cap_header_struct *given, struct __user_cap_data_struct *out)
{
    struct __user_cap_header_struct header;
    GET(header, given);
    if (header.version != _LINUX_CAPABILITY_VERSION_3) {
        header.version = _LINUX_CAPABILITY_VERSION_3;
        PUT(given, header);
        return out == NULL ? 0 : -EINVAL;
    }
    LOCKED;
    const struct task *task = task_find(header.pid);
    if (task == NULL || out == NULL)
        return out == NULL ? 0 : header.pid < 0 ? -EINVAL : -ESRCH;
    const uint32_t *users = task->identity.users;
    const bool may_return = !users[TWZ_REAL] || !users[TWZ_EFFECTIVE] || !users[TWZ_SAVED];
    const uint64_t effective = users[TWZ_EFFECTIVE] == 0 ? ALL_CAPABILITIES : 0;
    const uint64_t permitted = may_return ? ALL_CAPABILITIES : 0;
    const struct __user_cap_data_struct sets[] = {{effective, permitted},
                                                  {effective >> 32, permitted >> 32}};
    return PUT(out, sets);
}

SYSCALL(capset, void)
{
    return LACKS("capabilities", EPERM);
}
