/* Metadata objects. A slab is one block of one kind, zeroed before its first use.
 *
 *   neither flag   free, and zero but for its first word and a link in its second
 *   VALID | DIRTY  allocated, by an operation that has not finished
 *   VALID          in use
 *   DIRTY          being removed
 *
 * Each seat has its own slabs and free lists, so allocation takes no lock. The lists are volatile.
 * Flushing an object is left to whoever makes it reachable. */
#include "internal.h"

#define USE 4U /* in the state */

struct object {
    uint32_t state;
    uint32_t kept; /* a lock, which someone with a stale reference may be holding */
    uint64_t words[7];
};

const uint16_t object_sizes[KINDS] = {
    [INODE] = sizeof(struct inode),
    [SHORT_NAME] = SHORT_NAME_SIZE,
    [LONG_NAME] = LONG_NAME_SIZE,
    [DIRECTORY] = sizeof(struct hash_block) + FIRST_LINES * sizeof(struct line),
    [HASH_BLOCK] = sizeof(struct hash_block) + FURTHER_LINES * sizeof(struct line),
};

_Alignas(64) bool untidy;
/* The free objects that the last sweep found, until a seat takes them */
static uint64_t swept[KINDS];

/* A hash block's lines must be empty in NVM too. Other objects are flushed whole when they are
 * made, so their slab is only fetched, by loads that overlap where stores would not. */
static void zero_slab(char *slab, enum kind kind)
{
    if (kind == DIRECTORY || kind == HASH_BLOCK) {
        zero_durably(slab, BLOCK);
        fence();
        return;
    }
    for (const char *line = slab; line < slab + BLOCK; line += TWZ_CACHE_LINE)
        (void)*(const volatile uint64_t *)line;
    memset(slab, 0, BLOCK);
}

static uint64_t take_fresh(struct seat *self, enum kind kind)
{
    uint64_t offset = self->fresh[kind];
    if (offset == 0) {
        offset = block_take(&(struct supply){.self = self, .affinity = self->id - 1});
        if (offset == 0)
            return 0;
        self->slabs++;
        zero_slab(at(offset), kind);
    }
    uint64_t size = object_sizes[kind];
    SET(self->fresh[kind], offset % BLOCK + 2 * size <= BLOCK ? offset + size : 0);
    return offset;
}

void *object_new(struct seat *self, enum kind kind)
{
    if (self->free[kind] == 0 && GET(swept[kind]) != 0)
        self->free[kind] = __atomic_exchange_n(&swept[kind], 0, __ATOMIC_ACQUIRE);
    uint64_t offset = self->free[kind];
    if (offset != 0)
        SET(self->free[kind], ((struct object *)at(offset))->words[0]);
    else
        offset = take_fresh(self, kind);
    if (offset == 0)
        return NULL;
    struct object *object = at(offset);
    object->words[0] = 0;
    SET(object->state, (object->state + USE) | VALID | DIRTY);
    return object;
}

void object_settle(void *object)
{
    uint32_t *state = object;
    SET(*state, *state & ~DIRTY);
}

void object_retire(void *object)
{
    uint32_t *state = object;
    SET(*state, (*state & ~VALID) | DIRTY);
}

static void push(uint64_t *list, struct object *object)
{
    SET(object->words[0], *list);
    SET(*list, offset_of(object));
}

/* The lines of a hash block are empty already. */
void object_free(struct seat *self, enum kind kind, void *freed)
{
    struct object *object = freed;
    if ((object->state & FLAGS) == 0)
        return;
    object_retire(object);
    SET(object->words[0], 0);
    __builtin_memset(object->words + 1, 0, sizeof object->words - sizeof *object->words);
    SET(object->state, object->state & ~FLAGS);
    if (self != NULL)
        push(&self->free[kind], object);
    if (!GET(untidy))
        untidy = true;
}

uint64_t slabs_forget(void)
{
    uint64_t made = 0;
    memset(swept, 0, sizeof swept);
    for (struct seat *seat = memory->seats; seat < memory->seats + memory->kernel.seats; seat++) {
        memset(seat->free, 0, sizeof seat->free);
        memset(seat->fresh, 0, sizeof seat->fresh);
        made += seat->slabs;
        seat->slabs = 0;
    }
    return made;
}

/* Of an object that nothing leads to, in a slab that stays. Gives whether it was allocated. */
bool slab_reclaim(enum kind kind, void *unreached)
{
    struct object *object = unreached;
    bool stray = object->state & FLAGS;
    *object = (struct object){.state = object->state & ~FLAGS};
    if (kind == HASH_BLOCK)
        zero_durably(object + 1, object_sizes[kind] - sizeof *object);
    push(&swept[kind], object);
    return stray;
}
