#ifndef KERNEL_PAGING_H
#define KERNEL_PAGING_H

#include "../arch/page_table.h"

/* The entry for `address` at level `to`, below a table of level `from`. NULL if a table on the way
 * is absent and `create` is false, or if DRAM is full. */
uint64_t *table_entry(uint64_t table, enum level from, enum level to, uint64_t address,
                      bool create);
/* The same, in the kernel's half, which all address spaces share */
uint64_t *kernel_entry(enum level to, uint64_t address, bool create);

void paging_init(uint64_t dram_size, uint64_t nvm_end);
bool map_direct(uint64_t start, uint64_t end);
/* A new root table that has only the kernel's half, or 0 */
uint64_t root_create(void);
/* With 0, the kernel's own */
void root_load(uint64_t root);

#endif
