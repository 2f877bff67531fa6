/* Mark and sweep: at each mount, and later when room runs short. It runs alone.
 *
 * Marking walks the tree, finishes the operations that it finds begun, and recomputes each inode's
 * volatile fields. A finished rename may have changed what was already walked, so marking then
 * starts again. Sweeping rebuilds both allocators from the marks. Repairs flush as the operations
 * do, so the pass itself may be cut short anywhere.
 *
 * Formatting: the root's inode and hash block | the superblock, with its magic last |
 * From format 1: each inode's new times, which bear storing again | the version | */
#include "internal.h"

#define KIND_BITS 3
#define OBJECT_UNIT 64

_Alignas(64) bool ready, sweeping, has_strays;
static uint64_t sweeper;
static bool mounted, upgrading;
static long refusal; /* of this image, for the rest of the boot */

static struct pass {
    struct pfs_report report;
    uint32_t directories; /* queued */
    bool renamed;
} pass;
static uint32_t slab_count;

static bool mark_block(void *context, uint64_t block, unsigned height)
{
    (void)context, (void)height;
    uint64_t number = block / BLOCK, bit = 1UL << number % 64;
    SET(memory->marked_groups[number / MARK_GROUP], true);
    bool fresh = (memory->block_marks[number / 64] & bit) == 0;
    memory->block_marks[number / 64] |= bit;
    return fresh;
}

static bool is_place_for(uint64_t offset, enum kind kind)
{
    return offset >= BLOCK && offset < memory->kernel.nvm_size &&
           (uint32_t)(offset % BLOCK) % object_sizes[kind] == 0 &&
           offset % BLOCK + object_sizes[kind] <= BLOCK;
}

/* Gives 1 the first time. */
static long mark_object(uint64_t offset, enum kind kind)
{
    if (!is_place_for(offset, kind) || (*(uint32_t *)at(offset) & VALID) == 0)
        return -EUCLEAN;
    uint32_t number = offset / BLOCK;
    uint64_t *marks = &memory->object_marks[number], bit = 1UL << offset % BLOCK / OBJECT_UNIT;
    if (*marks == 0) {
        if (!mark_block(NULL, offset, 0))
            return -EUCLEAN;
        memory->slabs[slab_count] = number << KIND_BITS | kind;
        SET(slab_count, slab_count + 1);
    }
    bool fresh = (*marks & bit) == 0;
    *marks |= bit;
    return fresh;
}

#define UPDATE(field, value) ((field) != (value) ? (void)((field) = (value)) : (void)0)

/* Only what differs is stored, so that a pass over a sound tree writes no NVM. */
static long mark_inode(uint64_t offset, uint64_t parent, uint32_t links)
{
    struct inode *inode = at(offset);
    if (TRY(mark_object(offset, INODE)) == 0) {
        inode->links += links;
        return links != 0 && S_ISDIR(inode->mode) ? -EUCLEAN : 0;
    }
    UPDATE(inode->state, inode->state & ~DIRTY);
    UPDATE(inode->lock, 0);
    UPDATE(inode->links, links);
    UPDATE(inode->opens, 0);
    if (upgrading) {
        inode->accessed = *changed_in(inode) = inode->modified;
        twz_clwb(inode);
    }
    if (S_ISDIR(inode->mode)) {
        UPDATE(inode->parent, parent);
        if (TRY(mark_object(inode->root, DIRECTORY)) == 0)
            return -EUCLEAN;
        memory->directories[pass.directories++] = offset / OBJECT_UNIT;
        pass.report.directories++;
        return 0;
    }
    pass.report.files++;
    UPDATE(inode->windows, 0);
    if (S_ISLNK(inode->mode) ? inode->size - 1 >= PATH_MAX - 1
                             : !is_known_type(inode->mode) || inode->size > MAX_FILE_SIZE)
        return -EUCLEAN;
    contents_trim(NULL, inode);
    return each_block(inode->root, mark_block, NULL) ? 0 : -EUCLEAN;
}

static bool is_name(const struct name *name)
{
    return is_place_for(offset_of(name), SHORT_NAME) &&
           ((name->state & VALID) == 0 || is_place_for(name->inode, INODE));
}

static long mark_slot(struct inode *directory, uint64_t *slot)
{
    const struct name *name = name_in(*slot);
    if (!is_name(name))
        return -EUCLEAN;
    bool moving = *slot & MOVING;
    if ((name->state & FLAGS) != VALID || moving)
        repair_slot(directory, slot);
    if (*slot == 0) {
        pass.renamed |= moving;
        return 0;
    }
    if (*slot & MOVING || TRY(mark_object(offset_of(name), name_kind(name->length))) == 0)
        return -EUCLEAN;
    return mark_inode(name->inode, offset_of(directory), 1);
}

static long mark_lines(struct inode *directory, struct hash_block *block, unsigned depth)
{
    UPDATE(block->state, block->state & ~DIRTY);
    struct line *end = block->lines + (depth == 0 ? FIRST_LINES : FURTHER_LINES);
    for (struct line *line = block->lines; line < end; line++) {
        UPDATE(line->busy, line->busy >> 32 << 32);
        for (uint64_t *slot = line->slots; slot < line->slots + LINE_SLOTS; slot++)
            if (*slot != 0)
                TRY(mark_slot(directory, slot));
        if (line->next == 0)
            continue;
        if (depth + 1 == MAX_DEPTH || TRY(mark_object(line->next, HASH_BLOCK)) == 0)
            return -EUCLEAN;
        TRY(mark_lines(directory, at(line->next), depth + 1));
    }
    return 0;
}

