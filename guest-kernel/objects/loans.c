#include "loans.h"

#include "../arch/core.h"
#include "../arch/page_table.h"
#include "../mm/frames.h"
#include "pages.h"

/* It covers at least the leaves that were borrowed with this shift. */
struct loan {
    struct object *borrower, *lender;
    uint64_t offset, end, shift;
    struct link of_borrower, of_lender, of_all;
};

static struct pool pool = {.size = sizeof(struct loan)};
static struct link *all;

bool loan_note(struct object *borrower, uint64_t offset, uint64_t end, struct object *lender,
               uint64_t shift)
{
    for (struct link *link = borrower->borrowed; link != NULL; link = link->next) {
        struct loan *loan = OWNER(link, struct loan, of_borrower);
        if (loan->lender == lender && loan->shift == shift) {
            loan->offset = offset < loan->offset ? offset : loan->offset;
            loan->end = end > loan->end ? end : loan->end;
            return true;
        }
    }
    struct loan *loan = pool_take(&pool);
    if (loan == NULL)
        return false;
    *loan = (struct loan){borrower, lender, offset, end, .shift = shift};
    link_add(&borrower->borrowed, &loan->of_borrower);
    link_add(&lender->lent_to, &loan->of_lender);
    link_add(&all, &loan->of_all);
    return true;
}

/* The offsets are the borrower's, and may lie outside it. Gives whether TLBs are now stale. */
static bool recall(struct loan *loan, int64_t offset, int64_t end)
{
    bool stale = false;
    uint64_t at = offset > (int64_t)loan->offset ? (uint64_t)offset : loan->offset;
    end = end < (int64_t)loan->end ? end : (int64_t)loan->end;
    if ((int64_t)at >= end)
        return false;
    bool whole = at == loan->offset && (uint64_t)end == loan->end;
    for (uint64_t *leaf; (leaf = next_leaf(loan->borrower, &at, end)) != NULL;
         at += TWZ_PAGE_SIZE) {
        if (*leaf & PTE_BORROWED) {
            *leaf = 0;
            stale = true;
        }
    }
    if (whole) {
        link_remove(&loan->of_borrower);
        link_remove(&loan->of_lender);
        link_remove(&loan->of_all);
        pool_give(&pool, loan);
    }
    return stale;
}

void loans_recall_now(struct object *object, uint64_t offset, uint64_t end)
{
    for (struct link *link = object->lent_to, *next; link != NULL; link = next) {
        struct loan *loan = OWNER(link, struct loan, of_lender);
        const struct object *borrower = loan->borrower;
        next = link->next;
        if (recall(loan, (int64_t)(offset - loan->shift), (int64_t)(end - loan->shift)))
            shoot_down(borrower);
    }
    bool stale = false;
    for (struct link *link = object->borrowed, *next; link != NULL; link = next) {
        next = link->next;
        stale |= recall(OWNER(link, struct loan, of_borrower), (int64_t)offset, (int64_t)end);
    }
    if (stale)
        shoot_down(object);
}

void loans_recall_rewritten(void)
{
    for (struct link *link = all, *next; link != NULL; link = next) {
        struct loan *loan = OWNER(link, struct loan, of_all);
        next = link->next;
        if (loan->lender->checkpointed && loan->lender->rewritten)
            recall(loan, 0, TWZ_SLOT_SIZE);
    }
}

void loans_recall_all(void)
{
    while (all != NULL)
        loans_recall_now(OWNER(all, struct loan, of_all)->borrower, 0, TWZ_SLOT_SIZE);
}
