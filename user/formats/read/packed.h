/* A sorted batch of marks in about a tenth of their size, so that whole logs can be put in order. */
#pragma once

#include "formats/read/record.h"
#include "lib/base/memory.h"

#define MARK_WORDS (sizeof(struct mark) / sizeof(uint32_t))

/* All zeros is an empty one. Add marks, seal it, and then take them. */
struct packed_marks {
    uint8_t *bytes;
    size_t size, capacity, place;
    size_t count;     /* with `head` */
    struct mark head; /* the earliest that is left */
    /* A mark is stored as its difference from the one before of its kind and phase. */
    uint32_t previous[2 * (MARK_RELEASE + 1)][MARK_WORDS];
};

void packed_add(struct packed_marks *packed, const struct mark *mark);
void packed_seal(struct packed_marks *packed);
/* Moves `head` on. */
void packed_advance(struct packed_marks *packed);
/* Frees the memory of those that were taken. */
void packed_shrink(struct packed_marks *packed);
