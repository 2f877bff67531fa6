/* From paths to inodes, straight through the NVM: there is no cache of names. */
#include "internal.h"

#define LINK_LIMIT 40

long permit(const struct seat *self, const struct inode *inode, unsigned rights)
{
    return rule_permit(&self->actor, ownership_of(inode), rights);
}

struct node root_node(void)
{
    struct inode *root = at(((struct superblock *)at(0))->root);
    return (struct node){root, root->state};
}

/* The root's is NULL. */
long parent_of(struct node directory, struct node *parent)
{
    uint64_t offset = GET(directory.inode->parent);
    if (!is_current(directory)) /* then that may be no reference */
        return -AGAIN;
    *parent =
        (struct node){offset == 0 ? NULL : at(offset), GET(((struct inode *)at(offset))->state)};
    if (GET(directory.inode->links) == 0 && is_current(directory))
        return -ENOENT;
    return GET(directory.inode->parent) == offset && is_current(directory) ? 0 : -AGAIN;
}

static long leave_with(const struct place *place, const char *path)
{
    if (place->too_long)
        return -ENAMETOOLONG;
    TRY(copy_out((uintptr_t)place->given.rest, path, strlen(path) + 1));
    return -(PFS_LEAVES + (long)place->number);
}

/* Puts a link's text in front of the rest of the path. If both do not fit, the walk goes on with
 * the text alone, as it may meet another error first. */
static long expand(struct seat *self, struct place *place, const char *rest)
{
    struct node link = place->lookup.found;
    size_t rest_size = strlen(rest) + 1;
    lock_to_read(self, link.inode);
    size_t length = link.inode->size;
    long result = is_current(link) ? 0 : -AGAIN;
    if (result == 0) {
        place->too_long |= length + rest_size > PATH_MAX;
        if (length + rest_size > PATH_MAX)
            place->expanded[length] = 0;
        else
            memmove(place->expanded + length, rest, rest_size);
        memcpy(place->expanded, at(data_block(link.inode, 0)), length);
    }
    unlock_read(self);
    return result;
}

static long step(struct seat *self, struct place *place, const char *text, size_t length)
{
    struct node directory = place->directory = place->lookup.found;
    long refusal =
        !S_ISDIR(GET(directory.inode->mode)) ? -ENOTDIR : permit(self, directory.inode, X_OK);
    if (refusal != 0)
        return is_current(directory) ? refusal : -AGAIN;
    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    place->ending = text[0] != '.' || length > 2 ? NAMED
                    : length == 1                ? DOT
                    : text[1] == '.'             ? DOT_DOT
                                                 : NAMED;
    if (place->ending != NAMED)
        return place->ending == DOT ? 0 : parent_of(directory, &place->lookup.found);
    place->key = key_of(text, length);
    return look_up(self, directory, &place->key, &place->lookup);
}

/* The last name may be absent. */
long walk(struct seat *self, struct place *place, enum following following)
{
    struct node *found = &place->lookup.found;
    struct opened from;
    if (place->given.from == 0)
        from.node = root_node();
    else
        TRY(handle_find(place->given.from, &from));
    place->directory = *found = from.node;
    place->ending = NAMELESS;
    place->slashed = place->too_long = false;
    const char *at = place->path;
    for (unsigned links = 0;;) {
        while (*at == '/')
            at++;
        if (*at == 0)
            return place->too_long ? -ENAMETOOLONG : 0;
        if (found->inode == NULL)
            return -ENOENT;
        const char *start = at;
        while (*at != 0 && *at != '/')
            at++;
        TRY(step(self, place, start, at - start));
        if (place->ending == DOT_DOT && found->inode == NULL)
            return leave_with(place, *at == 0 ? "/" : at);
        const char *next = at;
        while (*next == '/')
            next++;
        place->slashed = next != at;
        bool follows = *next != 0 || place->too_long || following == ALWAYS ||
                       (following == IF_SLASHED && next != at);
        if (follows && found->inode != NULL && S_ISLNK(GET(found->inode->mode))) {
            TRY(++links > LINK_LIMIT ? -ELOOP : expand(self, place, at));
            at = place->expanded;
            if (*at == '/')
                return leave_with(place, at);
            *found = place->directory;
        }
    }
}

long find(struct seat *self, struct place *place, struct node *found)
{
    TRY(walk(self, place, place->given.follow ? ALWAYS : IF_SLASHED));
    *found = place->lookup.found;
    if (found->inode == NULL)
        return -ENOENT;
    if (place->slashed && !S_ISDIR(GET(found->inode->mode)))
        return is_current(*found) ? -ENOTDIR : -AGAIN;
    return 0;
}
