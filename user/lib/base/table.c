#include "lib/base/table.h"

#include "lib/base/memory.h"

struct table_key {
    uint64_t group, key;
};

static unsigned hash_pair(struct table_key pair)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t mixed = (pair.group * golden_ratio + pair.key) * golden_ratio;

    return ((mixed ^ mixed >> 32) * golden_ratio) >> 32;
}

#define HASH_FUNCTION(key, length, hash) ((hash) = hash_pair(*(const struct table_key *)(key)))
#define uthash_malloc(size) allocate(size)
#include <uthash.h>

struct table_entry {
    struct table_key pair;
    void *value;
    UT_hash_handle hh;
};

/* HASH_FIND() would compare the keys as bytes in memory, which doubles the cost of each lookup. */
static inline struct table_entry *find(const struct table *table, uint64_t group, uint64_t key)
{
    struct table_entry *entry = table->entries;

    /* Many tables hold one process, or one model. */
    if (!entry || (entry->pair.key == key && entry->pair.group == group))
        return entry;

    const UT_hash_table *buckets = entry->hh.tbl;
    unsigned bucket = hash_pair((struct table_key){group, key}) & (buckets->num_buckets - 1);
    for (UT_hash_handle *link = buckets->buckets[bucket].hh_head; link; link = link->hh_next) {
        entry = CONTAINER_OF(link, struct table_entry, hh);
        if (entry->pair.key == key && entry->pair.group == group)
            return entry;
    }
    return NULL;
}

static void drop(struct table *table, struct table_entry *entry)
{
    HASH_DEL(table->entries, entry); // NOLINT(clang-analyzer-*): it cannot follow uthash's links
    free(entry);
}

void *table_get(const struct table *table, uint64_t group, uint64_t key)
{
    struct table_entry *entry = find(table, group, key);

    return entry ? entry->value : NULL;
}

void *table_put(struct table *table, uint64_t group, uint64_t key, void *value)
{
    struct table_entry *entry = find(table, group, key);

    if (!entry) {
        entry = allocate(sizeof(*entry));
        entry->pair = (struct table_key){group, key};
        HASH_ADD(hh, table->entries, pair, sizeof(entry->pair), entry);
    }
    void *previous = entry->value;
    entry->value = value;
    return previous;
}

void *table_remove(struct table *table, uint64_t group, uint64_t key)
{
    struct table_entry *entry = find(table, group, key);

    if (!entry)
        return NULL;
    void *value = entry->value;
    drop(table, entry);
    return value;
}

size_t table_count(const struct table *table)
{
    return HASH_COUNT(table->entries);
}

void table_sweep(struct table *table, table_visitor *visit, void *context)
{
    for (struct table_entry *entry = table->entries, *next; entry; entry = next) {
        next = entry->hh.next;
        if (visit(context, entry->pair.group, entry->pair.key, entry->value))
            drop(table, entry);
    }
}

struct removal {
    const uint64_t *group; /* NULL: all */
    void (*release)(void *);
};

static bool remove_if_in_group(void *context, uint64_t group, uint64_t key, void *value)
{
    const struct removal *removal = context;

    (void)key;
    if (removal->group && *removal->group != group)
        return false;
    if (removal->release)
        removal->release(value);
    return true;
}

void table_remove_group(struct table *table, uint64_t group, void (*release)(void *))
{
    table_sweep(table, remove_if_in_group, &(struct removal){&group, release});
}

void table_clear(struct table *table, void (*release)(void *))
{
    table_sweep(table, remove_if_in_group, &(struct removal){NULL, release});
}
