/* A file's data: a tree of up to three levels of index nodes, or one block. The caller has the
 * inode's lock.
 *
 * A new node, and a new block within the size, is durable before the pointer to it is stored. Data
 * and pointers are durable before the size grows, and a smaller size before any block is freed.
 * What lies past the size means nothing: a repair cuts off such pointers without following them,
 * and growing a file first clears the rest of its last block. So an append is atomic, and an
 * overwrite is not. */
#include "internal.h"

static unsigned height_of(uint64_t root)
{
    return root >> HEIGHT_SHIFT & MAX_HEIGHT;
}

static uint64_t *node_at(uint64_t pointer)
{
    return at(pointer & -BLOCK);
}

static bool is_sound(uint64_t pointer)
{
    return pointer >= BLOCK && pointer < memory->kernel.nvm_size;
}

static struct supply supply_for(struct seat *self, const struct inode *inode, uint64_t wanted)
{
    return (struct supply){.self = self, .affinity = scramble(offset_of(inode)), .wanted = wanted};
}

static bool add_node(struct supply *supply, uint64_t *pointer, uint64_t first, unsigned height)
{
    uint64_t node = block_take(supply);
    if (node == 0)
        return false;
    zero_durably(at(node), BLOCK);
    twz_ntstore(at(node), first);
    fence();
    SET(*pointer, node | height << HEIGHT_SHIFT);
    twz_clwb(pointer);
    return true;
}

/* On the way to the page, to what has that height. NULL if there is no node above it, and no supply
 * or no room for one. */
static uint64_t *pointer_at(struct inode *inode, uint64_t page, unsigned wanted,
                            struct supply *supply)
{
    uint64_t *pointer = &inode->root;
    unsigned height = height_of(*pointer);
    for (; page >> height * FANOUT_BITS != 0; height++)
        if (supply == NULL ||
            !add_node(supply, pointer, *pointer & (-BLOCK | UNWRITTEN), height + 1))
            return NULL;
    while (height-- > wanted) {
        if (*pointer == 0 && (supply == NULL || !add_node(supply, pointer, 0, 0)))
            return NULL;
        pointer = &node_at(*pointer)[(page >> height * FANOUT_BITS) % FANOUT];
    }
    return pointer;
}

static uint64_t *pointer_to(struct inode *inode, uint64_t page, struct supply *supply)
{
    return pointer_at(inode, page, 0, supply);
}

uint64_t data_block(struct inode *inode, uint64_t page)
{
    const uint64_t *pointer = pointer_to(inode, page, NULL);
    return pointer == NULL || *pointer & UNWRITTEN ? 0 : *pointer;
}

/* The leaf pointers of the page's node from it on, with their number; NULL if there is no node */
static const uint64_t *pointers_from(struct inode *inode, uint64_t page, uint64_t end,
                                     uint64_t *count)
{
    const bool is_lone = height_of(inode->root) == 0 && page == 0;
    *count = is_lone ? 1 : least(end - page, FANOUT - page % FANOUT);
    return pointer_to(inode, page, NULL);
}

uint64_t next_page(struct inode *inode, uint64_t page, uint64_t end, bool with_data)
{
    for (uint64_t count; page < end; page += count) {
        const uint64_t *pointers = pointers_from(inode, page, end, &count);
        if (pointers == NULL && !with_data)
            return page;
        for (uint64_t n = 0; pointers != NULL && n < count; n++)
            if ((pointers[n] != 0 && (pointers[n] & UNWRITTEN) == 0) == with_data)
                return page + n;
    }
    return end;
}

uint64_t count_blocks(struct inode *inode)
{
    uint64_t blocks = 0;
    for (uint64_t page = 0, end = blocks_for(inode->size), count; page < end; page += count) {
        const uint64_t *pointers = pointers_from(inode, page, end, &count);
        for (uint64_t n = 0; pointers != NULL && n < count; n++)
            blocks += pointers[n] != 0;
    }
    return blocks;
}

static bool each_below(uint64_t pointer, unsigned height, visitor *visit, void *context)
{
    if (!is_sound(pointer))
        return pointer == 0;
    const uint64_t *node = node_at(pointer);
    for (unsigned n = 0; height != 0 && n < FANOUT; n++)
        if (node[n] != 0 && !each_below(node[n], height - 1, visit, context))
            return false;
    return visit(context, pointer & -BLOCK, height);
}

/* Children come first. False if a visit is, or a pointer is wild. */
bool each_block(uint64_t root, visitor *visit, void *context)
{
    return each_below(root, height_of(root), visit, context);
}

