/* A backup of any length, in a chain of frames. Saving reuses the chain of the backup that it
 * replaces, which is likely to be in the caches. */
#include "../arch/string.h"
#include "internal.h"

#define FRAME_WORDS (TWZ_PAGE_SIZE / sizeof(uint64_t))

static void enter(struct backup *backup, uint64_t frame)
{
    backup->frame = frame == 0 ? NULL : nvm_at(frame);
    backup->at = frame == 0 ? NULL : backup->frame + 1;
}

/* The frame that `place` refers to, after adding one if need be */
static uint64_t extend(volatile uint64_t *place)
{
    if (*place == 0) {
        *place = chunk_frame_take();
        if (*place != 0)
            *(uint64_t *)nvm_at(*place) = 0;
    }
    return *place;
}

static size_t piece(const struct backup *backup, size_t size)
{
    size_t room = (backup->frame + FRAME_WORDS - backup->at) * sizeof(uint64_t);
    return size < room ? size : room;
}

void backup_create(struct backup *backup, root_t *root)
{
    backup->root = root;
    enter(backup, root == NULL ? 0 : extend(&root_spare(root)->frame));
}

void backup_put(struct backup *backup, const void *words, size_t size)
{
    for (size_t done = 0, step = 0; done < size && backup->frame != NULL; done += step) {
        step = piece(backup, size - done);
        memcpy(backup->at, (const char *)words + done, step);
        backup->at = (void *)((char *)backup->at + step);
        if (step == 0) {
            uint64_t next = extend(backup->frame);
            write_back(backup->frame, TWZ_PAGE_SIZE);
            enter(backup, next);
        }
    }
}

void backup_free(uint64_t frame)
{
    while (frame != 0) {
        uint64_t next = *(uint64_t *)nvm_at(frame);
        chunk_frame_give(frame);
        frame = next;
    }
}

bool backup_finish(struct backup *backup)
{
    if (backup->frame == NULL)
        return false;
    backup_free(*backup->frame);
    *backup->frame = 0;
    write_back(backup->frame, (backup->at - backup->frame) * sizeof(uint64_t));
    root_spare(backup->root)->version = committed() + 1;
    write_back(backup->root, sizeof *backup->root);
    return true;
}

void backup_open(struct backup *backup, root_t *root)
{
    enter(backup, root->backups[1].frame);
}

void backup_get(struct backup *backup, void *words, size_t size)
{
    for (size_t done = 0, step = 0; done < size; done += step) {
        if (backup->frame == NULL)
            nvm_corrupt();
        step = piece(backup, size - done);
        memcpy((char *)words + done, backup->at, step);
        backup->at = (void *)((char *)backup->at + step);
        if (step == 0)
            enter(backup, *backup->frame);
    }
}
