/* A context's pages are a hash table of grants, which only the kernel writes. A grant is one word,
 * the object's serial over the rights, so it changes atomically and never applies to a later object
 * with the same ID. It is written back and fenced before the call returns. */
#include "context.h"

#include <twz/abi/syscall.h>
#include <twz/persist.h>

#include "pages.h"

#define GRANTS 65536
#define SERIAL_SHIFT 3

/* The offset of the object's grant, or of the empty word where it would go; 0 if the table is full
 */
static uint64_t find_grant(struct object *context, const struct object *object, uint64_t *grant)
{
    uint64_t first = mix(object->serial);
    for (uint64_t probe = 0; probe < GRANTS; probe++) {
        uint64_t offset = TWZ_NULL_PAGE_SIZE + (first + probe) % GRANTS * sizeof *grant;
        const uint64_t *word = page_peek(context, offset);
        *grant = word == NULL ? 0 : *word;
        if (*grant == 0 || *grant >> SERIAL_SHIFT == object->serial)
            return offset;
    }
    *grant = 0;
    return 0;
}

unsigned context_authority(struct object *context, const struct object *object)
{
    if (context == NULL)
        return TWZ_RIGHTS;
    uint64_t grant;
    find_grant(context, object, &grant);
    if (grant != 0)
        return grant & TWZ_RIGHTS;
    if (twz_id_equal(object->owner, context->id))
        return TWZ_RIGHTS;
    /* Otherwise a thread could leave its own context's denials behind by making a new one. */
    bool made_by_root = twz_id_is_null(context->owner);
    return made_by_root && !(object->flags & TWZ_PRIVATE) ? object->flags & TWZ_RIGHTS : 0;
}

unsigned context_rights(struct object *context, const struct object *object)
{
    return context_authority(context, object) & object->flags &
           (object->flags & KERNEL_WRITTEN ? TWZ_READ : TWZ_RIGHTS);
}

int context_grant(struct object *context, const struct object *object, unsigned rights)
{
    uint64_t old;
    uint64_t offset = find_grant(context, object, &old);
    if (offset == 0)
        return -TWZ_ENOSPC;
    uint64_t *word = page_reach(context, offset, true);
    if (word == NULL)
        return context->record == NULL ? -TWZ_ENOMEM : -TWZ_ENOSPC;
    *word = object->serial << SERIAL_SHIFT | rights;
    twz_persist(word, sizeof *word);
    return 0;
}
