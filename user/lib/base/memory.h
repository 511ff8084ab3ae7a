/* Allocation that does not fail: what we keep is bounded, so running out is not worth surviving. */
#pragma once

#include "lib/base/common.h"

void *allocate(size_t size) __attribute__((returns_nonnull, malloc)); /* zeroed */
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *copy_text(const char *text) __attribute__((returns_nonnull, malloc));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull, malloc));
/* Adds to a text from malloc, or to NULL. */
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2);

/* A growing array; all zeros is an empty one. Free `items`. */
#define ARRAY(type)             \
    struct {                    \
        typeof(type) *items;    \
        size_t count, capacity; \
    }

/* The address of a new, unset last item. */
#define array_append(array)                                                                               \
    ((array)->items =                                                                                     \
         array_grow((array)->items, (array)->count, &(array)->capacity, sizeof(typeof(*(array)->items))), \
     &(array)->items[(array)->count++])

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared */
#define array_for_each(item, array) \
    for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *array_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (items && count < *capacity)
        return items;
    *capacity = MAX(4, *capacity * 2);
    return reallocate(items, *capacity, item_size);
}
