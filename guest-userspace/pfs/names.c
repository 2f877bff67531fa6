/* Calls that add and remove names: their locks and checks, in Linux's order. A line is taken only
 * if it has not changed since the lookup, so what that found still holds. */
#include "internal.h"

#define NO_REPLACE 1U
/* Storing a directory's time at each change would make all of its users share one cache line. */
#define TIME_GRAIN 1000000

struct held {
    struct seat *self;
    unsigned lines;
    struct line *busy_line; /* to wait for once everything is released */
    struct inode *busy_inode;
};

static long take_line(struct held *held, const struct place *place)
{
    struct seat *self = held->self;
    struct inode *directory = place->directory.inode;
    const struct lookup *lookup = &place->lookup;
    self->lines[held->lines].directory = directory;
    self->lines[held->lines].hash = place->key.hash;
    SET(self->lines[held->lines].line, lookup->line);
    if (held->lines == 1 && self->lines[0].line == lookup->line)
        return lookup->line->busy == (lookup->seen | self->id) ? 0 : -AGAIN;
    if (!SWAP(lookup->line->busy, lookup->seen, lookup->seen | self->id))
        return -AGAIN;
    held->lines++;
    if (has_writer(directory)) { /* perhaps to remove it */
        held->busy_inode = directory;
        return -AGAIN;
    }
    bool removed = GET(directory->links) == 0;
    return !is_current(place->directory) ? -AGAIN : removed ? -ENOENT : 0;
}

static long release(struct held *held, long result)
{
    struct seat *self = held->self;
    int64_t time = result == 0 ? now() : 0;
    if (self->writing != NULL)
        unlock_write(self);
    while (held->lines-- > 0) {
        struct inode *directory = self->lines[held->lines].directory;
        if (result == 0 && (uint64_t)(time - GET(directory->modified)) > TIME_GRAIN)
            directory->modified = directory->directory_changed = time;
        unlock_line(self->lines[held->lines].line, result == 0);
    }
    self->lines[0].line = self->lines[1].line = NULL;
    if (self->log != NULL)
        SET(self->log->log_lock, 0);
    SET(self->log, NULL);
    if (GET(moving_directories) == self->id)
        SET(moving_directories, 0);
    if (held->busy_line != NULL)
        line_when_free(self, held->busy_line);
    if (held->busy_inode != NULL)
        wait_for_writer(self, held->busy_inode);
    return result;
}

static void count_subdirectory(struct inode *directory, int change)
{
    for (uint16_t count; (count = GET(directory->subdirectories)) < MAX_LINKS;)
        if (SWAP(directory->subdirectories, count, count + change))
            return;
}

static long check_new(struct held *held, const struct place *place, bool is_directory)
{
    if (place->lookup.found.inode != NULL)
        return -EEXIST;
    if (place->slashed && !is_directory)
        return -ENOENT;
    return take_line(held, place);
}

static long fill_link(struct seat *self, struct inode *link, const char *text)
{
    struct supply supply = {.self = self, .affinity = self->id - 1};
    uint64_t block = block_take(&supply);
    if (block == 0)
        return -ENOSPC;
    link->size = strlen(text);
    twz_write_back(memcpy(at(block), text, link->size), link->size);
    link->root = block;
    return 0;
}

