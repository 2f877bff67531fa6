/* Debian's static libpmemobj calls libndctl and glibc's fts, and a static musl program can link
 * neither. A dynamically linked program needs none of this. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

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
