#include "user.h"

#include <twz/abi/syscall.h>

#include "../arch/string.h"
#include "../objects/context.h"
#include "thread.h"

void *user_byte(uint64_t address, bool write)
{
    struct resolution found;
    return space_resolve(current()->space, address, write ? TWZ_WRITE : TWZ_READ, &found);
}

static uint64_t piece(uint64_t address, uint64_t size)
{
    uint64_t room = TWZ_PAGE_SIZE - address % TWZ_PAGE_SIZE;
    return size < room ? size : room;
}

bool user_range_ready(uint64_t address, uint64_t size, bool write)
{
    for (uint64_t step = 0; size > 0; address += step, size -= step) {
        step = piece(address, size);
        if (user_byte(address, write) == NULL)
            return false;
    }
    return true;
}

/* Another thread can change the view at any time, so each page is checked again as it is used. */
static bool transfer(uint64_t address, uint64_t size, const char *from, char *to,
                     void (*take)(const void *, uint64_t))
{
    if (piece(address, size) != size && !user_range_ready(address, size, from != NULL))
        return false;
    for (uint64_t done = 0, step = 0; done < size; done += step) {
        step = piece(address + done, size - done);
        void *bytes = user_byte(address + done, from != NULL);
        if (bytes == NULL)
            return false;
        if (from != NULL)
            memcpy(bytes, from + done, step);
        else if (to != NULL)
            memcpy(to + done, bytes, step);
        else
            take(bytes, step);
    }
    return true;
}

bool copy_to_user(uint64_t to, const void *from, uint64_t size)
{
    return transfer(to, size, from, NULL, NULL);
}

bool copy_from_user(void *to, uint64_t from, uint64_t size)
{
    return transfer(from, size, NULL, to, NULL);
}

bool user_stream(uint64_t from, uint64_t size, void (*take)(const void *data, uint64_t size))
{
    return transfer(from, size, NULL, NULL, take);
}

int authorised_object(twz_id id, unsigned authority, struct object **result)
{
    *result = object_find(id);
    if (*result == NULL)
        return -TWZ_ENOENT;
    unsigned held = context_authority(current()->space->context, *result);
    return (held & authority) == authority && !(*result)->lent ? 0 : -TWZ_EACCES;
}

int user_object(uint64_t address, unsigned authority, struct object **result)
{
    twz_id id;
    if (!copy_from_user(&id, address, sizeof id))
        return -TWZ_EFAULT;
    return authorised_object(id, authority, result);
}