static long create_held(struct held *held, const struct place *place, struct newcomer newcomer)
{
    struct seat *self = held->self;
    struct handle *handle = newcomer.handle;
    const uint32_t mode = newcomer.mode;
    const bool is_device = S_ISCHR(mode) || S_ISBLK(mode);
    TRY(check_new(held, place, S_ISDIR(mode)));
    TRY(permit(self, place->directory.inode, W_OK));
    if (is_device && self->actor.user != 0)
        return -EPERM;
    uint64_t *slot = free_slot(self, place->lookup.line, place->key.hash);
    struct inode *inode = slot == NULL ? NULL : inode_new(self, mode, place->directory.inode);
    if (inode == NULL)
        return -ENOSPC;
    struct name *name = NULL;
    if (is_device)
        inode->device = newcomer.device;
    if (newcomer.text == NULL || fill_link(self, inode, newcomer.text) == 0) {
        inode->opens = handle != NULL;
        twz_clwb(inode);
        name = name_new(self, &place->key, inode, 0);
    }
    if (name == NULL) {
        inode->links = inode->opens = 0;
        inode_free_if_unused(self, inode);
        return -ENOSPC;
    }
    add_name(slot, name, place->key.hash);
    if (S_ISDIR(mode))
        count_subdirectory(place->directory.inode, 1);
    if (handle != NULL)
        handle->inode = inode;
    return 0;
}

long create(struct seat *self, struct place *place, struct newcomer newcomer)
{
    struct held held = {.self = self};
    return release(&held, create_held(&held, place, newcomer));
}

long call_make(struct seat *self, struct request *request)
{
    uint32_t mode = request->a & (S_IFMT | PERMISSIONS);
    const char *text = S_ISLNK(mode) ? request->places[1].path : NULL;
    if (text != NULL && text[0] == 0)
        return -ENOENT;
    TRY(walk(self, request->places, NEVER));
    if (!is_known_type(mode))
        return -EINVAL;
    return create(self, request->places, (struct newcomer){mode, request->b, text, NULL});
}

static long link_held(struct held *held, struct node node, const struct place *place)
{
    struct seat *self = held->self;
    struct inode *inode = node.inode;
    TRY(check_new(held, place, false));
    TRY(permit(self, place->directory.inode, W_OK));
    if (S_ISDIR(GET(inode->mode)))
        return is_current(node) ? -EPERM : -AGAIN;
    lock_to_write(self, inode);
    if (!is_current(node))
        return -AGAIN;
    if (inode->links == 0 || inode->links >= MAX_LINKS)
        return inode->links == 0 ? -ENOENT : -EMLINK;
    uint64_t *slot = free_slot(self, place->lookup.line, place->key.hash);
    struct name *name = slot == NULL ? NULL : name_new(self, &place->key, inode, inode->links + 1);
    if (name == NULL)
        return -ENOSPC;
    add_name(slot, name, place->key.hash);
    inode->changed = now();
    return 0;
}

long call_link(struct seat *self, struct request *request)
{
    struct held held = {.self = self};
    struct node node;
    TRY(find(self, &request->places[0], &node));
    TRY(walk(self, &request->places[1], NEVER));
    return release(&held, link_held(&held, node, &request->places[1]));
}

static long permit_removal(const struct seat *self, const struct place *place)
{
    return rule_remove(&self->actor, ownership_of(place->directory.inode),
                       ownership_of(place->lookup.found.inode));
}

/* Locks what is about to lose its name. */
static long take_victim(struct held *held, const struct place *place, bool as_directory)
{
    struct inode *inode = place->lookup.found.inode;
    TRY(permit_removal(held->self, place));
    if (S_ISDIR(inode->mode) != as_directory)
        return as_directory ? -ENOTDIR : -EISDIR;
    lock_to_write(held->self, inode);
    return as_directory ? check_empty(inode, &held->busy_line) : 0;
}

static long remove_held(struct held *held, const struct place *place, bool as_directory)
{
    TRY(take_line(held, place));
    if (place->slashed && !as_directory)
        return S_ISDIR(place->lookup.found.inode->mode) ? -EISDIR : -ENOTDIR;
    TRY(take_victim(held, place, as_directory));
    delete_name(held->self, place->lookup.slot);
    if (as_directory)
        count_subdirectory(place->directory.inode, -1);
    return 0;
}

