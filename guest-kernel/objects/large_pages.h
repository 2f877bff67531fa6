/* 2 MiB pages. When an object's leaves there map frames in a row with equal rights, the directory
 * maps them as one. The leaves stay the record, and their table comes back before any changes. */
#ifndef KERNEL_LARGE_PAGES_H
#define KERNEL_LARGE_PAGES_H

#include "../arch/page_table.h"
#include "object.h"

/* The table of leaves for that entry of the directory, which is not 0 */
static inline uint64_t *leaves_at(const struct object *object, uint64_t number)
{
    /* Once, as another core may be changing it */
    uint64_t entry =
        __atomic_load_n((uint64_t *)direct(object->directory) + number, __ATOMIC_ACQUIRE);
    if (entry & PTE_LARGE)
        entry = ((uint64_t *)direct(object->set_aside))[number];
    return direct(entry & PTE_FRAME);
}

/* TLBs may keep the large page, which is true until a leaf changes. */
static inline void large_page_split(const struct object *object, uint64_t offset)
{
    uint64_t *entry = (uint64_t *)direct(object->directory) + offset / LARGE_PAGE;
    if (object->set_aside != 0 && *entry & PTE_LARGE)
        *entry = ((uint64_t *)direct(object->set_aside))[offset / LARGE_PAGE];
}

/* After a page there was mapped. False if one is due, but the object is not owned. */
bool large_page_try(struct object *object, uint64_t offset);
void large_pages_end(struct object *object);

#endif
