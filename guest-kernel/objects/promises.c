#include "promises.h"

#include <twz/abi/syscall.h>
#include <twz/persist.h>

#include "../arch/page_table.h"
#include "../mm/frames.h"
#include "../nvm/allocator.h"
#include "../nvm/page_index.h"
#include "pages.h"

#define PAGES_A_TABLE 128 /* with a margin: tables and nodes take about 1 in 500 */
#define FIRST_TABLES 16

static uint64_t promised[2]; /* of DRAM and of NVM */

static bool is_in_nvm(const struct object *object)
{
    return object->record != NULL || object->checkpointed;
}

static uint64_t with_tables(uint64_t pages)
{
    return pages == 0 ? 0 : pages + pages / PAGES_A_TABLE + FIRST_TABLES;
}

static bool has_free(uint64_t pages, bool in_nvm)
{
    return in_nvm ? buddy_has_free(pages) : frames_free() >= pages;
}

uint64_t unpromised(uint64_t free, bool in_nvm)
{
    const uint64_t held = with_tables(promised[in_nvm]);
    return free > held ? free - held : 0;
}

static void note(struct object *object, uint64_t end, uint64_t pages)
{
    promised[is_in_nvm(object)] += pages - object->promised;
    object->promised = pages;
    object->promise_end = end;
}

static uint64_t absent_below(struct object *object, uint64_t end)
{
    return (end - TWZ_NULL_PAGE_SIZE) / TWZ_PAGE_SIZE -
           pages_count(object, TWZ_NULL_PAGE_SIZE, end);
}

static bool record(struct object *object, uint64_t end)
{
    uint64_t frame = index_find(object->record, 0);
    if (end == TWZ_NULL_PAGE_SIZE) {
        index_remove(object->record, 0);
        return true;
    }
    frame = frame != 0 ? frame : index_add(object->record, 0, NULL);
    if (frame != 0) {
        struct twz_promise *kept = direct(frame);
        kept->end = end;
        __atomic_store_n(&kept->magic, TWZ_PROMISE_MAGIC, __ATOMIC_RELEASE);
        twz_persist(kept, sizeof *kept);
    }
    return frame != 0;
}

int promise_make(struct object *object, uint64_t end)
{
    const bool in_nvm = is_in_nvm(object);
    const uint64_t pages = absent_below(object, end);
    const uint64_t in_all = promised[in_nvm] - object->promised + pages;
    if ((end > object->promise_end && pages != 0 && !has_free(with_tables(in_all) + 1, in_nvm)) ||
        (object->record != NULL && !record(object, pages == 0 ? TWZ_NULL_PAGE_SIZE : end)))
        return -TWZ_ENOSPC;
    note(object, end, pages);
    return 0;
}

void promise_recover(struct object *object)
{
    const uint64_t frame = index_find(object->record, 0);
    const struct twz_promise *kept = direct(frame);
    if (frame != 0 && kept->magic == TWZ_PROMISE_MAGIC && kept->end > TWZ_NULL_PAGE_SIZE &&
        kept->end <= TWZ_SLOT_SIZE)
        note(object, kept->end, absent_below(object, kept->end));
}

void promise_drop(struct object *object)
{
    note(object, 0, 0);
}

bool any_promise(void)
{
    return (promised[0] | promised[1]) != 0;
}

bool promises_allow(const struct object *object, uint64_t offset, bool fresh)
{
    const bool in_nvm = is_in_nvm(object);
    if (promised[in_nvm] == 0 || !is_alone())
        return promised[in_nvm] == 0;
    /* A view's pages are like tables: reaching the promised ones needs them. */
    return object->flags & TWZ_VIEW_OBJECT ||
           (fresh && object->promised != 0 && offset < object->promise_end) ||
           has_free(with_tables(promised[in_nvm]) + 1, in_nvm);
}

void promise_kept(struct object *object, uint64_t offset)
{
    if (object->promised != 0 && offset < object->promise_end)
        note(object, object->promise_end, object->promised - 1);
}
