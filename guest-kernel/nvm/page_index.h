/* A persistent object's pages. Frames are physical addresses, and 0 is none. Each change is one
 * transaction, durable when it returns. Looking needs no lock. */
#ifndef KERNEL_NVM_PAGE_INDEX_H
#define KERNEL_NVM_PAGE_INDEX_H

#include <twz/abi/store.h>

uint64_t index_find(const struct twz_object_record *record, uint64_t offset);
/* The first offset from this one on that has a page, or `end` */
uint64_t index_next(const struct twz_object_record *record, uint64_t offset, uint64_t end);
bool index_is_shared(uint64_t frame);
/* Puts a new frame there, zeroed or a copy, in place of any other. 0 if NVM is full. */
uint64_t index_add(struct twz_object_record *record, uint64_t offset, const void *contents);
/* Adds a reference to another object's frame. False if NVM is full. */
bool index_share(struct twz_object_record *record, uint64_t offset, uint64_t frame);
void index_remove(struct twz_object_record *record, uint64_t offset);
/* Frees every page and node, a transaction each. */
void index_destroy(struct twz_object_record *record);

#endif
