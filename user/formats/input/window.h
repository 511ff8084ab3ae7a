/*
 * Puts records in order of time, in bounded memory. Those of a file that fits come out the same however its
 * lines were shuffled; in a larger file a line may be half a window away from its place.
 */
#pragma once

#include "formats/input/record.h"
#include "lib/base/memory.h"

#define WINDOW_SIZE (40 << 20)

struct window_entry {
    uint64_t time;
    uint32_t rank; /* orders those of equal time */
    uint16_t size;
    uint8_t kind;
    union record *record;
};

/* All zeros is an empty one. */
struct record_window {
    ARRAY(struct window_entry) entries;
    size_t size, loose_events;             /* the log events among `entries` */
    ARRAY(struct packed_events *) batches; /* the other log events, oldest batch first */
    /* The memory of those last released, to spare malloc() a heap full of holes. */
    ARRAY(union record *) spares[RECORD_KINDS];
    bool is_caller[1024]; /* by a hash of the thread's id; for chrome/reader.c */
};

/* Copies the member of `union record` that goes with `kind`. */
void window_add(struct record_window *window, enum record_kind kind, uint64_t time, uint32_t rank,
                const void *record, size_t size);

/* Packs the log events among the entries, once they are many. */
void window_compact(struct record_window *window);
size_t window_count(const struct record_window *window);

static inline bool window_is_full(const struct record_window *window)
{
    return window->size >= WINDOW_SIZE;
}

/* Passes on the earliest `count`. */
typedef void record_taker(void *context, const struct window_entry *entry);
void window_release(struct record_window *window, size_t count, record_taker *take, void *context);
void window_free(struct record_window *window);
