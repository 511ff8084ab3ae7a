#include "lib/base/protobuf.h"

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

/* begin_message() left one byte for the size, which is not enough. */
uint8_t *end_long_message(uint8_t *contents, uint8_t *end)
{
    uint8_t prefix[VARINT_LIMIT];
    size_t size = end - contents, extra = put_varint(prefix, size) - prefix - 1;

    memmove(contents + extra, contents, size);
    memcpy(contents - 1, prefix, extra + 1);
    return end + extra;
}

static bool read_varint(struct protobuf_message *message, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && message->next < message->end; shift += 7) {
        *number |= (uint64_t)(*message->next & 0x7f) << shift;
        if (*message->next++ < 0x80)
            return true;
    }
    return false;
}

bool protobuf_read(struct protobuf_message *message, struct protobuf_field *field)
{
    struct protobuf_message rest = *message;
    uint64_t tag;

    if (!read_varint(&rest, &tag) || (tag & 7) > WIRE_BYTES)
        return false;
    *field = (struct protobuf_field){tag >> 3, tag & 7, .bytes = {rest.next, rest.next}};
    if (field->type != WIRE_FIXED64 && !read_varint(&rest, &field->number))
        return false;

    uint64_t size = field->type == WIRE_BYTES ? field->number : field->type == WIRE_FIXED64 ? 8 : 0;
    if (size > (size_t)(rest.end - rest.next))
        return false;
    if (field->type == WIRE_FIXED64)
        memcpy(&field->real, rest.next, size);
    else if (field->type == WIRE_BYTES)
        field->bytes = (struct protobuf_message){rest.next, rest.next + size};
    message->next = rest.next + size;
    return true;
}
