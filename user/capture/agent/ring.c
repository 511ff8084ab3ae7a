#include "capture/agent/ring.h"

#include <string.h>
#include <sys/mman.h>

#include "lib/base/units.h"

/* A writer that takes longer has been stopped or killed, and must not hold up the others. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* Pages are given back 64 KB at a time, which is a whole number of pages on any kernel. */
#define CHUNK_WORDS (65536 / sizeof(uint64_t))
#define CHUNKS_LEAST 8
/* A program that fills chunks faster than this keeps its pages, so that it does not fault on each anew. */
#define FAST_CHUNK_NS (50 * NS_PER_MS)
/* A busy program writes while we read, so its ring is empty only after a second or third read. */
#define READS_LIMIT 4
#define FEW_CHUNKS 4
/* A slow program is rewound soon after it has filled its first chunk. */
#define SLOW_WORDS (2 * CHUNK_WORDS)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; an older kernel just refuses */
#endif

static bool has_chunks(const struct ring_reader *reader)
{
    return reader->capacity >= CHUNKS_LEAST * CHUNK_WORDS;
}

/* Writers must not learn of room before its pages are freed, so they learn of whole chunks only. */
static uint64_t releasable(const struct ring_reader *reader)
{
    return has_chunks(reader) ? reader->tail - reader->tail % CHUNK_WORDS : reader->tail;
}

/* The pages that stay are the program's, and need not count as our resident memory too. */
static void unmap_pages(const struct ring_reader *reader)
{
    madvise((void *)reader->words, reader->capacity * sizeof(uint64_t), MADV_DONTNEED);
}

static uint64_t unreleased_chunks(const struct ring_reader *reader)
{
    return MIN(releasable(reader) - reader->released, reader->capacity) / CHUNK_WORDS;
}

static void remove_unreleased_chunks(const struct ring_reader *reader)
{
    for (uint64_t i = 0; i < unreleased_chunks(reader); i++) {
        uint64_t first = (reader->released + i * CHUNK_WORDS) & (reader->capacity - 1);

        madvise((void *)&reader->words[first], CHUNK_WORDS * sizeof(uint64_t), MADV_REMOVE);
    }
}

static void free_chunks(const struct ring_reader *reader, uint64_t now)
{
    uint64_t count = unreleased_chunks(reader);
    bool is_slow = now - reader->released_at > count * FAST_CHUNK_NS;

    if (is_slow)
        remove_unreleased_chunks(reader);
    /* On a fast program's first lap, we allocate the pages that it is about to write, so that it need not. */
    uint64_t next = reader->released + count * CHUNK_WORDS;
    if (!is_slow && next < reader->capacity)
        madvise((void *)&reader->words[next],
                MIN(2 * count * CHUNK_WORDS, reader->capacity - next) * sizeof(uint64_t),
                MADV_POPULATE_WRITE);
    unmap_pages(reader);
}

static void release(struct ring_reader *reader, uint64_t tail, uint64_t now)
{
    if (tail != reader->released)
        reader->released_at = now;
    reader->released = tail;
    SHARED_STORE(&reader->ring->tail, tail);
    SHARED_STORE(&reader->ring->read_at, now + reader->clock_offset);
}

static bool is_worth_rewinding(const struct ring_reader *reader)
{
    return reader->may_rewind && has_chunks(reader) && (reader->tail & (reader->capacity - 1)) >= CHUNK_WORDS;
}

/*
 * Moves an empty ring to the start of its next lap. So the program writes the same few pages again and again,
 * and neither side takes page faults. Until the new tail is released, writers have room only in the chunks
 * that were read. So we can free the pages beyond those, which a backlog has left behind. A fast
 * program keeps a margin, since its laps vary. A slow one has a backlog only if we were late, and keeps none.
 */
static bool rewind_ring(struct ring_reader *reader, uint64_t now)
{
    uint64_t head = reader->tail, used = head & (reader->capacity - 1);
    uint64_t next_lap = head - used + reader->capacity, written = head - reader->rewound_to;
    bool is_slow = now - reader->rewound_at > written / CHUNK_WORDS * FAST_CHUNK_NS;
    uint64_t kept = is_slow ? MAX(SLOW_WORDS, used - used % CHUNK_WORDS) : 2 * roundup(used, CHUNK_WORDS);

    if (SHARED_LOAD(&reader->ring->head) != head)
        return false;
    if (is_slow && used > SLOW_WORDS)
        remove_unreleased_chunks(reader);
    release(reader, releasable(reader), now);
    if (!SHARED_REPLACE(&reader->ring->head, &head, next_lap))
        return false;
    reader->touched = MAX(reader->touched, MIN(written, reader->capacity));
    if (reader->touched > (is_slow ? kept : 2 * kept)) {
        madvise((void *)&reader->words[kept], (reader->capacity - kept) * sizeof(uint64_t), MADV_REMOVE);
        reader->touched = kept;
    }
    reader->is_mapped = true;
    reader->tail = reader->rewound_to = next_lap;
    reader->rewound_at = now;
    release(reader, next_lap, now);
    return true;
}

