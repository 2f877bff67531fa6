/* Security contexts. NULL is the root context, which may do all that an object allows. */
#ifndef KERNEL_CONTEXT_H
#define KERNEL_CONTEXT_H

#include "object.h"

static inline twz_id context_id(const struct object *context)
{
    return context == NULL ? (twz_id){0} : context->id;
}

/* What the context may do to an object: TWZ_WRITE also means delete, tie, move and signal. */
unsigned context_authority(struct object *context, const struct object *object);
/* The part of that which applies to its contents */
unsigned context_rights(struct object *context, const struct object *object);
int context_grant(struct object *context, const struct object *object, unsigned rights);

#endif
