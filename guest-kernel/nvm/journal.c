/* The store's redo journal. A transaction gathers writes in DRAM, so giving up changes nothing.
 *
 * Commit: fence what was filled; write the journal; fence; write in place and write back; fence.
 * A torn journal fails its checksum, and the transaction before it is by then wholly in place.
 * The journal is never cleared. Applying it again is harmless, because metadata changes in no other
 * way, and what it freed stays free until the next commit. So a transaction must not allocate after
 * it has freed. */
#include "journal.h"

#include <twz/persist.h>

#include "../arch/host.h"
#include "../arch/locks.h"

struct twz_superblock *superblock;
static struct twz_journal pending;

void nvm_corrupt(void)
{
    panic("the store in NVM is corrupt");
}

bool nvm_map(uint64_t offset, uint64_t size)
{
    uint64_t start = (uint64_t)superblock - TWZ_DIRECT_MAP + offset;
    return map_direct(start, start + size);
}

void *nvm_at(uint64_t offset)
{
    if (offset < TWZ_PAGE_SIZE || offset >= superblock->size || offset % sizeof(uint64_t) != 0)
        nvm_corrupt();
    return (char *)superblock + offset;
}

static struct twz_journal_write *pending_write(const uint64_t *word)
{
    struct twz_journal_write *write = pending.writes;
    while (write < pending.writes + pending.count && write->offset != nvm_offset(word))
        write++;
    return write;
}

uint64_t journal_read(const uint64_t *word)
{
    const struct twz_journal_write *write = pending_write(word);
    return write < pending.writes + pending.count ? write->value : *word;
}

void journal_write(uint64_t *word, uint64_t value)
{
    struct twz_journal_write *write = pending_write(word);
    if (write == pending.writes + TWZ_JOURNAL_WRITES)
        panic("a transaction outgrew the journal");
    if (write == pending.writes + pending.count)
        pending.count++;
    *write = (struct twz_journal_write){nvm_offset(word), value};
}

void journal_fill(void *place, const void *contents, uint64_t size)
{
    uint64_t *to = place;
    const uint64_t *from = contents;
    if (from == NULL) {
#pragma unroll 8
        for (uint64_t i = 0; i < size / sizeof *to; i++)
            twz_ntstore(&to[i], 0);
    } else {
#pragma unroll 8
        for (uint64_t i = 0; i < size / sizeof *to; i++)
            twz_ntstore(&to[i], from[i]);
    }
}

static uint64_t checksum(const struct twz_journal *journal)
{
    uint64_t sum = journal->count;
    const uint64_t *words = &journal->writes[0].offset;
    for (uint64_t i = 0; i < 2 * journal->count; i++)
        sum = (__builtin_rotateleft64(sum, 29) ^ words[i]) * TWZ_JOURNAL_MULTIPLIER;
    return sum;
}

static void apply(const struct twz_journal *journal)
{
    const struct twz_journal_write *writes = journal->writes;
    for (uint64_t i = 0; i < journal->count; i++)
        *(uint64_t *)nvm_at(writes[i].offset) = writes[i].value;
    for (uint64_t i = 0; i < journal->count; i++)
        if (i == 0 || (writes[i].offset ^ writes[i - 1].offset) >= TWZ_CACHE_LINE)
            twz_clwb(nvm_at(writes[i].offset));
    twz_sfence();
}

void journal_commit(void)
{
    require_lock(LOCK_STORE);
    pending.checksum = checksum(&pending);
    uint64_t size = (char *)&pending.writes[pending.count] - (char *)&pending;
    twz_sfence();
    journal_fill(nvm_area(TWZ_AREA_JOURNAL), &pending,
                 (size + TWZ_CACHE_LINE - 1) & -TWZ_CACHE_LINE);
    twz_sfence();
    apply(&pending);
    pending.count = 0;
}

void journal_abort(void)
{
    pending.count = 0;
}

static void map_or_panic(uint64_t offset, uint64_t size)
{
    if (!nvm_map(offset, size))
        panic("DRAM is too small to index the NVM");
}

void journal_recover(uint64_t base, uint64_t size)
{
    superblock = direct(base);
    map_or_panic(0, sizeof *superblock);
    if (superblock->magic != TWZ_STORE_MAGIC || superblock->version != TWZ_STORE_VERSION ||
        superblock->size > size)
        panic("the NVM holds no store that this kernel knows");
    superblock->boot_count++;
    twz_persist(&superblock->boot_count, sizeof superblock->boot_count);

    const struct twz_journal *journal = nvm_area(TWZ_AREA_JOURNAL);
    map_or_panic(nvm_offset(journal), sizeof *journal);
    map_or_panic(nvm_offset(nvm_area(TWZ_AREA_ROOTS)), sizeof(struct twz_roots));
    if (journal->count > TWZ_JOURNAL_WRITES || journal->checksum != checksum(journal))
        return;
    for (uint64_t i = 0; i < journal->count; i++)
        map_or_panic(nvm_offset(nvm_at(journal->writes[i].offset)), sizeof(uint64_t));
    apply(journal);
}

void list_push(uint64_t *head, struct twz_links *member)
{
    uint64_t next = journal_read(head);
    journal_write(&member->next, next);
    journal_write(&member->previous, 0);
    if (next != 0)
        journal_write(&((struct twz_links *)nvm_at(next))->previous, nvm_offset(member));
    journal_write(head, nvm_offset(member));
}

void list_insert(struct twz_links *before, struct twz_links *member)
{
    list_push(&before->next, member);
    journal_write(&member->previous, nvm_offset(before));
}

void list_remove(uint64_t *head, const struct twz_links *member)
{
    uint64_t next = journal_read(&member->next);
    uint64_t previous = journal_read(&member->previous);
    journal_write(previous == 0 ? head : &((struct twz_links *)nvm_at(previous))->next, next);
    if (next != 0)
        journal_write(&((struct twz_links *)nvm_at(next))->previous, previous);
}
