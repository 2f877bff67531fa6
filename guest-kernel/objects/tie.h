/* A tie is a reference that one object holds to another. It is in the store if both are. */
#ifndef KERNEL_TIE_H
#define KERNEL_TIE_H

#include "object.h"

int tie_add(struct object *object, struct object *holder);
int tie_remove(struct object *object, struct object *holder);
bool tie_adopt(struct object *object, struct object *holder, struct twz_tie_record *record);
/* Removes one of the holder's ties, and hands its reference to the caller. NULL if it has none. */
struct object *tie_pop(struct object *holder);
/* What the holder ties, where the store does not have the tie */
void ties_visit_unrecorded(const struct object *holder,
                           void (*visit)(void *argument, const struct object *object),
                           void *argument);

/* For an object that moves to NVM, where it will have that record; all or none */
int ties_record(const struct object *object, const struct twz_object_record *record);
void ties_unrecord(const struct object *object);

#endif
