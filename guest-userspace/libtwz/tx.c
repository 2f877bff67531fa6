/* The log is a stack of records, each its old data and then a trailer.
 *
 * Record: write it; write back; fence; raise `used`; write back; fence.
 * Commit: write back all that is recorded; fence; zero `used`; write back; fence.
 * Undo:   restore from the last record to the first, and end as a commit does. It can be repeated.
 */
#include <twz/checkpoint.h>
#include <twz/object.h>
#include <twz/persist.h>
#include <twz/pointer.h>
#include <twz/string.h>
#include <twz/tx.h>

struct trailer {
    twz_ptr place;
    uint32_t size;
    uint32_t saved; /* bytes of log before the trailer; 0 if there is nothing to restore */
};

static void set_used(struct twz_tx *tx, uint64_t used)
{
    twz_sfence();
    tx->used = used;
    twz_persist(&tx->used, sizeof tx->used);
}

/* A power cut takes volatile objects with it. */
static bool still_exists(const void *place)
{
    return twz_wake(twz_obj_base(place), 0) >= 0;
}

/* Records often share lines, so a commit remembers some that it has written back. */
#define REMEMBERED_BITS 4

static void write_back_once(uintptr_t *done, const void *start, size_t size)
{
    uintptr_t end = (uintptr_t)start + size;
    for (uintptr_t line = (uintptr_t)start & -TWZ_CACHE_LINE; line < end; line += TWZ_CACHE_LINE) {
        uintptr_t *seen = &done[line * 0x9e3779b97f4a7c15 >> (64 - REMEMBERED_BITS)];
        if (*seen != line)
            twz_clwb((const void *)line);
        *seen = line;
    }
}

static void finish(struct twz_tx *tx, bool undo)
{
    if (tx->used == 0)
        return;
    uintptr_t done[1 << REMEMBERED_BITS] = {0};
    for (uint64_t at = tx->used; at >= sizeof(struct trailer) && at <= sizeof tx->log;) {
        const struct trailer *trailer = (const struct trailer *)&tx->log[at] - 1;
        at -= sizeof *trailer + trailer->saved;
        void *place = twz_ptr_load(&trailer->place);
        if (place == NULL || (undo && (trailer->saved == 0 || at > sizeof tx->log ||
                                       (trailer->place >= TWZ_SLOT_SIZE && !still_exists(place)))))
            continue;
        if (undo) {
            memcpy(place, &tx->log[at], trailer->size);
            twz_write_back(place, trailer->size);
        } else {
            write_back_once(done, place, trailer->size);
        }
    }
    set_used(tx, 0);
}

void twz_tx_begin(struct twz_tx *tx)
{
    twz_checkpoint_hold();
    twz_mutex_lock(&tx->lock);
    finish(tx, true);
    tx->sequence++;
}

static void end(struct twz_tx *tx)
{
    twz_mutex_unlock(&tx->lock);
    twz_checkpoint_release();
}

void twz_tx_recover(struct twz_tx *tx)
{
    twz_tx_begin(tx);
    end(tx);
}

static int append(struct twz_tx *tx, const void *data, size_t size, bool save)
{
    if (size > TWZ_SLOT_SIZE - (uintptr_t)data % TWZ_SLOT_SIZE)
        return -TWZ_EINVAL;
    size_t saved = save ? (size + 15) & -16UL : 0;
    if (saved + sizeof(struct trailer) > sizeof tx->log - tx->used)
        return -TWZ_ENOSPC;
    char *record = &tx->log[tx->used];
    struct trailer *trailer = (struct trailer *)(record + saved);
    int error = twz_ptr_store(&trailer->place, data, TWZ_RW);
    if (error != 0)
        return error;
    trailer->size = size;
    trailer->saved = saved;
    memcpy(record, data, save ? size : 0);
    twz_write_back(record, saved + sizeof *trailer);
    set_used(tx, tx->used + saved + sizeof *trailer);
    return 0;
}

int twz_tx_record(struct twz_tx *tx, const void *data, size_t size)
{
    return append(tx, data, size, true);
}

int twz_tx_include(struct twz_tx *tx, const void *data, size_t size)
{
    return append(tx, data, size, false);
}

void twz_tx_commit(struct twz_tx *tx)
{
    finish(tx, false);
    end(tx);
}

void twz_tx_abort(struct twz_tx *tx)
{
    finish(tx, true);
    end(tx);
}
