/* Open files. A handle is its number in the table below a key, which stands for the right to use
 * it: whoever is given one may, as with a descriptor that is inherited. */
#include "internal.h"

#define NUMBER_BITS 15
#define KEY_SHIFT (PFS_OPERATION_BITS + NUMBER_BITS)
#define HANDLES_A_PAGE (BLOCK / sizeof(struct handle))
#define TRANSFER_LIMIT 0x7ffff000UL

_Static_assert(MAX_HANDLES == 1U << NUMBER_BITS, "any number is in the table");

_Alignas(64) uint32_t handles_used;

long handle_find(pfs_handle name, struct opened *file)
{
    struct handle *handle = &memory->handles[(name >> PFS_OPERATION_BITS) % MAX_HANDLES];
    if (name <= RESERVED || GET(handle->name) != name)
        return -ESTALE;
    struct inode *inode = GET(handle->inode);
    *file = (struct opened){name, handle, {inode, GET(inode->state)}};
    return GET(handle->name) == name ? 0 : -ESTALE;
}

/* Seats start on different pages of the table, and take no lock. */
struct handle *handle_reserve(struct seat *self)
{
    for (uint32_t tries = 0; tries < MAX_HANDLES; tries++, self->next_handle++) {
        uint32_t number = ((self->id - 1) * HANDLES_A_PAGE + self->next_handle) % MAX_HANDLES;
        struct handle *handle = &memory->handles[number];
        for (uint32_t used; (used = GET(handles_used)) <= number;)
            SWAP(handles_used, used, number + 1);
        if (GET(handle->name) == 0 && SWAP(handle->name, 0, RESERVED)) {
            handle->position = handle->pages = 0;
            SET(self->opening, handle);
            return handle;
        }
    }
    return NULL;
}

void handle_cancel(struct seat *self, struct handle *handle)
{
    SET(self->opening, NULL);
    SET(handle->name, 0);
}

long handle_publish(struct handle *handle, uint32_t flags)
{
    const uint64_t *secret = memory->kernel.secret;
    uint64_t number = handle - memory->handles;
    uint64_t key =
        scramble(scramble((++handle->uses << NUMBER_BITS | number) ^ secret[0]) + secret[1]);
    pfs_handle name =
        (scramble(key) >> (KEY_SHIFT + 1) | 1) << KEY_SHIFT | number << PFS_OPERATION_BITS;
    handle->flags = flags;
    SET(handle->name, name);
    return (long)name;
}

/* Closing needs the inode's lock, so the handle then stays as it is. */
long lock_opened(struct seat *self, const struct opened *file, bool to_write)
{
    (to_write ? lock_to_write : lock_to_read)(self, file->node.inode);
    if (GET(file->handle->name) == file->name)
        return 0;
    (to_write ? unlock_write : unlock_read)(self);
    return -ESTALE;
}

static long check_open(const struct seat *self, const struct inode *inode, uint32_t flags)
{
    TRY(rule_open(&self->actor, ownership_of(inode), flags));
    return flags & O_PATH || S_ISREG(inode->mode) || S_ISDIR(inode->mode) ? 0 : -ENXIO;
}

static long open_existing(struct seat *self, struct node node, uint32_t flags,
                          struct handle *handle)
{
    struct inode *inode = node.inode;
    lock_to_write(self, inode);
    long result = is_current(node) ? check_open(self, inode, flags) : -AGAIN;
    if (result == 0 && flags & O_TRUNC) {
        drop_privileges(self, inode);
        result = contents_resize(self, inode, 0);
    }
    if (result == 0) {
        SET(inode->opens, inode->opens + 1);
        handle->inode = inode;
    }
    unlock_write(self);
    return result;
}

long call_open(struct seat *self, struct request *request)
{
    struct place *place = request->places;
    uint32_t flags = request->a & O_PATH ? request->a & (O_PATH | O_DIRECTORY) : request->a;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return -EOPNOTSUPP;
    bool creates = flags & O_CREAT, exclusive = creates && flags & O_EXCL;
    struct node node;
    if (creates) {
        TRY(walk(self, place, NEVER));
        node = place->lookup.found;
        if (place->given.follow && !exclusive && !place->slashed && node.inode != NULL &&
            S_ISLNK(GET(node.inode->mode)))
            TRY(walk(self, place, ALWAYS));
        node = place->lookup.found;
        if (place->slashed && place->ending == NAMED)
            return -EISDIR;
        if (exclusive && node.inode != NULL)
            return -EEXIST;
    } else {
        TRY(find(self, place, &node));
    }
    struct handle *handle = handle_reserve(self);
    if (handle == NULL)
        return -ENFILE;
    const struct newcomer file = {S_IFREG | (request->b & PERMISSIONS), .handle = handle};
    long result =
        node.inode != NULL ? open_existing(self, node, flags, handle) : create(self, place, file);
    if (result == 0)
        return handle_publish(handle, flags & (O_ACCMODE | O_APPEND));
    handle_cancel(self, handle);
    return result;
}