long call_remove(struct seat *self, struct request *request)
{
    static const long unnamed[] = {[DOT] = -EINVAL, [DOT_DOT] = -ENOTEMPTY, [NAMELESS] = -EBUSY};
    struct held held = {.self = self};
    struct place *place = request->places;
    bool as_directory = request->a & AT_REMOVEDIR;
    TRY(walk(self, place, NEVER));
    if (place->ending != NAMED)
        return as_directory ? unnamed[place->ending] : -EISDIR;
    if (place->lookup.found.inode == NULL)
        return -ENOENT;
    return release(&held, remove_held(&held, place, as_directory));
}

/* No directory is moving, and `inode` keeps its ancestors alive. */
static bool lies_within(const struct inode *inode, const struct inode *directory)
{
    while (inode != directory && inode->parent != 0)
        inode = at(inode->parent);
    return inode == directory;
}

static long take_log(struct seat *self, struct node directory)
{
    struct hash_block *block = at(GET(directory.inode->root));
    if (!is_current(directory))
        return -AGAIN;
    SET(self->log, block);
    lock(self, &block->log_lock);
    return 0;
}

static long take_both(struct held *held, const struct place *from, const struct place *to)
{
    const struct inode *victim = to->lookup.found.inode;
    if (from->directory.inode != to->directory.inode) {
        if (S_ISDIR(from->lookup.found.inode->mode) || (victim != NULL && S_ISDIR(victim->mode)))
            lock(held->self, &moving_directories);
        TRY(take_log(held->self, from->directory));
    }
    bool in_order = from->lookup.line <= to->lookup.line;
    TRY(take_line(held, in_order ? from : to));
    return take_line(held, in_order ? to : from);
}

static long rename_held(struct held *held, const struct place *from, const struct place *to)
{
    struct seat *self = held->self;
    struct inode *inode = from->lookup.found.inode, *victim = to->lookup.found.inode;
    struct inode *source = from->directory.inode, *target = to->directory.inode;
    TRY(take_both(held, from, to));
    bool is_directory = S_ISDIR(inode->mode), crosses = source != target;
    if (crosses && is_directory && lies_within(target, inode))
        return -EINVAL;
    if (crosses && victim != NULL && S_ISDIR(victim->mode) && lies_within(source, victim))
        return -ENOTEMPTY;
    if (!is_directory && (from->slashed || to->slashed))
        return -ENOTDIR;
    if (victim == inode)
        return 0;
    TRY(permit_removal(self, from));
    long emptiness =
        victim == NULL ? permit(self, target, W_OK) : take_victim(held, to, is_directory);
    TRY(emptiness == -ENOTEMPTY ? 0 : emptiness);
    TRY(crosses && is_directory ? permit(self, inode, W_OK) : 0);
    TRY(emptiness);
    bool has_room = victim != NULL || free_slot(self, to->lookup.line, to->key.hash) != NULL;
    struct name *shadow = has_room ? name_new(self, &to->key, inode, 0) : NULL;
    if (shadow == NULL)
        return -ENOSPC;
    if (crosses)
        rename_between(self, source, from->lookup.slot, target, shadow);
    else
        rename_within(self, source, from->lookup.slot, shadow);
    *changed_in(inode) = now();
    if (is_directory && (crosses || victim != NULL))
        count_subdirectory(source, -1);
    if (is_directory && crosses && victim == NULL)
        count_subdirectory(target, 1);
    return 0;
}

long call_rename(struct seat *self, struct request *request)
{
    struct held held = {.self = self};
    struct place *from = &request->places[0], *to = &request->places[1];
    if (request->a & ~(uint64_t)NO_REPLACE)
        return -EINVAL;
    TRY(walk(self, from, NEVER));
    TRY(walk(self, to, NEVER));
    if (from->ending != NAMED || to->ending != NAMED)
        return from->ending == NAMED && request->a & NO_REPLACE ? -EEXIST : -EBUSY;
    if (from->lookup.found.inode == NULL)
        return -ENOENT;
    if (to->lookup.found.inode != NULL && request->a & NO_REPLACE)
        return -EEXIST;
    return release(&held, rename_held(&held, from, to));
}
