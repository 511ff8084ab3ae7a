#include "formats/read/window.h"

#include <stdlib.h>
#include <string.h>

#define MALLOC_OVERHEAD 16
#define BATCH_MARKS 32768

static size_t cost_of(size_t size)
{
    return size + MALLOC_OVERHEAD + sizeof(struct window_entry);
}

void window_add(struct window *window, enum record_kind kind, uint64_t time, uint32_t rank,
                const void *record, size_t size)
{
    __auto_type spares = &window->spares[kind];
    void *place = spares->count ? spares->items[--spares->count] : reallocate(NULL, 1, size);

    *array_append(&window->entries) =
        (struct window_entry){time, rank, size, kind, memcpy(place, record, size)};
    window->size += cost_of(size);
    window->loose_marks += kind == RECORD_MARK;
}

static inline bool is_before(const struct window_entry *entry, const struct window_entry *other)
{
    if (entry->time != other->time)
        return entry->time < other->time;
    return entry->kind != other->kind ? entry->kind < other->kind : entry->rank < other->rank;
}

/* A merge sort that moves only where the halves overlap: unlike qsort(), near linear on a file in order. */
static void sort(struct window_entry *entries, size_t count, struct window_entry *spare)
{
    struct window_entry *right = entries + count / 2, *to = right;

    if (count < 2)
        return;
    sort(entries, count / 2, spare);
    sort(right, count - count / 2, spare);
    while (to > entries && is_before(right, to - 1))
        to--;

    const struct window_entry *left = spare, *left_end = mempcpy(spare, to, (right - to) * sizeof(*to));
    while (left < left_end)
        *to++ = right < entries + count && is_before(right, left) ? *right++ : *left++;
}

static void free_spares(struct window *window)
{
    for (size_t kind = 0; kind < RECORD_KINDS; kind++) {
        array_for_each(spare, &window->spares[kind])
            free(*spare);
        window->spares[kind].count = 0;
    }
}

static void sort_entries(struct window *window)
{
    struct window_entry *spare = reallocate(NULL, window->entries.count / 2 + 1, sizeof(*spare));

    sort(window->entries.items, window->entries.count, spare);
    free(spare);
}

static void recycle(struct window *window, const struct window_entry *entry)
{
    window->size -= cost_of(entry->size);
    window->loose_marks -= entry->kind == RECORD_MARK;
    *array_append(&window->spares[entry->kind]) = entry->record;
}

void window_compact(struct window *window)
{
    if (window->loose_marks < BATCH_MARKS)
        return;

    struct packed_marks *batch = *array_append(&window->batches) = allocate(sizeof(*batch));
    size_t kept = 0;
    sort_entries(window);
    array_for_each(entry, &window->entries) {
        if (entry->kind == RECORD_MARK) {
            packed_add(batch, &entry->record->mark);
            recycle(window, entry);
        } else {
            window->entries.items[kept++] = *entry;
        }
    }
    window->entries.count = kept;
    packed_seal(batch);
    window->size += sizeof(*batch) + batch->size;
}

size_t window_count(const struct window *window)
{
    size_t count = window->entries.count;

    array_for_each(batch, &window->batches)
        count += (*batch)->count;
    return count;
}

static struct window_entry head_of(const struct packed_marks *batch)
{
    return (struct window_entry){batch->head.time, mark_rank(&batch->head), sizeof(batch->head), RECORD_MARK,
                                 NULL};
}

/* The batch with the earliest mark, or NULL. Until `*others_from`, it stays so. */
static struct packed_marks *earliest_batch(const struct window *window, uint64_t *others_from)
{
    struct packed_marks *earliest = NULL;
    struct window_entry first = {.time = UINT64_MAX};

    *others_from = UINT64_MAX;
    array_for_each(batch, &window->batches) {
        struct window_entry head = head_of(*batch);

        if (!(*batch)->count)
            continue;
        *others_from = MIN(*others_from, MAX(head.time, first.time));
        if (!earliest || is_before(&head, &first)) {
            earliest = *batch;
            first = head;
        }
    }
    return earliest;
}

static void shrink_batches(struct window *window)
{
    size_t kept = 0;

    array_for_each(item, &window->batches) {
        struct packed_marks *batch = *item;

        window->size -= batch->place;
        if (batch->count) {
            packed_shrink(batch);
            window->batches.items[kept++] = batch;
        } else {
            window->size -= sizeof(*batch);
            free(batch->bytes);
            free(batch);
        }
    }
    window->batches.count = kept;
}

void window_release(struct window *window, size_t count, record_taker *take, void *context)
{
    struct window_entry *entries = window->entries.items;
    size_t taken = 0;
    uint64_t others_from;

    if (count == 0)
        return;
    sort_entries(window);
    free_spares(window);
    for (struct packed_marks *batch = earliest_batch(window, &others_from); count > 0; count--) {
        struct window_entry head = batch ? head_of(batch) : (struct window_entry){0};

        if (!batch || (taken < window->entries.count && is_before(&entries[taken], &head))) {
            take(context, &entries[taken]);
            recycle(window, &entries[taken++]);
            continue;
        }

        union record record;
        record.mark = batch->head;
        head.record = &record;
        take(context, &head);
        packed_advance(batch);
        if (!batch->count || batch->head.time >= others_from)
            batch = earliest_batch(window, &others_from);
    }
    window->entries.count -= taken;
    memmove(entries, entries + taken, window->entries.count * sizeof(*entries));
    shrink_batches(window);
}

void window_free(struct window *window)
{
    array_for_each(entry, &window->entries)
        free(entry->record);
    free(window->entries.items);
    array_for_each(batch, &window->batches) {
        free((*batch)->bytes);
        free(*batch);
    }
    free(window->batches.items);
    free_spares(window);
    for (size_t kind = 0; kind < RECORD_KINDS; kind++)
        free(window->spares[kind].items);
}
