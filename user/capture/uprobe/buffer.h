/* Reads the events that the BPF programs send, from a ring buffer or from a perf buffer. */
#pragma once

#include "model/stream.h"

struct event_buffer;

/* `size` is a power of two. These return NULL and set errno on failure. */
struct event_buffer *buffer_open_ring(int map, size_t size);
struct event_buffer *buffer_open_perf(int map, size_t size);
void buffer_close(struct event_buffer *buffer);

/* Readable once it is a quarter full. */
int buffer_wake_descriptor(const struct event_buffer *buffer);
/* It returns even if events come faster than `stream` takes them, having taken all that were there at first.
 */
void buffer_drain(struct event_buffer *buffer, struct stream *stream);
