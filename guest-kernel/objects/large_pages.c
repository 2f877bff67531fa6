#include "large_pages.h"

#include "../mm/frames.h"
#include "page_locks.h"

static bool is_in_row(const uint64_t *leaves, uint64_t number)
{
    return leaves[number % TABLE_ENTRIES] == leaves[0] + number % TABLE_ENTRIES * TWZ_PAGE_SIZE;
}

/* Checkpoints and the file system's windows follow each page's writes by its leaf. */
bool large_page_try(struct object *object, uint64_t offset)
{
    uint64_t *entry = (uint64_t *)direct(object->directory) + offset / LARGE_PAGE;
    if (object->checkpointed || object->lent || *entry == 0 || *entry & PTE_LARGE)
        return true;
    const uint64_t *leaves = direct(*entry & PTE_FRAME);
    const uint64_t needed = PTE_PRESENT | PTE_DIRTY;
    if ((leaves[0] & (needed | (PTE_FRAME & (LARGE_PAGE - 1)))) != needed)
        return true;
    /* From the page on, since the next is the likeliest to be absent */
    for (uint64_t count = 1; count <= TABLE_ENTRIES; count++)
        if (!is_in_row(leaves, offset / TWZ_PAGE_SIZE + count))
            return true;
    if (!owns(rank_of(object)))
        return false;
    if (object->set_aside == 0)
        object->set_aside = frame_allocate();
    if (object->set_aside != 0) {
        ((uint64_t *)direct(object->set_aside))[offset / LARGE_PAGE] = *entry;
        __atomic_store_n(entry, leaves[0] | PTE_LARGE, __ATOMIC_RELEASE);
    }
    return true;
}

void large_pages_end(struct object *object)
{
    if (object->set_aside == 0)
        return;
    for (uint64_t offset = 0; offset < TWZ_SLOT_SIZE; offset += LARGE_PAGE)
        large_page_split(object, offset);
    frame_release(object->set_aside);
    object->set_aside = 0;
}
