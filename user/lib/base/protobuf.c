#include "lib/base/protobuf.h"

#include <string.h>

#define WIRE_VARINT 0
#define WIRE_BYTES 2

void protobuf_varint(protobuf *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *array_append(to) = number | 0x80;
    *array_append(to) = number;
}

void protobuf_number(protobuf *to, unsigned field, uint64_t number)
{
    protobuf_varint(to, field << 3 | WIRE_VARINT);
    protobuf_varint(to, number);
}

void protobuf_text(protobuf *to, unsigned field, const char *text)
{
    protobuf_begin(to, field);
    protobuf_varint(to, strlen(text));
    while (*text)
        *array_append(to) = *text++;
}

size_t protobuf_begin(protobuf *to, unsigned field)
{
    protobuf_varint(to, field << 3 | WIRE_BYTES);
    return to->count;
}

/* The size is known only now, so it is appended and then moved in front of the contents. */
void protobuf_end(protobuf *to, size_t start)
{
    size_t size = to->count - start;
    uint8_t prefix[10];

    protobuf_varint(to, size);

    size_t prefix_size = to->count - start - size;
    memcpy(prefix, to->items + start + size, prefix_size);
    memmove(to->items + start + prefix_size, to->items + start, size);
    memcpy(to->items + start, prefix, prefix_size);
}
