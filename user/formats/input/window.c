#include "formats/input/window.h"

#include <stdlib.h>
#include <string.h>

#include "formats/input/record.h"
#include "lib/base/memory.h"

#define EVENT_WORDS (sizeof(struct log_event) / sizeof(uint32_t))
#define LONGEST_EVENT (1 + sizeof(uint32_t) + 5 * EVENT_WORDS)
#define MALLOC_OVERHEAD 16
#define BATCH_EVENTS 32768

/*
 * Sorted log events in about a tenth of their size, so that whole logs can be put in order. Each is a byte
 * for its kind and phase, a mask of the words that differ, and a varint for each of those.
 */
struct packed_events {
    uint8_t *bytes;
    size_t size, capacity, place;
    size_t count;          /* with `head` */
    struct log_event head; /* the earliest that is left */
    /* An event is stored as its difference from the one before of its kind and phase. */
    uint32_t previous[2 * (LOG_RELEASE + 1)][EVENT_WORDS];
};

_Static_assert(EVENT_WORDS <= 32, "the mask has a bit for each word");

static void packed_add(struct packed_events *packed, const struct log_event *event)
{
    uint32_t words[EVENT_WORDS], mask = 0, *previous = packed->previous[log_event_stage(event)];

    if (packed->size + LONGEST_EVENT > packed->capacity) {
        packed->capacity = 2 * packed->capacity + LONGEST_EVENT;
        packed->bytes = reallocate(packed->bytes, packed->capacity, 1);
    }

    uint8_t *start = packed->bytes + packed->size, *to = start + 1 + sizeof(mask);
    memcpy(words, event, sizeof(words));
    for (size_t i = 0; i < EVENT_WORDS; i++) {
        uint32_t change = words[i] - previous[i];

        if (!change)
            continue;
        mask |= 1U << i;
        /* The sign goes last, so that a small step back is short too. */
        for (change = change << 1 ^ -(change >> 31); change >= 0x80; change >>= 7)
            *to++ = change | 0x80;
        *to++ = change;
    }
    memcpy(previous, words, sizeof(words));
    *start = log_event_stage(event);
    memcpy(start + 1, &mask, sizeof(mask));
    packed->size = to - packed->bytes;
    packed->count++;
}

static void unpack_head(struct packed_events *packed)
{
    const uint8_t *next = packed->bytes + packed->place;
    uint32_t mask, *words = packed->previous[*next++];

    memcpy(&mask, next, sizeof(mask));
    for (next += sizeof(mask); mask; mask &= mask - 1) {
        uint32_t change = 0, shift = 0;

        for (; *next >= 0x80; shift += 7)
            change |= (uint32_t)(*next++ & 0x7f) << shift;
        change |= (uint32_t)*next++ << shift;
        words[__builtin_ctz(mask)] += change >> 1 ^ -(change & 1);
    }
    memcpy(&packed->head, words, sizeof(packed->head));
    packed->place = next - packed->bytes;
}

/* Frees the memory of those that were taken. */
static void packed_shrink(struct packed_events *packed)
{
    packed->capacity = packed->size -= packed->place;
    if (packed->place)
        memmove(packed->bytes, packed->bytes + packed->place, packed->size);
    packed->bytes = reallocate(packed->bytes, packed->size + 1, 1);
    packed->place = 0;
}

static size_t cost_of(size_t size)
{
    return size + MALLOC_OVERHEAD + sizeof(struct window_entry);
}

void window_add(struct record_window *window, enum record_kind kind, uint64_t time, uint32_t rank,
                const void *record, size_t size)
{
    __auto_type spares = &window->spares[kind];
    void *place = spares->count ? spares->items[--spares->count] : reallocate(NULL, 1, size);

    *array_append(&window->entries) =
        (struct window_entry){time, rank, size, kind, memcpy(place, record, size)};
    window->size += cost_of(size);
    window->loose_events += kind == RECORD_LOG_EVENT;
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

static void free_spares(struct record_window *window)
{
    for (size_t kind = 0; kind < RECORD_KINDS; kind++) {
        array_for_each(spare, &window->spares[kind])
            free(*spare);
        window->spares[kind].count = 0;
    }
}

static void sort_entries(struct record_window *window)
{
    struct window_entry *spare = reallocate(NULL, window->entries.count / 2 + 1, sizeof(*spare));

    sort(window->entries.items, window->entries.count, spare);
    free(spare);
}

static void recycle(struct record_window *window, const struct window_entry *entry)
{
    window->size -= cost_of(entry->size);
    window->loose_events -= entry->kind == RECORD_LOG_EVENT;
    if (entry->kind == RECORD_ANNOTATION)
        free(entry->record); /* these differ in size */
    else
        *array_append(&window->spares[entry->kind]) = entry->record;
}

void window_compact(struct record_window *window)
{
    if (window->loose_events < BATCH_EVENTS)
        return;

    struct packed_events *batch = *array_append(&window->batches) = allocate(sizeof(*batch));
    size_t kept = 0;
    sort_entries(window);
    array_for_each(entry, &window->entries) {
        if (entry->kind == RECORD_LOG_EVENT) {
            packed_add(batch, &entry->record->log_event);
            recycle(window, entry);
        } else {
            window->entries.items[kept++] = *entry;
        }
    }
    window->entries.count = kept;
    memset(batch->previous, 0, sizeof(batch->previous));
    unpack_head(batch);
    packed_shrink(batch);
    window->size += sizeof(*batch) + batch->size;
}

size_t window_count(const struct record_window *window)
{
    size_t count = window->entries.count;

    array_for_each(batch, &window->batches)
        count += (*batch)->count;
    return count;
}

static struct window_entry head_of(const struct packed_events *batch)
{
    return (struct window_entry){batch->head.time, log_event_rank(&batch->head), sizeof(batch->head),
                                 RECORD_LOG_EVENT, NULL};
}

/* The batch with the earliest event, or NULL. Until `*others_from`, it stays so. */
static struct packed_events *earliest_batch(const struct record_window *window, uint64_t *others_from)
{
    struct packed_events *earliest = NULL;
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

static void shrink_batches(struct record_window *window)
{
    size_t kept = 0;

    array_for_each(item, &window->batches) {
        struct packed_events *batch = *item;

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

void window_release(struct record_window *window, size_t count, record_taker *take, void *context)
{
    struct window_entry *entries = window->entries.items;
    size_t taken = 0;
    uint64_t others_from;

    if (count == 0)
        return;
    sort_entries(window);
    free_spares(window);
    for (struct packed_events *batch = earliest_batch(window, &others_from); count > 0; count--) {
        struct window_entry head = batch ? head_of(batch) : (struct window_entry){0};

        if (!batch || (taken < window->entries.count && is_before(&entries[taken], &head))) {
            take(context, &entries[taken]);
            recycle(window, &entries[taken++]);
            continue;
        }

        union record record;
        record.log_event = batch->head;
        head.record = &record;
        take(context, &head);
        if (--batch->count)
            unpack_head(batch);
        if (!batch->count || batch->head.time >= others_from)
            batch = earliest_batch(window, &others_from);
    }
    window->entries.count -= taken;
    memmove(entries, entries + taken, window->entries.count * sizeof(*entries));
    shrink_batches(window);
}

void window_free(struct record_window *window)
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
