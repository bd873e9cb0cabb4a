/* Circular doubly-linked lists whose links are members of their items. A list is a link that belongs to no item. */
#ifndef PINM_OS_LIST_H
#define PINM_OS_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct pinm_link {
    struct pinm_link *prev, *next;
};

#define PINM_LIST_INIT(list) {&(list), &(list)}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `type` is a type */
#define PINM_ITEM_OF(link, type, member) ((type *)(void *)((char *)(link) - offsetof(type, member)))

/* The body may remove or free `link`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is a name */
#define PINM_LIST_EACH(link, list)                                                                        \
    for (struct pinm_link *link = (list)->next, *link##_after; link##_after = link->next, link != (list); \
         link = link##_after)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void pinm_list_init(struct pinm_link *list) {
    list->prev = list->next = list;
}

static inline bool pinm_list_empty(const struct pinm_link *list) {
    return list->next == list;
}

static inline void pinm_list_add_after(struct pinm_link *place, struct pinm_link *link) {
    struct pinm_link *next = place->next;
    link->prev = place;
    link->next = next;
    next->prev = link;
    place->next = link;
}

static inline void pinm_list_append(struct pinm_link *list, struct pinm_link *link) {
    pinm_list_add_after(list->prev, link);
}

/* True if that leaves the list empty. */
static inline bool pinm_list_remove(struct pinm_link *link) {
    struct pinm_link *prev = link->prev, *next = link->next;
    prev->next = next;
    next->prev = prev;
    return prev == next;
}

#endif