static long mark_directory(struct inode *directory)
{
    struct hash_block *block = at(directory->root);
    UPDATE(block->log_lock, 0);
    if (block->log.dirty != 0) {
        if (!is_place_for(block->log.slot & -OBJECT_UNIT, INODE) || !is_name(at(block->log.name)) ||
            !is_place_for(block->log.target, INODE) ||
            !is_place_for(((struct inode *)at(block->log.target))->root, DIRECTORY))
            return -EUCLEAN;
        repair_log(block);
        pass.renamed = true;
    }
    const uint32_t before = pass.directories;
    TRY(mark_lines(directory, block, 0));
    UPDATE(directory->subdirectories, least(pass.directories - before, MAX_LINKS));
    return 0;
}

/* An open file may have lost its last name. */
static long mark_handles(void)
{
    for (struct handle *each = memory->handles; each < memory->handles + handles_used; each++) {
        if (each->name == RESERVED)
            each->name = 0;
        if (each->name == 0)
            continue;
        TRY(mark_inode(offset_of(each->inode), 0, 0));
        each->inode->opens++;
        if (each->pages != 0)
            window_link(each);
    }
    return 0;
}

static void clear_marks(void)
{
    for (uint32_t n = 0; n < slab_count; n++)
        memory->object_marks[memory->slabs[n] >> KIND_BITS] = 0;
    SET(slab_count, 0);
    for (uint64_t group = 0; group * MARK_GROUP * BLOCK < memory->kernel.nvm_size; group++)
        if (memory->marked_groups[group])
            memset(&memory->block_marks[group * MARK_GROUP / 64], 0, MARK_GROUP / 8);
}

static long mark_queue(uint32_t *done)
{
    while (*done < pass.directories)
        TRY(mark_directory(at((uint64_t)memory->directories[(*done)++] * OBJECT_UNIT)));
    return 0;
}

static long mark(void)
{
    uint32_t done = 0;
    clear_marks();
    pass = (struct pass){0};
    mark_block(NULL, 0, 0);
    TRY(mark_inode(((struct superblock *)at(0))->root, 0, 1));
    TRY(mark_queue(&done));
    TRY(mark_handles());
    return mark_queue(&done);
}

static void sweep_slabs(void)
{
    for (uint32_t n = 0; n < slab_count; n++) {
        uint64_t number = memory->slabs[n] >> KIND_BITS;
        enum kind kind = memory->slabs[n] % (1U << KIND_BITS);
        for (uint64_t place = BLOCK / object_sizes[kind] * object_sizes[kind]; place != 0;) {
            place -= object_sizes[kind];
            if ((memory->object_marks[number] >> place / OBJECT_UNIT & 1) == 0)
                pass.report.stray_objects += slab_reclaim(kind, at(number * BLOCK + place));
        }
    }
    fence();
}

static void format(struct seat *self)
{
    struct superblock *super = at(0);
    clear_marks();
    mark_block(NULL, 0, 0);
    slabs_forget();
    segments_rebuild();
    struct inode *root = inode_new(self, S_IFDIR | 0755, NULL);
    persist(root);
    super->version = PFS_VERSION;
    super->root = offset_of(root);
    SET(super->magic, PFS_MAGIC);
    persist(super);
}

static long mark_and_sweep(struct seat *self)
{
    struct superblock *super = at(0);
    if (memory->kernel.nvm_size == 0)
        return -ENODEV;
    if (super->magic == 0)
        format(self);
    if (super->magic != PFS_MAGIC || super->version < PFS_OLDEST_VERSION ||
        super->version > PFS_VERSION)
        return -EMEDIUMTYPE;
    upgrading = super->version != PFS_VERSION;
    uint64_t accounted = blocks_free() + slab_count + slabs_forget();
    long result;
    do
        result = mark();
    while (pass.renamed);
    TRY(result);
    sweep_slabs();
    if (upgrading) {
        SET(super->version, PFS_VERSION);
        persist(super);
    }
    segments_rebuild();
    pass.report.free_blocks = blocks_free();
    pass.report.stray_blocks = mounted ? pass.report.free_blocks + slab_count - accounted : 0;
    pass.report.rescues = rescues;
    mounted = true;
    untidy = has_strays = false;
    return 0;
}

static void wait_until_alone(struct seat *self)
{
    SET(ready, false);
    if (mounted)
        call_kernel(TWZ_SYS_FOT_SHOOTDOWN, NULL, 0, 0, 0, 0); /* for its interrupts */
    for (uint32_t n = 0; n < GET(memory->kernel.seats); n++)
        for (uint64_t since = 0; GET(memory->seats[n].life) != 0;)
            wait_for(self, n + 1, &since);
}

long sweep(struct seat *self, struct pfs_report *report)
{
    seize(self, &sweeper);
    if (refusal == 0 && (report != NULL || !GET(ready))) {
        wait_until_alone(self);
        SET(sweeping, true);
        refusal = mark_and_sweep(self);
        SET(sweeping, false);
        SET(ready, refusal == 0);
    }
    if (report != NULL)
        *report = pass.report;
    SET(sweeper, 0);
    return refusal;
}
