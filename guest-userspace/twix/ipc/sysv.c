#include "sysv.h"

static long permit_use(const struct resource *resource, unsigned rights)
{
    const struct ipc_perm *own = &resource->rights;
    const struct actor *actor = this_actor();
    const uint32_t user = own_user(TWZ_EFFECTIVE);
    const unsigned shift = user == own->uid || user == own->cuid                           ? 6
                           : is_in_group(actor, own->gid) || is_in_group(actor, own->cgid) ? 3
                                                                                           : 0;
    return user == 0 || (own->mode >> shift & rights) == rights ? 0 : -EACCES;
}

long resource_by_key(const struct resources *all, key_t key, int flags, struct resource **found)
{
    struct resource *each = key == IPC_PRIVATE ? NULL : all->first;
    while (each != NULL && each->rights.key != key)
        each = each->next;
    *found = each;
    if (each == NULL)
        return key == IPC_PRIVATE || flags & IPC_CREAT ? 0 : -ENOENT;
    if (flags & IPC_CREAT && flags & IPC_EXCL)
        return -EEXIST;
    return permit_use(each, (flags | flags >> 3 | flags >> 6) & (R_OK | W_OK | X_OK));
}

long resource_by_id(const struct resources *all, int id, unsigned rights, struct resource **found)
{
    struct resource *each = all->first;
    while (each != NULL && each->id != id)
        each = each->next;
    *found = each;
    return each == NULL ? -EINVAL : permit_use(each, rights);
}

long resource_add(struct resources *all, struct resource *added, key_t key, int flags)
{
    const uint32_t user = own_user(TWZ_EFFECTIVE);
    const uint32_t group = this_thread()->task->identity.groups[TWZ_EFFECTIVE];
    *added = (struct resource){
        all->first, {key, user, group, user, group, flags & 0777}, all->made++, seconds_now()};
    all->first = added;
    return added->id;
}

void resource_remove(struct resources *all, struct resource *removed)
{
    struct resource **link = &all->first;
    while (*link != removed)
        link = &(*link)->next;
    *link = removed->next;
    announce(&all->changes);
}

long resource_owned(const struct resource *resource)
{
    const uint32_t user = own_user(TWZ_EFFECTIVE);
    return user == 0 || user == resource->rights.uid || user == resource->rights.cuid ? 0 : -EPERM;
}

long resource_set(struct resource *resource, const struct ipc_perm *given)
{
    struct ipc_perm wanted;
    GET(wanted, given);
    TRY(resource_owned(resource));
    if (wanted.uid == KEEP_ID || wanted.gid == KEEP_ID)
        return -EINVAL;
    resource->rights.uid = wanted.uid;
    resource->rights.gid = wanted.gid;
    resource->rights.mode = (resource->rights.mode & ~0777) | (wanted.mode & 0777);
    resource->changed = seconds_now();
    return 0;
}

long resource_await(struct resources *all, int id, uint64_t deadline)
{
    struct resource *found;
    const long result = await(&all->changes, deadline);
    if (resource_by_id(all, id, 0, &found) < 0)
        return -EIDRM;
    return result == -RESTART ? -RESTART_UNHANDLED : result == -ETIMEDOUT ? -EAGAIN : result;
}