void ring_skip_all(struct ring_reader *reader)
{
    reader->tail = SHARED_LOAD(&reader->ring->head);
    reader->lost = SHARED_LOAD(&reader->ring->lost);
    release(reader, releasable(reader), monotonic_ns());
}

static const uint64_t *word_at(const struct ring_reader *reader, uint64_t position)
{
    return &reader->words[position & (reader->capacity - 1)];
}

static bool is_stamped(const struct ring_reader *reader, uint64_t position)
{
    return SHARED_LOAD(word_at(reader, position)) == ring_stamp(position);
}

static inline void copy_words(const struct ring_reader *reader, union event_buffer *buffer, size_t from,
                              size_t to)
{
    const uint64_t *first = word_at(reader, reader->tail + 1 + from);

    if (first + (to - from) <= reader->words + reader->capacity) {
        memcpy(buffer->words + from, first, (to - from) * sizeof(uint64_t));
    } else {
        for (size_t i = from; i < to; i++)
            buffer->words[i] = *word_at(reader, reader->tail + 1 + i);
    }
    __asm__ volatile("" ::: "memory"); /* from here on, the compiler must read only the copy */
}

/* An event from the future would never leave the queue that orders them. */
static bool copy_event(const struct ring_reader *reader, uint64_t head, uint64_t now,
                       union event_buffer *buffer)
{
    struct event *event = &buffer->event;

    copy_words(reader, buffer, 0, EVENT_WORDS(0));
    event->time -= reader->clock_offset;
    if (event->data_size > EVENT_DATA_LIMIT || 1 + EVENT_WORDS(event->data_size) > head - reader->tail ||
        event_is_note(event) || event->time > now || event->tid == 0 || event->tid >= FOREIGN_PID)
        return false;
    if (event->data_size)
        copy_words(reader, buffer, EVENT_WORDS(0), EVENT_WORDS(event->data_size));
    return true;
}

static void note_loss(const struct ring_reader *reader, uint64_t count, struct stream *stream)
{
    stream_note(stream, NULL, .type = NOTE_LOSS, .time = reader->last_time, .pid = reader->pid,
                .value = {count});
}

static void catch_up_with_losses(struct ring_reader *reader, uint32_t lost, struct stream *stream)
{
    if ((int32_t)(lost - reader->lost) <= 0)
        return;
    note_loss(reader, lost - reader->lost, stream);
    reader->lost = lost;
}

static void skip_record(struct ring_reader *reader, uint64_t head, struct stream *stream)
{
    note_loss(reader, 1, stream);
    do
        reader->tail++;
    while (reader->tail != head && !is_stamped(reader, reader->tail));
}

static bool is_worth_waiting(struct ring_reader *reader, uint64_t now)
{
    if (!reader->stuck_since || reader->stuck_at != reader->tail) {
        reader->stuck_at = reader->tail;
        reader->stuck_since = now;
    }
    return now - reader->stuck_since < PATIENCE_NS;
}

static void pass_on(struct ring_reader *reader, struct event *event, struct stream *stream)
{
    /* The count in an event only says when; how many is the ring's to say. */
    if (event->lost != reader->lost &&
        (int32_t)((uint32_t)SHARED_LOAD(&reader->ring->lost) - event->lost) >= 0)
        catch_up_with_losses(reader, event->lost, stream);
    reader->tail += 1 + EVENT_WORDS(event->data_size);
    reader->last_time = event->time;
    event->pid = reader->pid;
    event->lost = 0;
    stream->take(stream, event);
}

/* Returns the time at which it began. */
static uint64_t read_records(struct ring_reader *reader, bool is_last, struct stream *stream)
{
    uint64_t lost = SHARED_LOAD(&reader->ring->lost), head = SHARED_LOAD(&reader->ring->head);
    uint64_t now = monotonic_ns();
    union event_buffer buffer;

    if (head - reader->tail > reader->capacity) {
        note_loss(reader, 1, stream);
        reader->tail = head;
    }
    while (reader->tail != head) {
        bool stamped = is_stamped(reader, reader->tail);

        if (stamped && copy_event(reader, head, now, &buffer))
            pass_on(reader, &buffer.event, stream);
        else if (stamped || is_last || !is_worth_waiting(reader, now))
            skip_record(reader, head, stream);
        else
            break;
    }
    reader->is_held_up = reader->tail != head;
    if (!reader->is_held_up)
        catch_up_with_losses(reader, lost, stream);
    return now;
}

void ring_read(struct ring_reader *reader, bool is_last, struct stream *stream)
{
    uint64_t before = reader->tail, now = read_records(reader, is_last, stream);

    for (int reads = 1; is_worth_rewinding(reader) && !reader->is_held_up; reads++) {
        if (rewind_ring(reader, now) || reads == READS_LIMIT)
            break;
        now = read_records(reader, is_last, stream);
    }
    if (reader->tail == before && reader->is_mapped && reader->touched > FEW_CHUNKS * CHUNK_WORDS) {
        unmap_pages(reader);
        reader->is_mapped = false;
    }

    uint64_t tail = releasable(reader);
    if (has_chunks(reader) && tail != reader->released)
        free_chunks(reader, now);
    release(reader, tail, now);
}
