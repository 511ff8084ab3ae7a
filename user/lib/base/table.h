/* A hash table from a pair of numbers to a pointer; all zeros is an empty one. */
#pragma once

#include "lib/base/common.h"

struct table {
    struct table_entry *entries;
};

void *table_get(const struct table *table, uint64_t group, uint64_t key);
/* These two return the value that was there, if any. */
void *table_put(struct table *table, uint64_t group, uint64_t key, void *value);
void *table_remove(struct table *table, uint64_t group, uint64_t key);
size_t table_count(const struct table *table);

/* Visits entries oldest first, and removes those for which `visit` returns true. */
typedef bool table_visitor(void *context, uint64_t group, uint64_t key, void *value);
void table_sweep(struct table *table, table_visitor *visit, void *context);

/* `release`, which may be NULL, gets each removed value. */
void table_remove_group(struct table *table, uint64_t group, void (*release)(void *));
void table_clear(struct table *table, void (*release)(void *));
