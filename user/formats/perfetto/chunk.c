#include "formats/perfetto/chunk.h"

#include <stdlib.h>
#include <zlib.h>

#include "lib/base/text.h"

#define SEQUENCE 1
/* The most that a packet takes beside the fields that its entry has stored. */
#define PACKET_OVERHEAD 64
#define HEADER_ROOM 256
#define FULL_SIZE (CHUNK_SIZE_LIMIT - 3 * OUTPUT_PIECE_LIMIT)
#define STORED_LIMIT (CHUNK_SIZE_LIMIT / 4)
#define RADIX_BITS 11
#define BEGIN_SLOT_BITS 12

struct entry {
    uint64_t time, uuid;
    uint64_t end;    /* of a slice */
    uint32_t offset; /* of its fields; so it also tells the order in which the entries came */
    uint16_t size;
    uint8_t kind;
    bool is_moved : 1, is_end_moved : 1;
};

struct chunk {
    struct output *output;
    z_stream zlib;
    uint64_t number, written_until;
    size_t count, fields_size, packets_size;
    struct entry entries[CHUNK_EVENT_LIMIT], spare[CHUNK_EVENT_LIMIT];
    /* Recent slices, by a hash of their track and begin. */
    struct recent_slice {
        uint64_t uuid, begin, end, chunk;
    } recent[1 << BEGIN_SLOT_BITS];
    uint8_t fields[CHUNK_SIZE_LIMIT];
    uint8_t packets[CHUNK_SIZE_LIMIT];
};

uint8_t *put_text_field(uint8_t *to, unsigned field, const char *text)
{
    uint8_t *contents = to = begin_message(to, field);

    for (size_t length; *text; text += MAX(length, 1)) {
        length = (uint8_t)*text < 0x80 ? 1 : utf8_length(text);
        to = length ? mempcpy(to, text, length) : mempcpy(to, "\xef\xbf\xbd", 3);
    }
    return end_message(contents, to);
}

uint8_t *chunk_reserve(struct chunk *chunk)
{
    return chunk->fields + chunk->fields_size;
}

static uint8_t *begin_packet(struct chunk *chunk)
{
    return begin_message(chunk->packets + chunk->packets_size, TRACE_PACKET);
}

static void end_packet(struct chunk *chunk, uint8_t *packet, uint8_t *end)
{
    chunk->packets_size =
        end_message(packet, put_number_field(end, PACKET_SEQUENCE, SEQUENCE)) - chunk->packets;
}

void chunk_add_packet(struct chunk *chunk, const uint8_t *end)
{
    uint8_t *packet = begin_packet(chunk), *fields = chunk_reserve(chunk);

    end_packet(chunk, packet, mempcpy(packet, fields, end - fields));
}

void chunk_add_event(struct chunk *chunk, const uint8_t *end, enum entry_kind kind, uint64_t uuid,
                     uint64_t time)
{
    size_t size = end - chunk_reserve(chunk);

    chunk->entries[chunk->count++] = (struct entry){time, uuid, time, chunk->fields_size, size, .kind = kind};
    chunk->fields_size += size;
}

static struct recent_slice *recent_slot(struct chunk *chunk, uint64_t uuid, uint64_t begin)
{
    return &chunk->recent[(uuid * 31 + begin) * 0x9e3779b97f4a7c15 >> (64 - BEGIN_SLOT_BITS)];
}

/* The end of the slice of an earlier chunk that begins just there; 0 if there is none, or it is empty. */
static uint64_t written_end(struct chunk *chunk, uint64_t uuid, uint64_t begin)
{
    if (begin > chunk->written_until)
        return 0;

    const struct recent_slice *slice = recent_slot(chunk, uuid, begin);
    return slice->begin == begin && slice->uuid == uuid && slice->chunk != chunk->number ? slice->end : 0;
}

/*
 * Perfetto takes events of equal time in the order of the file. A slice that begins with its child, or ends
 * where the next begins, must come before that one. If it is too late for that, it comes 1 ns earlier.
 */
