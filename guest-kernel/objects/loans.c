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
    HOLD(lock(LOCK_TREE));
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
static bool take_back(const struct loan *loan, int64_t offset, int64_t end)
{
    bool stale = false;
    uint64_t at = offset > (int64_t)loan->offset ? (uint64_t)offset : loan->offset;
    end = end < (int64_t)loan->end ? end : (int64_t)loan->end;
    for (uint64_t *leaf; (int64_t)at < end && (leaf = next_leaf(loan->borrower, &at, end)) != NULL;
         at += TWZ_PAGE_SIZE) {
        if (*leaf & PTE_BORROWED) {
            *leaf = 0;
            stale = true;
        }
    }
    return stale;
}

/* Only after the shootdown, as a lender with no loans frees its pages beside other cores */
static void end_if_within(struct loan *loan, int64_t offset, int64_t end)
{
    if (offset > (int64_t)loan->offset || end < (int64_t)loan->end)
        return;
    HOLD(lock(LOCK_TREE));
    link_remove(&loan->of_borrower);
    link_remove(&loan->of_lender);
    link_remove(&loan->of_all);
    pool_give(&pool, loan);
}

void loans_recall_now(struct object *object, uint64_t offset, uint64_t end)
{
    for (struct link *link = object->lent_to, *next; link != NULL; link = next) {
        require_lock(LOCK_KERNEL);
        struct loan *loan = OWNER(link, struct loan, of_lender);
        const int64_t from = (int64_t)(offset - loan->shift), to = (int64_t)(end - loan->shift);
        next = link->next;
        if (take_back(loan, from, to))
            shoot_down(loan->borrower);
        end_if_within(loan, from, to);
    }
    if (object->borrowed != NULL)
        require_lock(LOCK_ARENA);
    bool stale = false;
    for (struct link *link = object->borrowed; link != NULL; link = link->next)
        stale |= take_back(OWNER(link, struct loan, of_borrower), (int64_t)offset, (int64_t)end);
    if (stale)
        shoot_down(object);
    for (struct link *link = object->borrowed, *next; link != NULL; link = next) {
        next = link->next;
        end_if_within(OWNER(link, struct loan, of_borrower), (int64_t)offset, (int64_t)end);
    }
}

void loans_recall_rewritten(void)
{
    for (struct link *link = all, *next; link != NULL; link = next) {
        struct loan *loan = OWNER(link, struct loan, of_all);
        next = link->next;
        if (loan->lender->checkpointed && loan->lender->rewritten) {
            take_back(loan, 0, TWZ_SLOT_SIZE);
            end_if_within(loan, 0, TWZ_SLOT_SIZE);
        }
    }
}

void loans_recall_all(void)
{
    while (all != NULL)
        loans_recall_now(OWNER(all, struct loan, of_all)->borrower, 0, TWZ_SLOT_SIZE);
}
