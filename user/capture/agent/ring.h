/* Reads a ring that the traced program can overwrite at any moment: it copies, and then validates. */
#pragma once

#include "channel.h"
#include "model/stream.h"

struct ring_reader {
    struct channel_ring *ring;
    const uint64_t *words; /* a shared mapping: a large ring keeps only the pages that it needs */
    uint64_t capacity;     /* in words, a power of two */
    uint32_t pid;
    int64_t clock_offset; /* how far the writer's clock is ahead of the kernel's */
    bool may_rewind;      /* the writer has STATUS_ALLOWS_REWIND */

    uint64_t tail;
    uint64_t released, released_at; /* the tail that the writers know, and since when */
    uint64_t rewound_to, touched;   /* the position after the last rewind; how many words may have pages */
    uint64_t rewound_at;
    bool is_mapped; /* those pages may count as our resident memory */
    uint32_t lost;  /* of the ring's count, what has been told */
    uint64_t last_time, stuck_at, stuck_since;
    bool is_held_up; /* the last read stopped at a record that was still being written */
};

/* Passes over what is there, for a ring that somebody else read before. */
void ring_skip_all(struct ring_reader *reader);

/*
 * Sends the events, and a NOTE_LOSS where some were dropped or damaged. A record that is still being written
 * is waited for, unless this call `is_last`.
 */
void ring_read(struct ring_reader *reader, bool is_last, struct stream *stream);
