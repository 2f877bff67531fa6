/* The records of persistent objects and ties. Each change is durable when it returns. */
#ifndef KERNEL_NVM_STORE_H
#define KERNEL_NVM_STORE_H

#include <twz/abi/store.h>
#include <twz/abi/syscall.h>

#include "object.h"

/* Rebuilds and holds every persistent object and tie. `size` is 0 on a machine without NVM. */
void store_recover(uint64_t base, uint64_t size);
void store_visit(void (*visit)(struct object *object));
/* Frees what a power cut left deleted, and calls `resume` for each resumable view with no thread.
 */
void store_settle(void (*resume)(struct object *view));
uint64_t store_boot_count(void);
uint64_t store_identity(void);
/* The seconds from TWZ_EPOCH to this boot, which begins after all earlier ones have ended */
uint64_t store_boot_time(void);
/* Differs between boots and between images. It is 0 for a run without an image. */
uint64_t store_boot_seed(void);
void store_describe(struct twz_info *info);
/* Gives the size of TWZ_AREA_FILES, perhaps 0, and its physical address. */
uint64_t store_files_area(uint64_t *start);

/* Adds a record that the next boot would free, until store_update_object. Returns 0 or an error. */
int store_add_object(struct object *object);
void store_update_object(const struct object *object);
/* Makes the next boot free it. */
void store_condemn(struct twz_object_record *record);
void store_remove_object(struct twz_object_record *record);

/* NULL if NVM is full */
struct twz_tie_record *store_add_tie(const struct twz_object_record *object,
                                     const struct twz_object_record *holder);
void store_remove_tie(struct twz_tie_record *record);

#endif
