/* Sends a call on paths to /pfs if they lead there. The usual ways in, a path that starts with
 * "/pfs" and one from a directory below it, need no lock. Any other is found by twix's own walk. */
#include "pfs.h"

#define MOUNT "/pfs"
#define MOUNT_LENGTH (sizeof MOUNT - 1)
#define TURN_LIMIT 40

SHARED struct inode *pfs_mount;
bool uses_pfs;

static bool has_two_ways(const struct route *route)
{
    return route->operation >= PFS_LINK;
}

static char *rest_of(unsigned way)
{
    return thread_scratch() + way * PATH_MAX;
}

/* twix itself serves a FIFO or device below /pfs, but the attributes stay there. */
static __attribute__((cold)) pfs_handle node_handle_at(int descriptor)
{
    const struct file *file = file_at(descriptor);
    return file == NULL || file->inode->system != &pfs_nodes ? 0 : file->inode->handle;
}

static inline bool starts_in_pfs(const struct way *way, struct pfs_path *path)
{
    char head[MOUNT_LENGTH + 1];
    long length = copy_text(head, *way->path, sizeof head);
    if ((length < 0 && length != -ENAMETOOLONG) || (length == 0 && !(way->flags & AT_EMPTY_PATH)))
        return false;
    path->follow = (way->flags & AT_SYMLINK_NOFOLLOW) == 0;
    if (head[0] == '/') {
        path->from = 0;
        path->text = *way->path + MOUNT_LENGTH;
        return __builtin_memcmp(head, MOUNT, MOUNT_LENGTH) == 0 &&
               (head[MOUNT_LENGTH] == '/' || head[MOUNT_LENGTH] == 0);
    }
    path->from = *way->directory == AT_FDCWD ? working_handle : handle_at(*way->directory);
    if (path->from == 0)
        path->from = node_handle_at(*way->directory);
    path->text = *way->path;
    return path->from != 0;
}

/* Gives 1 if the way reaches /pfs, and now starts there. */
static long cross(struct route *route, unsigned number)
{
    struct way *way = &route->ways[number];
    struct place place;
    char *to = rest_of(number);
    long result = resolve(*way->directory, *way->path, way->flags, &place);
    if (result != -CROSSES)
        return result;
    const char *rest = place.rest;
    while (*rest == '/')
        rest++;
    *way->path = to;
    *way->directory = place.through;
    way->flags |= AT_EMPTY_PATH;
    size_t prefix = place.through == AT_MOUNT ? MOUNT_LENGTH + 1 : 0;
    memcpy(to, MOUNT "/", prefix);
    TRY(copy_text(to + prefix, rest, PATH_MAX - prefix));
    uses_pfs = true;
    return 1;
}

static long cross_locking(struct route *route, unsigned number)
{
    if (route->locked)
        return cross(route, number);
    LOCKED;
    return cross(route, number);
}

bool route_crosses(struct route *route)
{
    return cross_locking(route, 0) > 0 || (has_two_ways(route) && cross_locking(route, 1) > 0);
}

static bool has_left(struct route *route, long result, unsigned first)
{
    if (result != -PFS_LEAVES && result != -(PFS_LEAVES + 1))
        return false;
    unsigned number = first + (result != -PFS_LEAVES);
    *route->ways[number].path = rest_of(number);
    return true;
}

/* Only one of two paths starts in /pfs. Gives 0 if either then turns out to cross. */
static __attribute__((cold)) long reconcile(struct route *route, const struct pfs_path *path,
                                            unsigned inside)
{
    struct pfs_request probe = {.paths = {*path}};
    if (TRY(cross_locking(route, 1 - inside)) > 0)
        return 0;
    long result = pfs_call(PFS_ACCESS, (uintptr_t)&probe, 0, 0);
    return has_left(route, result, inside) ? 0 : -EXDEV;
}

long route_to_pfs(struct route *route)
{
    struct pfs_request request;
    request.a = route->a;
    request.b = route->b;
    request.paths[0].rest = rest_of(0);
    request.paths[1].rest = rest_of(1);
    while (route->turns++ <= TURN_LIMIT) {
        bool first = starts_in_pfs(&route->ways[0], &request.paths[0]);
        bool second =
            has_two_ways(route) ? starts_in_pfs(&route->ways[1], &request.paths[1]) : first;
        if (!first && !second)
            return -ELSEWHERE;
        if (first != second) {
            TRY(reconcile(route, &request.paths[second], second));
            continue;
        }
        long result = pfs_call(route->operation, (uintptr_t)&request, 0, 0);
        if (!has_left(route, result, 0))
            return result;
    }
    return -ELOOP;
}
