#ifndef KERNEL_NVM_JOURNAL_H
#define KERNEL_NVM_JOURNAL_H

#include <twz/abi/store.h>

#include "../mm/paging.h"

extern struct twz_superblock *superblock; /* NULL on a machine without NVM */

/* Checks the superblock, and finishes the last transaction. */
void journal_recover(uint64_t base, uint64_t size);
_Noreturn void nvm_corrupt(void);
/* Makes part of the NVM reachable. It is mapped as it is used, so that its size does not slow the
 * boot. False if DRAM is full. */
bool nvm_map(uint64_t offset, uint64_t size);
void *nvm_at(uint64_t offset);

static inline uint64_t nvm_offset(const void *place)
{
    return (const char *)place - (const char *)superblock;
}

static inline void *nvm_area(enum twz_area area)
{
    return nvm_at(superblock->areas[area].offset);
}

/* All of the store's metadata is written through these, under LOCK_STORE. */
uint64_t journal_read(const uint64_t *word);
void journal_write(uint64_t *word, uint64_t value);
/* Fills memory that this transaction allocated; with NULL, zeroes it. */
void journal_fill(void *place, const void *contents, uint64_t size);
void journal_commit(void);
void journal_abort(void);

void list_push(uint64_t *head, struct twz_links *member);
void list_insert(struct twz_links *before, struct twz_links *member);
void list_remove(uint64_t *head, const struct twz_links *member);

#endif
