/* Roots, each with two versioned backups. A root is one cache line, so a power cut keeps a prefix
 * of its stores, and every sequence here is safe to stop after any one. */
#include "../nvm/allocator.h"
#include "internal.h"

#define ROOTS_A_FRAME (TWZ_PAGE_SIZE / sizeof(struct twz_root))
#define DIED_SHIFT 32

static root_t *free_roots, *retired;

static void push(root_t **list, root_t *root)
{
    root->scratch = (uint64_t)*list;
    *list = root;
}

static root_t *pop(root_t **list)
{
    root_t *root = *list;
    *list = (root_t *)root->scratch;
    return root;
}

static bool add_frame(void)
{
    uint64_t frame = chunk_frame_take();
    if (frame == 0)
        return false;
    journal_fill(nvm_at(frame), NULL, TWZ_PAGE_SIZE);
    twz_ntstore(nvm_at(frame), header->root_frames);
    twz_sfence();
    header->root_frames = frame;
    write_back(&header->root_frames, sizeof header->root_frames);
    for (unsigned i = ROOTS_A_FRAME - 1; i > 0; i--)
        push(&free_roots, (root_t *)nvm_at(frame) + i);
    return true;
}

root_t *root_take(enum twz_root_kind kind, uint64_t serial, uint64_t offset)
{
    if (free_roots == NULL && !add_frame())
        return NULL;
    root_t *root = pop(&free_roots);
    root->life = committed() + 1;
    root->serial = serial;
    root->place = offset | kind;
    for (unsigned i = 0; i < 2; i++)
        root->backups[i].frame = root->backups[i].version = 0;
    return root;
}

static void release(root_t *root)
{
    for (unsigned i = 0; i < 2; i++)
        (root_kind(root) == TWZ_ROOT_PAGE ? chunk_frame_give : backup_free)(root->backups[i].frame);
    push(&free_roots, root);
}

void root_retire(root_t *root)
{
    if (root_is_new(root)) {
        root->life = 0;
        release(root);
    } else {
        root->life |= (committed() + 1) << DIED_SHIFT;
        push(&retired, root);
    }
    write_back(root, sizeof *root);
}

void roots_reap(void)
{
    while (retired != NULL)
        release(pop(&retired));
}

/* One above the committed version is left from a checkpoint that found no room. */
volatile struct twz_backup *root_spare(root_t *root)
{
    uint64_t first = root->backups[0].version;
    uint64_t second = root->backups[1].version;
    return &root->backups[first <= committed() && (second > committed() || second < first)];
}

static uint64_t frame_that_counts(root_t *root)
{
    if (root_kind(root) == TWZ_ROOT_PAGE && root->backups[1].version == 0)
        return root->backups[root->backups[0].version != committed()].frame;
    return root->backups[root_spare(root) == &root->backups[0]].frame;
}

static void set(volatile uint64_t *word, uint64_t value)
{
    if (*word != value)
        *word = value;
}

/* No data is copied: the backup that counts becomes the second, which for a page is the one in use.
 */
static void roll_back(root_t *root)
{
    uint64_t frame = frame_that_counts(root);
    bool is_page = root_kind(root) == TWZ_ROOT_PAGE;
    set(&root->life, (uint32_t)root->life);
    set(&root->backups[1].frame, frame);
    set(&root->backups[1].version, is_page ? 0 : committed());
    set(&root->backups[0].version, 0);
    set(&root->backups[0].frame, 0);
    do
        chunk_frame_keep(frame);
    while (!is_page && (frame = *(uint64_t *)nvm_at(frame)) != 0);
}

static bool is_live(root_t *root)
{
    uint64_t died = root->life >> DIED_SHIFT;
    return root->life != 0 && !root_is_new(root) && (died == 0 || died > committed());
}

static bool recover_frame(root_t *roots, root_t *lists[TWZ_ROOT_PAGE + 1])
{
    root_t *free_before = free_roots;
    bool any = false;
    for (root_t *root = roots + 1; root < roots + ROOTS_A_FRAME; root++) {
        if (is_live(root)) {
            if (root_kind(root) > TWZ_ROOT_PAGE)
                nvm_corrupt();
            roll_back(root);
            push(&lists[root_kind(root)], root);
            any = true;
        } else {
            set(&root->life, 0);
            push(&free_roots, root);
        }
    }
    write_back(roots, TWZ_PAGE_SIZE);
    if (!any)
        free_roots = free_before;
    return any;
}

void roots_recover(root_t *lists[TWZ_ROOT_PAGE + 1])
{
    uint64_t frames = 0;
    chunks_recover();
    for (volatile uint64_t *place = &header->root_frames; *place != 0;) {
        uint64_t frame = *place;
        if (buddy_descriptor(nvm_at(frame), TWZ_TOP_ORDER)->state != TWZ_BLOCK_CHUNK ||
            ++frames > buddy_frames())
            nvm_corrupt();
        if (recover_frame(nvm_at(frame), lists)) {
            chunk_frame_keep(frame);
            place = nvm_at(frame);
        } else {
            *place = *(uint64_t *)nvm_at(frame);
            persist(place, sizeof *place);
        }
    }
    twz_sfence();
    chunks_trim();
}