long call_close(struct seat *self, const struct opened *file, struct arguments given)
{
    (void)given;
    struct inode *inode = file->node.inode;
    TRY(lock_opened(self, file, true));
    if (file->handle->pages != 0)
        window_close(file->handle);
    SET(file->handle->name, 0);
    SET(inode->opens, inode->opens - 1);
    inode_free_if_unused(self, inode);
    unlock_write(self);
    self->next_handle = file->handle - memory->handles - (self->id - 1) * HANDLES_A_PAGE;
    return 0;
}

static long read_locked(struct handle *handle, struct arguments given)
{
    struct inode *inode = handle->inode;
    bool moves = (int64_t)given.c == PFS_AT_POSITION;
    if (!is_readable(handle))
        return -EBADF;
    if (!S_ISREG(inode->mode) || (!moves && (int64_t)given.c < 0))
        return S_ISDIR(inode->mode) ? -EISDIR : -EINVAL;
    uint64_t offset, size;
    do {
        offset = moves ? GET(handle->position) : given.c;
        size = least(least(given.b, TRANSFER_LIMIT), inode->size - least(offset, inode->size));
    } while (moves && !SWAP(handle->position, offset, offset + size));
    long done = contents_read(inode, given.a, offset, size);
    if (moves && (uint64_t)done != size)
        SWAP(handle->position, offset + size, offset + (done < 0 ? 0 : done));
    return done;
}

long call_read(struct seat *self, const struct opened *file, struct arguments given)
{
    TRY(lock_opened(self, file, false));
    long result = read_locked(file->handle, given);
    unlock_read(self);
    return result;
}

static long write_locked(struct seat *self, struct handle *handle, struct arguments given)
{
    struct inode *inode = handle->inode;
    bool moves = (int64_t)given.c == PFS_AT_POSITION;
    if (!is_writable(handle))
        return -EBADF;
    if (!moves && (int64_t)given.c < 0)
        return -EINVAL;
    uint64_t offset = handle->flags & O_APPEND ? inode->size
                      : moves                  ? GET(handle->position)
                                               : given.c;
    if (given.b == 0)
        return 0;
    drop_privileges(self, inode);
    long done = TRY(contents_write(self, inode, given.a, offset, least(given.b, TRANSFER_LIMIT)));
    if (moves)
        SET(handle->position, offset + done);
    return done;
}

long call_write(struct seat *self, const struct opened *file, struct arguments given)
{
    TRY(lock_opened(self, file, true));
    long result = write_locked(self, file->handle, given);
    unlock_write(self);
    return result;
}

static long seek_locked(struct handle *handle, uint64_t offset, unsigned whence)
{
    const uint64_t size = size_of(handle->inode);
    if (handle->flags & O_PATH)
        return -EBADF;
    offset = TRY(rule_seek(GET(handle->position), size, offset, whence));
    if (whence == SEEK_DATA || whence == SEEK_HOLE) {
        uint64_t page =
            next_page(handle->inode, offset / BLOCK, blocks_for(size), whence == SEEK_DATA);
        offset = TRY(seek_found(offset, page * BLOCK, size, whence));
    }
    SET(handle->position, offset);
    return (long)offset;
}

long call_seek(struct seat *self, const struct opened *file, struct arguments given)
{
    TRY(lock_opened(self, file, false));
    long result = seek_locked(file->handle, given.a, given.b);
    unlock_read(self);
    return result;
}

long call_resize(struct seat *self, const struct opened *file, struct arguments given)
{
    TRY(lock_opened(self, file, true));
    long result = file->handle->flags & O_PATH ? -EBADF : is_writable(file->handle) ? 0 : -EINVAL;
    if (result == 0) {
        drop_privileges(self, file->node.inode);
        result = contents_resize(self, file->node.inode, given.a);
    }
    unlock_write(self);
    return result;
}

long call_allocate(struct seat *self, const struct opened *file, struct arguments given)
{
    if ((int64_t)given.a < 0 || (int64_t)given.b <= 0)
        return -EINVAL;
    TRY(lock_opened(self, file, true));
    long result = file->handle->pages != 0 ? window_show_page(self, file->handle, given.a)
                  : is_writable(file->handle)
                      ? contents_allocate(self, file->node.inode, given.a, given.b)
                      : -EBADF;
    unlock_write(self);
    return result;
}

long call_set_append(struct seat *self, const struct opened *file, struct arguments given)
{
    TRY(lock_opened(self, file, true));
    file->handle->flags = (file->handle->flags & ~O_APPEND) | (given.a != 0 ? O_APPEND : 0);
    unlock_write(self);
    return 0;
}
