/* Memory that is set aside for an object's pages, as fallocate asks, and is taken only as they are
 * touched. Other pages are refused sooner. A persistent object keeps its promise in its null page.
 */
#ifndef KERNEL_PROMISES_H
#define KERNEL_PROMISES_H

#include "object.h"

/* For all of its pages below `end`, in place of any earlier promise. Returns 0 or a negative error.
 */
int promise_make(struct object *object, uint64_t end);
void promise_recover(struct object *object);
/* Forgets it for this boot, when the object's pages go. */
void promise_drop(struct object *object);
bool any_promise(void);
/* Whether the object may have a new frame. `fresh` means that it has no page there. While there is
 * a promise, only a core that is alone can count what is free. */
bool promises_allow(const struct object *object, uint64_t offset, bool fresh);
void promise_kept(struct object *object, uint64_t offset);
/* What is left of `free` pages for the others */
uint64_t unpromised(uint64_t free, bool in_nvm);

#endif