void chunk_add_slice(struct chunk *chunk, const uint8_t *end, uint64_t uuid, uint64_t from, uint64_t to)
{
    struct entry *begin = &chunk->entries[chunk->count];

    chunk_add_event(chunk, end, ENTRY_BEGIN, uuid, from);
    if (to <= from)
        return;

    uint64_t child_end = written_end(chunk, uuid, from);

    begin->is_moved = child_end && child_end < to && from > 0;
    begin->is_end_moved = written_end(chunk, uuid, to) != 0;
    begin->time -= begin->is_moved;
    begin->end = to - begin->is_end_moved;
    if (!child_end)
        *recent_slot(chunk, uuid, from) = (struct recent_slice){uuid, from, to, chunk->number};
    if (begin->end > begin->time)
        chunk->entries[chunk->count++] =
            (struct entry){begin->end, uuid, begin->end, begin->offset, .kind = ENTRY_END};
}

size_t chunk_size(const struct chunk *chunk)
{
    size_t size = chunk->packets_size + chunk->fields_size + chunk->count * PACKET_OVERHEAD;

    return size ? size + HEADER_ROOM : 0;
}

bool chunk_is_full(const struct chunk *chunk)
{
    return chunk->count + 2 > CHUNK_EVENT_LIMIT || chunk_size(chunk) > FULL_SIZE ||
           chunk->packets_size + chunk->fields_size > STORED_LIMIT;
}

static int compare_ties(const void *first, const void *second)
{
    const struct entry *one = first, *other = second;
    int order = MAX(one->kind, ENTRY_POINT) - MAX(other->kind, ENTRY_POINT);

    if (order || one->end == other->end)
        return order ?: (int)one->offset - (int)other->offset;
    return one->end > other->end ? -1 : 1;
}

static void sort_ties(struct entry *entries, size_t count)
{
    for (size_t from = 0, to; from < count; from = to) {
        bool is_sorted = true;

        for (to = from + 1; to < count && entries[to].time == entries[from].time; to++)
            is_sorted &= compare_ties(&entries[to - 1], &entries[to]) <= 0;
        if (!is_sorted)
            qsort(entries + from, to - from, sizeof(*entries), compare_ties);
    }
}

/* A radix sort, several times as fast as qsort() here. Returns the array that has the result. */
static struct entry *sort_entries(struct entry *from, struct entry *to, size_t count)
{
    uint64_t first = UINT64_MAX, last = 0;

