/* Collects events, and writes them in order of time as one compressed packet. */
#pragma once

#include "formats/perfetto/schema.h"
#include "lib/base/output.h"
#include "lib/base/protobuf.h"

/* Events of equal time come in this order, so that slices nest and flows find their slices. */
enum entry_kind {
    ENTRY_END,
    ENTRY_POINT, /* an instant or a counter's value; it ranks with the ends */
    ENTRY_BEGIN,
    ENTRY_FLOW,
};

struct chunk;

struct chunk *chunk_new(struct output *output);
void chunk_free(struct chunk *chunk);

/* Room for OUTPUT_PIECE_LIMIT bytes: the fields of an event, or of a packet. Pass their end to one of these:
 */
uint8_t *chunk_reserve(struct chunk *chunk);
/* A packet without a time. It comes before the chunk's events. */
void chunk_add_packet(struct chunk *chunk, const uint8_t *end);
/* The event needs no track, and a slice no type. */
void chunk_add_event(struct chunk *chunk, const uint8_t *end, enum entry_kind kind, uint64_t uuid,
                     uint64_t time);
void chunk_add_slice(struct chunk *chunk, const uint8_t *end, uint64_t uuid, uint64_t from, uint64_t to);

/* The most that the chunk can take in the file. */
size_t chunk_size(const struct chunk *chunk);
/* Until it is, there is room for any one event with its tracks and texts. */
bool chunk_is_full(const struct chunk *chunk);
void chunk_write(struct chunk *chunk);

/* Writes a text field. Bytes that are not UTF-8 become U+FFFD, as in the JSON. */
uint8_t *put_text_field(uint8_t *to, unsigned field, const char *text);
