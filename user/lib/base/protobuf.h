/* Protocol Buffers, with only the wire types that our formats use. */
#pragma once

#include <string.h>

#include "lib/base/memory.h"

#define VARINT_LIMIT 10

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_BYTES,
};

/* Encoded bytes; all zeros is an empty buffer. Set `count` to 0 to use it again, and free `items`. */
typedef ARRAY(uint8_t) protobuf;

/* A number without a field, as in a packed list. */
void protobuf_varint(protobuf *to, uint64_t number);
void protobuf_number(protobuf *to, unsigned field, uint64_t number);
void protobuf_text(protobuf *to, unsigned field, const char *text);

/* Begins a nested message or a packed list. After its contents, pass the result to protobuf_end(). */
size_t protobuf_begin(protobuf *to, unsigned field);
void protobuf_end(protobuf *to, size_t start);

/* For a writer that has made room beforehand. As in base/put.h, each returns the new end. */
static inline uint8_t *put_varint(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = number | 0x80;
    *to = number;
    return to + 1;
}

static inline uint8_t *put_number_field(uint8_t *to, unsigned field, uint64_t number)
{
    return put_varint(put_varint(to, field << 3 | WIRE_VARINT), number);
}

static inline uint8_t *put_double_field(uint8_t *to, unsigned field, double number)
{
    return mempcpy(put_varint(to, field << 3 | WIRE_FIXED64), &number, sizeof(number));
}

/* Returns where the contents go. After them, call end_message(). */
static inline uint8_t *begin_message(uint8_t *to, unsigned field)
{
    return put_varint(to, field << 3 | WIRE_BYTES) + 1;
}

uint8_t *end_long_message(uint8_t *contents, uint8_t *end);

static inline uint8_t *end_message(uint8_t *contents, uint8_t *end)
{
    contents[-1] = end - contents;
    return end - contents < 0x80 ? end : end_long_message(contents, end);
}

/* What is left to read of a message. */
struct protobuf_message {
    const uint8_t *next, *end;
};

struct protobuf_field {
    uint64_t id;
    enum wire_type type;
    union {
        uint64_t number;
        double real;
    };
    struct protobuf_message bytes; /* empty unless WIRE_BYTES */
};

/* False at the end, and at damage: then `next` stays short of `end`. */
bool protobuf_read(struct protobuf_message *message, struct protobuf_field *field);
