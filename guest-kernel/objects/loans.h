/* An arena shows another object's page through a borrowed leaf. Such a leaf is only a cache: it
 * holds nothing, and is taken back before either object's pages change. */
#ifndef KERNEL_LOANS_H
#define KERNEL_LOANS_H

#include "object.h"

/* Call it before borrowing leaves from `offset` to `end`, whose pages lie `shift` further on in the
 * lender. False if DRAM is full. */
bool loan_note(struct object *borrower, uint64_t offset, uint64_t end, struct object *lender,
               uint64_t shift);
void loans_recall_now(struct object *object, uint64_t offset, uint64_t end);

/* Takes back what the object has lent or borrowed there, and shoots down. */
static inline void loans_recall(struct object *object, uint64_t offset, uint64_t end)
{
    if (object->lent_to != NULL || object->borrowed != NULL)
        loans_recall_now(object, offset, end);
}

/* For a checkpoint's pause, which protects and moves written pages. It flushes every TLB itself. */
void loans_recall_rewritten(void);
void loans_recall_all(void);

#endif
