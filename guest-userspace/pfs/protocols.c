/* Creating, deleting and renaming, after the paper's Figure 5. The caller holds the lines, and the
 * inode that gains or loses a name. A bar is a flush and a fence, and the star is the commit point:
 * before it a death or a power cut leaves only unreachable objects, and after it a repair runs the
 * rest of the same code.
 *
 *   create  inode and name, both dirty | *slot | clear the dirty bits
 *   delete  *name invalid and dirty | zero the inode, zero the name, clear the slot |
 *   rename  shadow name | *old slot MOVING to it | free the old name, delete what has the new name,
 *           new slot | clear the old slot |
 *   between directories
 *           shadow name | *the source's log, dirty last | delete what has the new name, new slot |
 *           clear the old slot | clear the log |
 */
#include <dirent.h>

#include "internal.h"

struct inode *inode_new(struct seat *self, uint32_t mode, struct inode *parent)
{
    struct inode *inode = object_new(self, INODE);
    if (inode == NULL)
        return NULL;
    const struct ownership own = parent == NULL
                                     ? (struct ownership){.mode = mode}
                                     : rule_create(&self->actor, ownership_of(parent), mode);
    inode->user = own.user;
    inode->group = own.group;
    inode->mode = own.mode;
    inode->accessed = inode->modified = *changed_in(inode) = now();
    inode->links = 1;
    if (S_ISDIR(mode)) {
        struct hash_block *block = object_new(self, DIRECTORY);
        if (block == NULL) {
            object_free(self, INODE, inode);
            return NULL;
        }
        object_settle(block);
        twz_clwb(block);
        inode->root = offset_of(block);
        inode->parent = parent == NULL ? 0 : offset_of(parent);
    }
    return inode;
}

void inode_free_if_unused(struct seat *self, struct inode *inode)
{
    if (inode->links != 0 || inode->opens != 0)
        return;
    object_retire(inode);
    if (S_ISDIR(inode->mode)) {
        hash_blocks_free(self, inode->root);
    } else {
        SET(inode->size, 0);
        contents_trim(self, inode);
    }
    object_free(self, INODE, inode);
}

struct name *name_new(struct seat *self, const struct key *key, const struct inode *inode,
                      uint32_t links)
{
    struct name *name = object_new(self, name_kind(key->length));
    if (name != NULL) {
        name->type = IFTODT(inode->mode);
        name->inode = offset_of(inode);
        name->links = links;
        name_set_text(name, key);
        twz_persist(name, sizeof *name + key->length);
    }
    return name;
}

static uint64_t slot_for(const struct name *name, uint64_t hash)
{
    return hash >> TAG_SHIFT << TAG_SHIFT | offset_of(name);
}

/* A sweep counts links itself. */
static void finish_creation(struct name *name)
{
    struct inode *inode = at(name->inode);
    if (name->links != 0 && !sweeping)
        SET(inode->links, name->links);
    if (GET(inode->state) & DIRTY)
        object_settle(inode);
    object_settle(name);
}

void add_name(uint64_t *slot, struct name *name, uint64_t hash)
{
    SET(*slot, slot_for(name, hash));
    persist(slot);
    finish_creation(name);
}

static void finish_deletion(struct seat *self, uint64_t *slot)
{
    struct name *name = name_in(*slot);
    if (name->state & DIRTY && name->inode != 0 && !sweeping) {
        struct inode *inode = at(name->inode);
        SET(inode->links, name->links);
        if (name->links != 0 || inode->opens != 0)
            *changed_in(inode) = now();
        if (self != NULL)
            inode_free_if_unused(self, inode);
    }
    object_free(self, name_kind(name->length), name);
    SET(*slot, 0);
    persist(slot);
}

void delete_name(struct seat *self, uint64_t *slot)
{
    struct name *name = name_in(*slot);
    SET(name->links, ((struct inode *)at(name->inode))->links - 1);
    object_retire(name);
    persist(name);
    finish_deletion(self, slot);
}

static void finish_rename(struct seat *self, uint64_t *old, struct name *name, struct inode *target)
{
    struct key key = key_of(name->text, name->length);
    struct line *line = first_line(target, key.hash);
    if (self == NULL)
        repair_chain(target, line, key.hash, false);
    uint64_t *slot = slot_of(line, &key);
    if (slot != NULL && name_in(*slot) != name)
        delete_name(self, slot);
    else if (slot == NULL)
        slot = free_slot(NULL, line, key.hash);
    if (slot == NULL)
        return; /* only in a damaged image, which the sweep then refuses */
    if (name->type == DT_DIR)
        SET(((struct inode *)at(name->inode))->parent, offset_of(target));
    add_name(slot, name, key.hash);
    SET(*old, 0);
    persist(old);
}

static void free_name(struct seat *self, struct name *name)
{
    object_free(self, name_kind(name->length), name);
}

void rename_within(struct seat *self, struct inode *directory, uint64_t *old, struct name *shadow)
{
    struct name *name = name_in(*old);
    SET(*old, slot_for(shadow, *old) | MOVING);
    persist(old);
    free_name(self, name);
    finish_rename(self, old, shadow, directory);
}

static void finish_log(struct seat *self, struct hash_block *block)
{
    finish_rename(self, at(block->log.slot), at(block->log.name), at(block->log.target));
    SET(block->log.dirty, 0);
    persist(block);
}

void rename_between(struct seat *self, struct inode *source, uint64_t *old, struct inode *target,
                    struct name *shadow)
{
    struct hash_block *block = at(source->root);
    struct name *name = name_in(*old);
    block->log.slot = offset_of(old);
    block->log.name = offset_of(shadow);
    block->log.target = offset_of(target);
    SET(block->log.dirty, 1);
    persist(block);
    finish_log(self, block);
    free_name(self, name);
}

void repair_log(struct hash_block *block)
{
    persist(block); /* its writer may have died before flushing it */
    if (block->log.dirty != 0)
        finish_log(NULL, block);
}

void repair_slot(struct inode *directory, uint64_t *slot)
{
    struct name *name = name_in(*slot);
    if (*slot & MOVING)
        finish_rename(NULL, slot, name, directory);
    else if ((name->state & VALID) == 0)
        finish_deletion(NULL, slot);
    else if (name->state & DIRTY)
        finish_creation(name);
}

void repair_chain(struct inode *directory, struct line *line, uint64_t hash, bool renames)
{
    for (unsigned depth = 0; line != NULL; line = next_line(line, hash, depth++)) {
        persist(line);
        for (uint64_t *slot = line->slots; slot < line->slots + LINE_SLOTS; slot++)
            if (*slot != 0 && (renames || (*slot & MOVING) == 0))
                repair_slot(directory, slot);
    }
}
