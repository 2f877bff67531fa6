/* Page tables, and the kernel's half of the address space. */
#include "paging.h"

#include "../arch/host.h"
#include "../arch/layout.h"
#include "../arch/string.h"
#include "frames.h"

static uint64_t kernel_root;

uint64_t *table_entry(uint64_t table, enum level from, enum level to, uint64_t address, bool create)
{
    for (unsigned level = from;; level -= 9) {
        uint64_t *entry = (uint64_t *)direct(table) + (address >> level & 511);
        if (level == to)
            return entry;
        if (!(*entry & PTE_PRESENT)) {
            uint64_t frame = create ? frame_allocate() : 0;
            if (frame == 0)
                return NULL;
            /* Lower levels restrict. Another core may have come first. */
            if (!__sync_bool_compare_and_swap(entry, 0, frame | pte_rights(TWZ_RIGHTS) | PTE_USER))
                frame_release(frame);
        }
        table = *entry & PTE_FRAME;
    }
}

uint64_t *kernel_entry(enum level to, uint64_t address, bool create)
{
    return table_entry(kernel_root, LEVEL_ROOT, to, address, create);
}

static bool map_large(uint64_t address, uint64_t physical, uint64_t bits)
{
    uint64_t *entry = kernel_entry(LEVEL_LARGE, address, true);
    if (entry != NULL)
        *entry = physical | bits | PTE_LARGE | PTE_GLOBAL;
    return entry != NULL;
}

bool map_direct(uint64_t start, uint64_t end)
{
    for (uint64_t page = start & -LARGE_PAGE; page < end; page += LARGE_PAGE)
        if (!map_large((uint64_t)direct(page), page, pte_rights(TWZ_RW)))
            return false;
    return true;
}

uint64_t root_create(void)
{
    const uint64_t half = TWZ_PAGE_SIZE / 2;
    uint64_t root = frame_allocate();
    if (root != 0)
        memcpy(direct(root + half), direct(kernel_root + half), half);
    return root;
}

void root_load(uint64_t root)
{
    __asm__ volatile("mov %0, %%cr3" : : "r"(root != 0 ? root : kernel_root) : "memory");
}

/* Roots copy the kernel's entries, so all that it will ever use must exist first. */
static bool reserve_root_entries(uint64_t nvm_end)
{
    for (uint64_t physical = 0; physical < nvm_end; physical += 1UL << LEVEL_ROOT)
        if (kernel_entry(LEVEL_SLOT, (uint64_t)direct(physical), true) == NULL)
            return false;
    return kernel_entry(LEVEL_SLOT, TWZ_PROTECTED_BASE, true) != NULL;
}

void paging_init(uint64_t dram_size, uint64_t nvm_end)
{
    kernel_root = frame_allocate();
    if (kernel_root == 0 || !reserve_root_entries(nvm_end) || !map_direct(0, dram_size) ||
        !map_large((uint64_t)direct(APIC_PHYSICAL), APIC_PHYSICAL,
                   pte_rights(TWZ_RW) | PTE_UNCACHED) ||
        !map_large(KERNEL_BASE + KERNEL_TEXT, KERNEL_TEXT, pte_rights(TWZ_READ | TWZ_EXEC)) ||
        !map_large(KERNEL_BASE + KERNEL_DATA, KERNEL_DATA, pte_rights(TWZ_RW)))
        panic("DRAM is too small for the kernel's page tables");
    root_load(0);
}
