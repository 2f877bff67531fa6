/* What Debian's libpmemobj expects, and a static musl program on a small kernel lacks */
#ifdef PACKAGE_PMDK
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A pool's ID comes from this file. A fixed one also makes runs repeat. */
#define UUID_FILE "/proc/sys/kernel/random/uuid"
#define UUID "74777a73-696d-4073-916c-697465706d6b\n"

int real_open(const char *path, int flags, mode_t mode) __asm__("__real_open");
int wrapped_open(const char *path, int flags, mode_t mode) __asm__("__wrap_open");

int wrapped_open(const char *path, int flags, mode_t mode)
{
    int ends[2];
    if (strcmp(path, UUID_FILE) != 0)
        return real_open(path, flags, mode);
    if (pipe(ends) != 0 || write(ends[1], UUID, strlen(UUID)) < 0 || close(ends[1]) != 0)
        return -1;
    return ends[0];
}

/* Opening an old pool looks for its DIMMs. This is libndctl on a machine that lists none. */
int ndctl_new(void **context)
{
    *context = NULL;
    return 0;
}

void *ndctl_bus_get_first(void *context)
{
    (void)context;
    return NULL;
}

void *ndctl_unref(void *context)
{
    (void)context;
    return NULL;
}

/* libpmem would search /sys for eADR. When it cannot, it always flushes, as libtwz does. */
void *fts_open(char *const *paths, int options, void *compare)
{
    (void)paths, (void)options, (void)compare;
    errno = ENOSYS;
    return NULL;
}

/* These serve device DAX, bad blocks and pools in directories. A pool in one file calls none of
 * them, and if it did the run would fail here. */
#define ABSENT(name)                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
        fputs("libpmemobj called " #name ", which this program lacks\n", stderr);                  \
        exit(1);                                                                                   \
    }

ABSENT(daxctl_dev_get_devname)
ABSENT(daxctl_dev_get_first)
ABSENT(daxctl_dev_get_next)
ABSENT(fts_close)
ABSENT(fts_read)
ABSENT(ndctl_btt_get_block_device)
ABSENT(ndctl_bus_cmd_new_ars_cap)
ABSENT(ndctl_bus_cmd_new_clear_error)
ABSENT(ndctl_bus_get_next)
ABSENT(ndctl_bus_get_provider)
ABSENT(ndctl_cmd_ars_cap_get_range)
ABSENT(ndctl_cmd_clear_error_get_cleared)
ABSENT(ndctl_cmd_submit)
ABSENT(ndctl_cmd_unref)
ABSENT(ndctl_dax_get_align)
ABSENT(ndctl_dax_get_daxctl_region)
ABSENT(ndctl_dax_get_resource)
ABSENT(ndctl_dax_get_size)
ABSENT(ndctl_dimm_get_dirty_shutdown)
ABSENT(ndctl_dimm_get_unique_id)
ABSENT(ndctl_namespace_get_block_device)
ABSENT(ndctl_namespace_get_btt)
ABSENT(ndctl_namespace_get_dax)
ABSENT(ndctl_namespace_get_first)
ABSENT(ndctl_namespace_get_first_badblock)
ABSENT(ndctl_namespace_get_mode)
ABSENT(ndctl_namespace_get_next)
ABSENT(ndctl_namespace_get_next_badblock)
ABSENT(ndctl_namespace_get_pfn)
ABSENT(ndctl_namespace_get_resource)
ABSENT(ndctl_namespace_get_size)
ABSENT(ndctl_pfn_get_block_device)
ABSENT(ndctl_pfn_get_resource)
ABSENT(ndctl_pfn_get_size)
ABSENT(ndctl_region_get_bus)
ABSENT(ndctl_region_get_first)
ABSENT(ndctl_region_get_first_badblock)
ABSENT(ndctl_region_get_first_dimm)
ABSENT(ndctl_region_get_id)
ABSENT(ndctl_region_get_next)
ABSENT(ndctl_region_get_next_badblock)
ABSENT(ndctl_region_get_next_dimm)
ABSENT(ndctl_region_get_numa_node)
ABSENT(ndctl_region_get_resource)
#endif
