/* Reading directories: getdents64, and a directory's own path. */
#include <dirent.h>

#include "internal.h"

#define DOTS 2 /* positions, before the names' own */
#define STOP 1

struct output {
    uintptr_t buffer;
    size_t room, done;
    uint64_t position;
};

static long put(struct output *output, const struct listing *listing, uint64_t next_position)
{
    struct dirent entry;
    size_t used = offsetof(struct dirent, d_name) + listing->length + 1;
    size_t size = (used + 7) & -8UL;
    if (size > output->room - output->done)
        return output->done == 0 ? -EINVAL : STOP;
    entry.d_ino = listing->inode;
    entry.d_off = (off_t)next_position;
    entry.d_reclen = size;
    entry.d_type = listing->type;
    memcpy(entry.d_name, listing->text, listing->length + 1);
    TRY(copy_out(output->buffer + output->done, &entry, used));
    output->done += size;
    output->position = next_position;
    return 0;
}

static long put_name(void *output, const struct listing *listing)
{
    return put(output, listing, listing->next_position + DOTS);
}

long call_list(struct seat *self, const struct opened *file, struct arguments given)
{
    struct inode *directory = file->node.inode;
    struct output output = {given.a, least(given.b, INT_MAX), 0, GET(file->handle->position)};
    uint64_t numbers[DOTS] = {offset_of(directory), GET(directory->parent)};
    long result = GET(file->handle->flags) & O_PATH ? -EBADF
                  : !S_ISDIR(GET(directory->mode))  ? -ENOTDIR
                  : GET(directory->links) == 0      ? -ENOENT
                                                    : 0;
    if (GET(file->handle->name) != file->name)
        return -ESTALE;
    while (result == 0 && output.position < DOTS) {
        struct listing dots;
        dots.inode = numbers[numbers[1] == 0 ? 0 : output.position];
        dots.type = DT_DIR;
        dots.length = output.position + 1;
        memcpy(dots.text, &".."[1 - output.position], dots.length + 1);
        result = put(&output, &dots, output.position + 1);
    }
    if (result == 0)
        result = list_names(self, file->node, output.position - DOTS, put_name, &output);
    if (output.done == 0)
        return result;
    TRY(lock_opened(self, file, false));
    SET(file->handle->position, output.position);
    unlock_read(self);
    return (long)output.done;
}

struct search {
    uint64_t inode;
    size_t start;
    char path[PATH_MAX];
};

static long prepend_if_sought(void *context, const struct listing *listing)
{
    struct search *search = context;
    if (listing->inode != search->inode)
        return 0;
    if (search->start <= listing->length)
        return -ENAMETOOLONG;
    search->start -= listing->length + 1;
    search->path[search->start] = '/';
    memcpy(&search->path[search->start + 1], listing->text, listing->length);
    return STOP;
}

long call_path(struct seat *self, const struct opened *file, struct arguments given)
{
    struct search search;
    struct node node = file->node, parent;
    if (!S_ISDIR(GET(node.inode->mode)))
        return -ENOTDIR;
    search.start = PATH_MAX - 1;
    search.path[search.start] = 0;
    for (; TRY(parent_of(node, &parent)), parent.inode != NULL; node = parent) {
        search.inode = offset_of(node.inode);
        if (TRY(list_names(self, parent, 0, prepend_if_sought, &search)) != STOP)
            return -AGAIN;
    }
    TRY(copy_out(given.a + search.start, search.path + search.start, PATH_MAX - search.start));
    return (long)search.start;
}
