/* Directories are hash blocks of lines, and a line is one cache line of slots.
 *
 * A name's hash picks a line of the first block, whose busy flag covers the whole chain behind it.
 * A full line gets a further block, in which the hash picks a line again, so a chain's length grows
 * with the logarithm of the names. Names never move, and blocks stay until the directory goes.
 *
 * A further block is durable and empty before it is linked, and the link is durable before any slot
 * in it is. protocols.c orders the rest. */
#include "internal.h"

/* A position is a line of the first block, then 4 bits a level, then a slot. */
#define SLOT_BITS 3
#define LEVEL_BITS 4
#define FIRST_SHIFT (SLOT_BITS + LEVEL_BITS * (MAX_DEPTH - 1))

typedef uint64_t __attribute__((may_alias, aligned(1))) word;

/* It reads whole words, so up to 7 bytes past the name. */
struct key key_of(const char *text, size_t length)
{
    struct key key = {text, length, .hash = length};
    const word *at = (const word *)text;
    for (; length > sizeof *at; length -= sizeof *at)
        key.hash = scramble(key.hash ^ *at++);
    key.last_word = *at & ~0UL >> 8 * (sizeof *at - length);
    key.hash = scramble(scramble(key.hash ^ key.last_word));
    return key;
}

static bool matches(const struct name *name, const struct key *key)
{
    const word *ours = (const word *)name->text, *theirs = (const word *)key->text;
    if (name->length != key->length)
        return false;
#pragma nounroll
    for (size_t n = (key->length - 1) / sizeof *ours; n > 0; n--)
        if (*ours++ != *theirs++)
            return false;
    return *ours == key->last_word;
}

void name_set_text(struct name *name, const struct key *key)
{
    size_t last = (key->length - 1) / sizeof(word);
    name->length = key->length;
#pragma nounroll
    for (size_t n = 0; n < last; n++)
        ((word *)name->text)[n] = ((const word *)key->text)[n];
    ((word *)name->text)[last] = key->last_word;
}

static struct line *line_in(uint64_t block, uint64_t hash, uint64_t lines)
{
    return &((struct hash_block *)at(block))->lines[(uint32_t)hash * lines >> 32];
}

struct line *first_line(const struct inode *directory, uint64_t hash)
{
    return line_in(GET(directory->root), hash, FIRST_LINES);
}

/* `depth` is that of the given line, from 0. */
struct line *next_line(const struct line *line, uint64_t hash, unsigned depth)
{
    uint64_t next = GET(line->next);
    if (next == 0 || depth + 1 == MAX_DEPTH)
        return NULL;
    return line_in(next, scramble(scramble(hash + depth)), FURTHER_LINES);
}

uint64_t *slot_of(struct line *line, const struct key *key)
{
    uint64_t hash = key->hash;
    for (unsigned depth = 0; line != NULL; line = next_line(line, hash, depth++)) {
        for (uint64_t *slot = line->slots; slot < line->slots + LINE_SLOTS; slot++) {
            uint64_t held = GET(*slot);
            if ((held ^ hash) >> TAG_SHIFT == 0 && held != 0 && (held & MOVING) == 0 &&
                matches(name_in(held), key))
                return slot;
        }
    }
    return NULL;
}

/* With the line held. A repair never needs a new block: its rename made room first. */
uint64_t *free_slot(struct seat *self, struct line *line, uint64_t hash)
{
    for (unsigned depth = 0;; line = next_line(line, hash, depth++)) {
        for (uint64_t *slot = line->slots; slot < line->slots + LINE_SLOTS; slot++)
            if (*slot == 0)
                return slot;
        if (depth + 1 == MAX_DEPTH)
            return NULL;
        if (line->next == 0) {
            struct hash_block *block = self == NULL ? NULL : object_new(self, HASH_BLOCK);
            if (block == NULL)
                return NULL;
            persist(block);
            SET(line->next, offset_of(block));
            persist(line);
            object_settle(block);
        }
    }
}

long look_up(struct seat *self, struct node directory, const struct key *key, struct lookup *result)
{
    struct line *line = result->line = first_line(directory.inode, key->hash);
    do {
        if (!is_current(directory))
            return -AGAIN;
        result->seen = line_when_free(self, line);
        result->slot = slot_of(line, key);
        result->found.inode = NULL;
        if (result->slot != NULL) {
            result->found.inode = at(GET(name_in(GET(*result->slot))->inode));
            result->found.state = GET(result->found.inode->state);
        }
    } while (GET(line->busy) != result->seen);
    return is_current(directory) ? 0 : -AGAIN;
}

