/* Copy on write. A checkpointed page lies in NVM, and is its own backup until it is written: the
 * pause only takes away the right to write it. The first write then makes a backup.
 *
 * Order: copy; fence; stamp the backup with the committed version; fence; allow the write. */
#include "../mm/frames.h"
#include "../objects/page_locks.h"
#include "../objects/pages.h"
#include "page.h"

static struct pool page_pool = {.size = sizeof(struct page)};
static struct pool table_pool = {.size = sizeof(struct table)};
static uint64_t count, faults;

static struct {
    _Alignas(64) struct link *written;
} by_core[TWZ_MAX_CORES];

static struct table **table_of(const uint64_t *leaf)
{
    return &frame_info(physical_of(leaf))->table;
}

static unsigned index_of(const uint64_t *leaf)
{
    return (uintptr_t)leaf / sizeof *leaf % TABLE_ENTRIES;
}

static struct page *page_of(const uint64_t *leaf)
{
    const struct table *table = *table_of(leaf);
    return table == NULL ? NULL : table->pages[index_of(leaf)];
}

struct table *table_for(const struct object *object, uint64_t offset, uint64_t *leaf)
{
    if (*table_of(leaf) != NULL)
        return *table_of(leaf);
    uint64_t pages = frame_allocate();
    struct table *table = pages == 0 ? NULL : pool_take(&table_pool);
    if (table != NULL)
        *table = (struct table){.node = {.is_table = true},
                                .serial = object->serial,
                                .offset = offset >> LEVEL_LARGE << LEVEL_LARGE,
                                .leaves = leaf - index_of(leaf),
                                .pages = direct(pages)};
    else if (pages != 0)
        frame_release(pages);
    __atomic_store_n(table_of(leaf), table, __ATOMIC_RELEASE);
    return table;
}

bool protection_changes(const struct object *object, uint64_t offset, uint64_t *leaf)
{
    if (!checkpointing || object->serial == 0 || object->is_arena)
        return true;
    HOLD(lock(LOCK_STORE));
    struct table *table = table_for(object, offset, leaf);
    if (table != NULL)
        note_change(&table->node);
    return table != NULL;
}

void table_retire(uint64_t frame)
{
    struct table *table = frame_info(frame)->table;
    if (table != NULL) {
        node_retire(&table->node);
        frame_release(physical_of(table->pages));
        pool_give(&table_pool, table);
    }
}

static bool ensure_backup(root_t *root)
{
    if (root->backups[0].frame == 0)
        root->backups[0].frame = chunk_frame_take();
    return root->backups[0].frame != 0;
}

bool tracked_adopt(const struct object *object, uint64_t offset, uint64_t *leaf, root_t *root)
{
    /* The kernel writes these where it cannot fail. */
    if (object->flags & (TWZ_THREAD | TWZ_VIEW_OBJECT) && !ensure_backup(root))
        return false;
    struct table *table = table_for(object, offset, leaf);
    struct page *page = table == NULL ? NULL : pool_take(&page_pool);
    if (page == NULL)
        return false;
    page->root = root;
    page->leaf = leaf;
    table->pages[index_of(leaf)] = page;
    count++;
    return true;
}

static void note_written(struct page *page)
{
    link_add(&by_core[this_core()->number].written, &page->written);
}

static struct page *add_page(const struct object *object, uint64_t offset, uint64_t *leaf)
{
    HOLD(lock(LOCK_STORE));
    root_t *root = root_take(TWZ_ROOT_PAGE, object->serial, offset & -TWZ_PAGE_SIZE);
    if (root == NULL)
        return NULL;
    root->backups[1].frame = chunk_frame_take();
    if (root->backups[1].frame == 0 || !tracked_adopt(object, offset, leaf, root)) {
        root_retire(root);
        return NULL;
    }
    note_written(page_of(leaf));
    return page_of(leaf);
}

uint64_t tracked_add(const struct object *object, uint64_t offset, uint64_t *leaf,
                     const void *contents)
{
    const struct page *page = add_page(object, offset, leaf);
    if (page == NULL)
        return 0;
    write_back(page->root, sizeof *page->root);
    copy_to_nvm(runtime_frame(page), contents);
    twz_sfence();
    return physical_of(runtime_frame(page));
}

static bool is_open(const struct page *page)
{
    return link_is_listed(&page->written) || page->dram != 0;
}

enum claim { NO_ROOM, READY, MUST_COPY };

static enum claim claim(struct page *page)
{
    HOLD(lock(LOCK_STORE));
    root_t *root = page->root;
    if (is_open(page))
        return READY;
    if (root_is_new(root) || root->backups[0].version == committed()) {
        note_written(page);
        return READY;
    }
    if (!ensure_backup(root))
        return NO_ROOM;
    faults++;
    if (!heat(page))
        note_written(page);
    return MUST_COPY;
}

/* With eADR the copy may stay in the caches, where the last one probably still is. Stores leave
 * the core one at a time, so their lines are asked for ahead. */
void copy_to_nvm(void *to, const void *from)
{
    static uint64_t zeros[TWZ_PAGE_SIZE / sizeof(uint64_t)];
    const unsigned line = TWZ_CACHE_LINE / sizeof(uint64_t);
    if (checkpoint_settings.adr) {
        journal_fill(to, from, TWZ_PAGE_SIZE);
        return;
    }
    uint64_t *out = to;
    const uint64_t *in = from == NULL ? zeros : from;
    for (unsigned at = 0; at < TWZ_PAGE_SIZE / sizeof *out; at += line) {
        __builtin_prefetch(out + at);
#pragma unroll
        for (unsigned i = 0; i < line; i++)
            out[at + i] = in[at + i];
    }
}

static void make_backup(const struct page *page)
{
    copy_to_nvm(nvm_at(page->root->backups[0].frame), runtime_frame(page));
    twz_sfence();
    page->root->backups[0].version = committed();
    persist(page->root, sizeof *page->root);
}

bool tracked_open(const uint64_t *leaf)
{
    enum claim state = claim(page_of(leaf));
    if (state == MUST_COPY)
        make_backup(page_of(leaf));
    return state != NO_ROOM;
}

bool copy_on_write(uint64_t address)
{
    uint64_t *leaf = space_writable_leaf(current()->space, address);
    if (leaf == NULL)
        return false;
    HOLD(leaf_lock(leaf));
    if (page_of(leaf) == NULL || !tracked_open(leaf))
        return false;
    note_rewritten(space_object(current()->space, address), address % TWZ_SLOT_SIZE);
    __atomic_fetch_or(leaf, PTE_WRITE | PTE_DIRTY, __ATOMIC_RELEASE);
    return true;
}

void tracked_remove(const uint64_t *leaf)
{
    HOLD(lock(LOCK_STORE));
    struct page *page = page_of(leaf);
    (*table_of(leaf))->pages[index_of(leaf)] = NULL;
    link_remove(&page->written);
    if (page->dram != 0)
        hot_remove(page);
    root_retire(page->root);
    pool_give(&page_pool, page);
    count--;
}

void close_written_pages(void)
{
    struct link **list = &by_core[this_core()->number].written;
    for (struct link *link = *list; link != NULL; link = link->next) {
        const struct page *page = OWNER(link, struct page, written);
        link->previous = NULL;
        *page->leaf &= ~PTE_WRITE;
        write_back(direct(*page->leaf & PTE_FRAME), TWZ_PAGE_SIZE);
    }
    *list = NULL;
}

void describe_pages(void)
{
    report.faults = faults;
    report.pages = count;
    report.frames = chunk_frames_used();
    faults = 0;
}
