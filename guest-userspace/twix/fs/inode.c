/* An inode lasts while it has a name or a use. */
#include "inode.h"

static SHARED uint64_t inodes_made;

struct inode *inode_new(const struct file_system *system, uint32_t mode)
{
    struct inode *inode = shared_new(sizeof *inode);
    if (inode != NULL) {
        inode->system = system;
        set_ownership(inode, (struct ownership){mode, this_actor()->user, this_actor()->group});
        inode->accessed = inode->modified = inode->changed = wall_time();
        inode->counted = true;
        inode->uses = 1;
        inode->number = ++inodes_made;
    }
    return inode;
}

struct inode *nameless_file(const char *label)
{
    struct inode *inode = inode_new(&dram_files, S_IFREG | 0777);
    if (inode != NULL)
        inode->label = shared_text(label);
    return inode;
}

void inode_release(struct inode *inode)
{
    while (inode != NULL && count_add(&inode->uses, -1) == 0 && inode->links == 0) {
        struct inode *parent = inode->parent;
        if (inode->system != NULL && inode->system->destroy != NULL)
            inode->system->destroy(inode);
        shared_free_text(inode->label);
        shared_free(inode, sizeof *inode);
        inode = parent;
    }
}

void inode_save(struct inode *inode)
{
    if (inode->system != NULL && inode->system->save != NULL)
        inode->system->save(inode);
}

void inode_touch(struct inode *inode)
{
    inode->modified = inode->changed = wall_time();
    if (inode->persistent)
        inode_save(inode);
}

int64_t time_of_stores(twz_id object)
{
    const long cycle = twz_syscall(TWZ_SYS_OBJECT_STORED, (uintptr_t)&object, 0, 0);
    return cycle <= 0 ? 0 : wall_time_at(cycle);
}

void inode_note_stores(struct inode *inode)
{
    for (uint64_t part = 0; inode->writing_regions != 0 && part * OBJECT_SIZE < inode->size;
         part++) {
        const int64_t when = time_of_stores(twz_part_id(inode->object, part));
        if (when > inode->changed) {
            inode->modified = inode->changed = when;
            inode_save(inode);
        }
    }
}

void inode_unlinked(struct inode *inode)
{
    inode_hold(inode)->links--;
    inode->changed = wall_time();
    inode_save(inode);
    if (inode->links == 0 && inode->uses > 1 && inode->system->orphan != NULL)
        inode->system->orphan(inode);
    inode_release(inode);
}

void inode_set_parent(struct inode *inode, struct inode *parent)
{
    struct inode *old = inode->parent;
    inode->parent = parent == NULL ? NULL : inode_hold(parent);
    inode_release(old);
}