    for (size_t i = 0; i < count; i++) {
        first = MIN(first, from[i].time);
        last = MAX(last, from[i].time);
    }
    for (unsigned shift = 0; shift < 64 && elapsed(first, last) >> shift; shift += RADIX_BITS) {
        uint16_t places[(1 << RADIX_BITS) + 1] = {0};
        struct entry *sorted = to;

        for (size_t i = 0; i < count; i++)
            places[((from[i].time - first) >> shift) % (1 << RADIX_BITS) + 1]++;
        for (size_t digit = 1; digit < COUNT_OF(places); digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            sorted[places[((from[i].time - first) >> shift) % (1 << RADIX_BITS)]++] = from[i];
        to = from;
        from = sorted;
    }
    sort_ties(from, count);
    return from;
}

/* Each time is the step from the one before. This sets that clock to 0, as a chunk may go back in time. */
static void add_clocks(struct chunk *chunk)
{
    uint8_t *clocks = begin_message(chunk_reserve(chunk), PACKET_CLOCKS), *to = clocks;

    for (int is_delta = 0; is_delta <= 1; is_delta++) {
        uint8_t *clock = begin_message(to, CLOCKS_CLOCK);

        to = put_number_field(clock, CLOCK_ID, is_delta ? DELTA_CLOCK : MONOTONIC_CLOCK);
        to = put_number_field(to, CLOCK_TIME, 0);
        to = end_message(clock, put_number_field(to, CLOCK_IS_INCREMENTAL, is_delta));
    }
    chunk_add_packet(chunk, end_message(clocks, put_number_field(to, CLOCKS_PRIMARY, MONOTONIC_CLOCK)));
}

static uint8_t *put_own_argument(uint8_t *to, const char *key, uint64_t number)
{
    uint8_t *argument = begin_message(to, TRACK_EVENT_ARGUMENT);

    return end_message(argument,
                       put_number_field(put_text_field(argument, DEBUG_KEY, key), DEBUG_INTEGER, number));
}

/* What differs from one event to the next of its kind comes last, so that the rest is one long match. */
static void add_entry(struct chunk *chunk, const struct entry *entry, uint64_t step, size_t crossed)
{
    uint8_t *packet = begin_packet(chunk);
    uint8_t *event = begin_message(put_number_field(packet, PACKET_SEQUENCE, SEQUENCE), PACKET_EVENT);
    uint8_t *to = event;

    if (entry->kind == ENTRY_BEGIN || entry->kind == ENTRY_END)
        to = put_number_field(to, TRACK_EVENT_TYPE, entry->kind == ENTRY_END ? TYPE_END : TYPE_BEGIN);
    if (entry->is_moved)
        to = put_own_argument(to, KEY_MOVED, 1);
    if (crossed)
        to = put_own_argument(to, KEY_CROSSES, crossed);
    to = mempcpy(to, chunk->fields + entry->offset, entry->size);
    to = end_message(event, put_number_field(to, TRACK_EVENT_TRACK, entry->uuid));
    chunk->packets_size = end_message(packet, put_number_field(to, PACKET_TIME, step)) - chunk->packets;
}

/* Slices that end together are closed from the inside out, whichever of them `end` came from. */
static void close_slice(struct chunk *chunk, struct entry *open, size_t count, const struct entry *end,
                        uint64_t step)
{
    size_t crossed = 0, place = count - 1;

    for (; place > 0 && (open[place].uuid != end->uuid || open[place].end != end->time); place--)
        crossed += open[place].uuid == end->uuid;
    add_entry(chunk,
              &(struct entry){.uuid = end->uuid, .kind = ENTRY_END, .is_moved = open[place].is_end_moved},
              step, crossed);
    memmove(open + place, open + place + 1, (count - place - 1) * sizeof(*open));
}

static void add_entries(struct chunk *chunk)
{
    const struct entry *sorted = sort_entries(chunk->entries, chunk->spare, chunk->count);
    struct entry *open = sorted == chunk->spare ? chunk->entries : chunk->spare;
    size_t open_count = 0;
    uint64_t time = 0;

    for (const struct entry *entry = sorted; entry < sorted + chunk->count; time = entry++->time) {
        if (entry->kind == ENTRY_END)
            close_slice(chunk, open, open_count--, entry, entry->time - time);
        else
            add_entry(chunk, entry, entry->time - time, 0);
        if (entry->kind == ENTRY_BEGIN)
            open[open_count++] = *entry;
        /* An empty slice has no entry for its end, which would be sorted before its begin. */
        if (entry->kind == ENTRY_BEGIN && entry->end == entry->time)
            close_slice(chunk, open, open_count--, entry, 0);
    }
    chunk->written_until = MAX(chunk->written_until, time);
}

void chunk_write(struct chunk *chunk)
{
    if (!chunk_size(chunk))
        return;
    add_clocks(chunk);
    add_entries(chunk);

    /* The entries' fields are no longer needed. */
    uint8_t *packet = begin_message(chunk->fields, TRACE_PACKET),
            *packed = begin_message(packet, PACKET_COMPRESSED);
    z_stream *zlib = &chunk->zlib;

    deflateReset(zlib);
    /* Our matches are long and near. So look further for a longer one, among fewer candidates. */
    deflateTune(zlib, 32, 32, 258, 32);
    zlib->next_in = chunk->packets;
    zlib->avail_in = chunk->packets_size;
    zlib->next_out = packed;
    zlib->avail_out = sizeof(chunk->fields) - HEADER_ROOM;
    deflate(zlib, Z_FINISH);

    size_t size = end_message(packet, end_message(packed, zlib->next_out)) - chunk->fields;
    /* Otherwise the output's buffer could fill halfway through, and a kill would leave half a chunk. */
    if (size > OUTPUT_PIECE_LIMIT)
        output_flush(chunk->output);
    output_write(chunk->output, chunk->fields, size);
    chunk->count = chunk->fields_size = chunk->packets_size = 0;
    chunk->number++;
}

static void *allocate_for_zlib(void *context, unsigned count, unsigned size)
{
    (void)context;
    return reallocate(NULL, count, size);
}

struct chunk *chunk_new(struct output *output)
{
    struct chunk *chunk = allocate(sizeof(*chunk));

    chunk->output = output;
    chunk->zlib.zalloc = allocate_for_zlib;
    deflateInit(&chunk->zlib, Z_DEFAULT_COMPRESSION);
    return chunk;
}

void chunk_free(struct chunk *chunk)
{
    deflateEnd(&chunk->zlib);
    free(chunk);
}
