/* In place of lib/links.h: a link is libpmemobj's 128-bit PMEMoid. */
#ifndef SQLITE_PMDK_LINKS_H
#define SQLITE_PMDK_LINKS_H

#include <libpmemobj.h>

#define INLINE static inline __attribute__((always_inline))

/* An integer, since the tree compares links with 0 */
typedef unsigned __int128 link_t __attribute__((aligned(8)));

struct links {
    char *base;
    uint64_t pool;
};

INLINE void *link_load(struct links links, const link_t *place)
{
    (void)links;
    return pmemobj_direct((PMEMoid){.pool_uuid_lo = *place, .off = *place >> 64});
}

/* Not by pmemobj_oid, whose search a tree written for PMEMoids would not need */
INLINE int link_store(struct links links, link_t *place, const void *target, uint64_t file)
{
    (void)file;
    *place = target == NULL ? 0 : (link_t)((const char *)target - links.base) << 64 | links.pool;
    return 0;
}

#define RB_RECORD(tx, data, size) pmemobj_tx_xadd_range_direct(data, size, POBJ_XADD_NO_ABORT)

#endif