static bool give(void *supply, uint64_t block, unsigned height)
{
    (void)height;
    block_give(supply, block);
    return true;
}

static void cut(struct supply *supply, uint64_t *pointer, unsigned height, uint64_t kept_pages)
{
    uint64_t old = *pointer;
    if (kept_pages == 0 && old != 0) {
        SET(*pointer, 0);
        twz_clwb(pointer);
        supply->used = true;
        if (supply->self != NULL)
            each_below(old, height, give, supply);
    } else if (height != 0 && is_sound(old)) {
        unsigned shift = (height - 1) * FANOUT_BITS;
        for (uint64_t n = kept_pages >> shift; n < FANOUT; n++)
            if (node_at(old)[n] != 0)
                cut(supply, &node_at(old)[n], height - 1,
                    kept_pages - least(kept_pages, n << shift));
    }
}

void contents_trim(struct seat *self, struct inode *inode)
{
    struct supply supply = {.self = self};
    cut(&supply, &inode->root, height_of(inode->root), blocks_for(inode->size));
    if (supply.used)
        fence();
    supply_end(&supply);
}

static bool flush_node(void *context, uint64_t block, unsigned height)
{
    (void)context;
    if (height != 0)
        twz_write_back(at(block), BLOCK);
    return true;
}

/* Later writes rely on what a dead writer stored, so that has to be durable too. */
void contents_repair(struct inode *inode)
{
    if ((inode->state & FLAGS) != VALID || !S_ISREG(inode->mode))
        return;
    persist(inode);
    windows_trim(inode);
    contents_trim(NULL, inode);
    each_block(inode->root, flush_node, NULL);
}

void clear_tail(struct inode *inode)
{
    uint64_t used = inode->size % BLOCK;
    uint64_t block = used == 0 ? 0 : data_block(inode, inode->size / BLOCK);
    if (block != 0)
        zero_durably(at(block + used), BLOCK - used);
}

long contents_read(struct inode *inode, uintptr_t to, uint64_t offset, size_t size)
{
    size_t done = 0;
    for (size_t part; done < size; done += part, offset += part) {
        part = least(size - done, BLOCK - offset % BLOCK);
        uint64_t block = data_block(inode, offset / BLOCK);
        long result = block == 0 ? clear_out(to + done, part)
                                 : copy_out(to + done, at(block + offset % BLOCK), part);
        if (result < 0)
            return done == 0 ? result : (long)done;
    }
    return (long)done;
}

/* Parts of lines go through the cache: non-temporal stores combine only into whole ones. */
static long store(char *to, uintptr_t from, size_t size)
{
    size_t head = least(-(uintptr_t)to % TWZ_CACHE_LINE, size);
    size_t body = (size - head) & -TWZ_CACHE_LINE, tail = size - head - body;
    long result = 0;
    if (head != 0) {
        result = copy_in(to, from, head);
        twz_clwb(to);
    }
    if (result == 0 && body != 0)
        result = stream_in(to + head, from + head, body);
    if (result == 0 && tail != 0) {
        result = copy_in(to + head + body, from + head + body, tail);
        twz_clwb(to + head + body);
    }
    return result;
}

/* Within one block. With no bytes, it only gives the page a block of zeros if it has none. */
static long write_part(struct supply *supply, struct inode *inode, uintptr_t from, uint64_t offset,
                       size_t size)
{
    uint64_t *pointer = pointer_to(inode, offset / BLOCK, supply);
    uint64_t start = offset % BLOCK, old = pointer == NULL ? 0 : *pointer;
    if (old != 0 && (old & UNWRITTEN) == 0)
        return store(at(old + start), from, size);
    uint64_t block = old != 0 || pointer == NULL ? old & -BLOCK : block_take(supply);
    if (block == 0)
        return -ENOSPC;
    bool within = offset - start < inode->size;
    long result = store(at(block + start), from, size);
    if (result < 0) {
        if (old == 0)
            block_give(supply, block);
        return result;
    }
    zero_durably(at(block), start);
    if (within) {
        zero_durably(at(block + start + size), BLOCK - start - size);
        fence();
    }
    SET(*pointer, block);
    twz_clwb(pointer);
    supply->used = true;
    return 0;
}

uint64_t make_data_block(struct supply *supply, struct inode *inode, uint64_t page)
{
    return write_part(supply, inode, 0, page * BLOCK, 0) < 0 ? 0 : data_block(inode, page);
}

