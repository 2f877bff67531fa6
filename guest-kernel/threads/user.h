/* The running thread's memory. It is reached through the direct map, so the kernel never faults. */
#ifndef KERNEL_USER_H
#define KERNEL_USER_H

#include "../objects/object.h"

/* The kernel's address for a byte, good to the end of its page, or NULL */
void *user_byte(uint64_t address, bool write);
bool user_range_ready(uint64_t address, uint64_t size, bool write);
/* On failure nothing is copied. */
bool copy_to_user(uint64_t to, const void *from, uint64_t size);
bool copy_from_user(void *to, uint64_t from, uint64_t size);
/* Hands the range to `take` a page at a time, or not at all. */
bool user_stream(uint64_t from, uint64_t size, void (*take)(const void *data, uint64_t size));

/* The object with the ID at that address, if the thread's context has that authority over it.
 * Returns 0 or a negative error. */
int user_object(uint64_t address, unsigned authority, struct object **result);
int authorised_object(twz_id id, unsigned authority, struct object **result);

#endif
