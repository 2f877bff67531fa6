/* Lists in DRAM, which a member can leave without knowing the head. */
#ifndef KERNEL_LIST_H
#define KERNEL_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *next, **previous; /* NULL while it is in no list */
};

#define OWNER(link, type, field) ((type *)((char *)(link) - offsetof(type, field)))

static inline bool link_is_listed(const struct link *link)
{
    return link->previous != NULL;
}

/* These two do nothing to a link that is already in, or out. */
static inline void link_add(struct link **head, struct link *link)
{
    if (link_is_listed(link))
        return;
    *link = (struct link){*head, head};
    if (*head != NULL)
        (*head)->previous = &link->next;
    *head = link;
}

static inline void link_remove(struct link *link)
{
    if (!link_is_listed(link))
        return;
    *link->previous = link->next;
    if (link->next != NULL)
        link->next->previous = link->previous;
    link->previous = NULL;
}

#endif