static void set_size(struct inode *inode, uint64_t size)
{
    inode->modified = inode->changed = now();
    SET(inode->size, size);
    persist(inode);
}

long contents_write(struct seat *self, struct inode *inode, uintptr_t from, uint64_t offset,
                    size_t size)
{
    if (offset >= MAX_FILE_SIZE)
        return -EFBIG;
    size = least(size, MAX_FILE_SIZE - offset);
    uint64_t old_size = inode->size;
    struct supply supply = supply_for(self, inode, blocks_for(offset + size) - offset / BLOCK);
    if (offset > old_size)
        clear_tail(inode);
    size_t done = 0;
    long result = 0;
    while (result == 0 && done < size) {
        size_t part = least(size - done, BLOCK - (offset + done) % BLOCK);
        result = write_part(&supply, inode, from + done, offset + done, part);
        done += result == 0 ? part : 0;
    }
    fence();
    supply_end(&supply);
    bool grows = done != 0 && offset + done > old_size;
    if (grows)
        set_size(inode, offset + done);
    else
        inode->modified = inode->changed = now();
    if (result < 0)
        contents_trim(self, inode);
    if (grows || supply.used)
        windows_show(self, inode, least(offset, old_size), offset + done);
    return done == 0 ? result : (long)done;
}

long contents_resize(struct seat *self, struct inode *inode, uint64_t size)
{
    uint64_t old_size = inode->size;
    if (size > MAX_FILE_SIZE)
        return (int64_t)size < 0 ? -EINVAL : -EFBIG;
    if (size > old_size) {
        clear_tail(inode);
        fence();
    }
    set_size(inode, size);
    if (size < old_size) {
        windows_trim(inode);
        contents_trim(self, inode);
    }
    windows_show(self, inode, least(size, old_size), size);
    return 0;
}

/* A whole new node is streamed, and linked once it is durable. If room runs out it ends in zeros.
 */
static bool reserve_node(struct supply *supply, uint64_t *pointer)
{
    uint64_t node = block_take(supply), block = node;
    if (node == 0)
        return false;
    for (uint64_t *each = at(node), *end = each + FANOUT; each < end;) {
        block = block == 0 ? 0 : block_take(supply);
        twz_ntstore(each++, block == 0 ? 0 : block | UNWRITTEN);
        uint32_t count = least(supply->run.count, end - each);
        for (uint64_t n = 1; n <= count; n++)
            twz_ntstore(each++, (block + n * BLOCK) | UNWRITTEN);
        supply->run = (struct range){supply->run.first + count, supply->run.count - count};
        supply->wanted -= least(supply->wanted, count);
    }
    fence();
    SET(*pointer, node);
    twz_clwb(pointer);
    return block != 0;
}

/* Pages that share a node */
static bool reserve(struct supply *supply, struct inode *inode, uint64_t page, uint64_t count)
{
    uint64_t last = page + count - 1;
    if (count == FANOUT && last > FANOUT) {
        uint64_t *node = pointer_at(inode, last, 1, supply);
        if (node == NULL || *node == 0)
            return node != NULL && reserve_node(supply, node);
    }
    uint64_t *end = pointer_to(inode, last, supply), block = 1;
    if (end++ == NULL)
        return false;
    for (uint64_t *each = end - count; block != 0 && each < end; each++) {
        if (*each != 0)
            continue;
        block = block_take(supply);
        if (block != 0)
            SET(*each, block | UNWRITTEN);
    }
    twz_write_back(end - count, count * sizeof *end);
    return block != 0;
}

/* Its blocks are not zeroed, but marked. */
long contents_allocate(struct seat *self, struct inode *inode, uint64_t offset, uint64_t size)
{
    if (offset > MAX_FILE_SIZE || size > MAX_FILE_SIZE - offset)
        return -EFBIG;
    uint64_t page = offset / BLOCK, end = blocks_for(offset + size);
    /* Finding that out block by block would take as long as filling the file system. */
    if (end - page > FANOUT && end - page > blocks_free() + count_blocks(inode))
        return -ENOSPC;
    struct supply supply = supply_for(self, inode, end - page + (end - page) / FANOUT);
    bool has_room = true;
    for (uint64_t count; has_room && page < end; page += count) {
        count = least(end - page, FANOUT - page % FANOUT);
        has_room = reserve(&supply, inode, page, count);
    }
    fence();
    supply_end(&supply);
    if (!has_room) {
        contents_trim(self, inode);
        return -ENOSPC;
    }
    return offset + size > inode->size ? contents_resize(self, inode, offset + size) : 0;
}
