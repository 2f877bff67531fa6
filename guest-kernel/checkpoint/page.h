/* What DRAM knows of checkpointed pages and their tables. */
#ifndef KERNEL_CHECKPOINT_PAGE_H
#define KERNEL_CHECKPOINT_PAGE_H

#include "internal.h"

struct page {
    struct link written; /* in a core's list, if it is in NVM and may be written */
    root_t *root;
    uint64_t *leaf;
    uint64_t dram;   /* its frame, from when it is found to be hot */
    uint32_t faults; /* since it was last hot */
    uint32_t idle;   /* checkpoints since it was written, while it is hot */
    uint32_t seat;   /* among the hot ones */
};

/* Beside a table of leaves */
struct table {
    struct node node; /* for its protections */
    uint64_t serial, offset;
    const uint64_t *leaves;
    struct page **pages;
};

static inline void *runtime_frame(const struct page *page)
{
    return nvm_at(page->root->backups[1].frame);
}

static inline uint64_t physical_of(const void *place)
{
    return (uint64_t)place - TWZ_DIRECT_MAP;
}

/* What one core does to pages in a pause */
struct page_work {
    uint64_t cycles, hot_dirty, warmed;
};

/* tracking.c */
/* A null `from` gives zeros. It is durable after the next fence. */
void copy_to_nvm(void *to, const void *from);
struct table *table_for(const struct object *object, uint64_t offset, uint64_t *leaf);
/* For a restore. False if DRAM is full. */
bool tracked_adopt(const struct object *object, uint64_t offset, uint64_t *leaf, root_t *root);
/* Ends the writing of this core's pages. */
void close_written_pages(void);
void describe_pages(void);

/* hot_pages.c */
/* Whether the page will move to DRAM at the next checkpoint */
bool heat(struct page *page);
void hot_remove(struct page *page);
/* Every core calls this in the pause. */
void copy_hot_pages(struct page_work *work);
/* After it */
void drop_cold_pages(void);

/* Handles a write fault, and returns true, if it is only the first write since the checkpoint. */
bool copy_on_write(uint64_t address);

#endif
