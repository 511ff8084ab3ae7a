/* An encoder of Protocol Buffers, with only the wire types that our formats use. */
#pragma once

#include "lib/base/memory.h"

/* Encoded bytes; all zeros is an empty buffer. Set `count` to 0 to use it again, and free `items`. */
typedef ARRAY(uint8_t) protobuf;

/* A number without a field, as in a packed list. */
void protobuf_varint(protobuf *to, uint64_t number);
void protobuf_number(protobuf *to, unsigned field, uint64_t number);
void protobuf_text(protobuf *to, unsigned field, const char *text);

/* Begins a nested message or a packed list. After its contents, pass the result to protobuf_end(). */
size_t protobuf_begin(protobuf *to, unsigned field);
void protobuf_end(protobuf *to, size_t start);