static bool has_names(const struct line *line, unsigned depth)
{
    for (unsigned n = 0; n < LINE_SLOTS; n++)
        if (GET(line->slots[n]) != 0)
            return true;
    const struct hash_block *next = GET(line->next) == 0 ? NULL : at(line->next);
    for (unsigned n = 0; next != NULL && depth + 1 < MAX_DEPTH && n < FURTHER_LINES; n++)
        if (has_names(&next->lines[n], depth + 1))
            return true;
    return false;
}

/* With the directory's inode locked, which turns back whoever takes a line after this has passed
 * it. Gives -AGAIN with a line to wait for. */
long check_empty(const struct inode *directory, struct line **busy)
{
    struct hash_block *block = at(directory->root);
    for (struct line *line = block->lines; line < block->lines + FIRST_LINES; line++) {
        uint64_t seen = GET(line->busy);
        bool occupied = (uint32_t)seen != 0 || has_names(line, 0);
        if ((uint32_t)seen != 0 || (occupied && GET(line->busy) != seen)) {
            *busy = line;
            return -AGAIN;
        }
        if (occupied)
            return -ENOTEMPTY;
    }
    return 0;
}

static void free_blocks(struct seat *self, struct hash_block *block, enum kind kind)
{
    for (unsigned n = 0; n < (kind == DIRECTORY ? FIRST_LINES : FURTHER_LINES); n++) {
        uint64_t next = block->lines[n].next;
        if (next != 0) {
            SET(block->lines[n].next, 0);
            persist(&block->lines[n]);
            free_blocks(self, at(next), HASH_BLOCK);
        }
    }
    object_free(self, kind, block);
}

void hash_blocks_free(struct seat *self, uint64_t first)
{
    free_blocks(self, at(first), DIRECTORY);
}

struct lister {
    struct seat *self;
    struct node directory;
    const struct line *first;
    uint64_t position;
    taker *take;
    void *context;
};

static long list_slot(const struct lister *lister, const uint64_t *slot, uint64_t position)
{
    struct listing listing;
    uint64_t seen;
    do {
        seen = line_when_free(lister->self, lister->first);
        uint64_t held = GET(*slot);
        const struct name *name = name_in(held);
        listing.inode = held == 0 ? 0 : name->inode;
        listing.type = name->type;
        listing.length = held == 0 ? 0 : GET(name->length);
        memcpy(listing.text, name->text, listing.length);
    } while (GET(lister->first->busy) != seen);
    if (!is_current(lister->directory))
        return -AGAIN;
    listing.text[listing.length] = 0;
    listing.next_position = position + 1;
    return listing.inode == 0 ? 0 : lister->take(lister->context, &listing);
}

static long list_line(const struct lister *lister, const struct line *line, uint64_t start,
                      unsigned shift)
{
    long result = 0;
    if (start + (1UL << shift) <= lister->position)
        return 0;
    for (unsigned n = 0; result == 0 && n < LINE_SLOTS; n++)
        if (start + n >= lister->position && GET(line->slots[n]) != 0)
            result = list_slot(lister, &line->slots[n], start + n);
    uint64_t next = GET(line->next);
    for (uint64_t n = 0; result == 0 && next != 0 && shift > SLOT_BITS && n < FURTHER_LINES; n++)
        result = list_line(lister, &((struct hash_block *)at(next))->lines[n],
                           start + ((n + 1) << (shift - LEVEL_BITS)), shift - LEVEL_BITS);
    return result;
}

long list_names(struct seat *self, struct node directory, uint64_t position, taker *take,
                void *context)
{
    const struct hash_block *block = at(GET(directory.inode->root));
    struct lister lister = {self, directory, NULL, position, take, context};
    long result = is_current(directory) ? 0 : -AGAIN;
    for (uint64_t n = position >> FIRST_SHIFT; result == 0 && n < FIRST_LINES; n++) {
        lister.first = &block->lines[n];
        line_when_free(self, lister.first);
        result = list_line(&lister, lister.first, n << FIRST_SHIFT, FIRST_SHIFT);
    }
    return result;
}
