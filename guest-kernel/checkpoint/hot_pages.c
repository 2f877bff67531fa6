/* Hybrid copy. A page that faults often moves to DRAM, where it stays writable, and each pause
 * copies it if it is dirty. Its two frames in NVM then take turns as the backup. One that stays
 * clean moves back. A page goes to the same core in each pause, whose caches know it. */
#include "../arch/string.h"
#include "../mm/frames.h"
#include "page.h"

#define HOT_LIMIT 16384 /* checkpoint.hot_pages */

static struct page *hot[HOT_LIMIT];
static uint32_t count;
static _Alignas(64) bool any_cooled;

bool heat(struct page *page)
{
    if (++page->faults < checkpoint_settings.hot_faults || count >= checkpoint_settings.hot_pages ||
        count == HOT_LIMIT)
        return false;
    page->dram = frame_take();
    if (page->dram == 0)
        return false;
    page->idle = 0;
    page->seat = count;
    hot[count++] = page;
    return true;
}

void hot_remove(struct page *page)
{
    hot[page->seat] = hot[--count];
    hot[page->seat]->seat = page->seat;
    frame_release(page->dram);
    page->dram = 0;
    page->faults = 0;
}

static bool is_in_dram(const struct page *page)
{
    return (*page->leaf & PTE_FRAME) == page->dram;
}

/* The frame that the program used becomes the latest backup. It was written since the last
 * checkpoint, so the first backup has that one. */
static void warm(const struct page *page)
{
    memcpy(direct(page->dram), runtime_frame(page), TWZ_PAGE_SIZE);
    write_back(runtime_frame(page), TWZ_PAGE_SIZE);
    page->root->backups[1].version = committed() + 1;
    write_back(page->root, sizeof *page->root);
    *page->leaf = (*page->leaf & ~(PTE_FRAME | PTE_DIRTY)) | page->dram;
}

static void save(const struct page *page)
{
    volatile struct twz_backup *spare = root_spare(page->root);
    copy_to_nvm(nvm_at(spare->frame), direct(page->dram));
    spare->version = committed() + 1;
    write_back(page->root, sizeof *page->root);
    *page->leaf &= ~PTE_DIRTY;
}

/* Version 0 counts at once, so the second frame must hold the data first. */
static void cool(const struct page *page)
{
    root_t *root = page->root;
    if (root_spare(root)->version > committed())
        return;
    if (root_spare(root) == &root->backups[1]) {
        copy_to_nvm(runtime_frame(page), direct(page->dram));
        twz_sfence();
    }
    root->backups[1].version = 0;
    write_back(root, sizeof *root);
    *page->leaf = (*page->leaf & ~(PTE_FRAME | PTE_WRITE)) | physical_of(runtime_frame(page));
    any_cooled = true;
}

static void visit(struct page *page, struct page_work *work)
{
    if (!is_in_dram(page)) {
        warm(page);
        work->warmed++;
    } else if (*page->leaf & PTE_DIRTY) {
        save(page);
        page->idle = 0;
        work->hot_dirty++;
    } else if (++page->idle >= checkpoint_settings.cold_after) {
        cool(page);
    }
}

void copy_hot_pages(struct page_work *work)
{
    for (uint32_t seat = this_core()->number; seat < count; seat += core_count)
        visit(hot[seat], work);
}

void drop_cold_pages(void)
{
    report.hot = count;
    for (uint32_t seat = count; any_cooled && seat-- > 0;)
        if (!is_in_dram(hot[seat]))
            hot_remove(hot[seat]);
    report.cooled = report.hot - count;
    any_cooled = false;
}
