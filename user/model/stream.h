/* Events on their way from a back end or a saved file to the decoder. An event lasts only for the call. */
#pragma once

#include "event.h"
#include "lib/base/common.h"

struct stream {
    void (*take)(struct stream *stream, const struct event *event);
};

static inline size_t event_size(const struct event *event)
{
    return sizeof(*event) + event->data_size;
}

/* Sends `head` followed by the data, cut to NOTE_DATA_LIMIT. */
void stream_send(struct stream *stream, const struct event *head, const void *data, size_t size);
/* As in: stream_note(stream, "name", .type = NOTE_PROCESS, .pid = pid). The text may be NULL. */
#define stream_note(stream, text, ...) stream_send_text(stream, &(struct event){__VA_ARGS__}, text)
void stream_send_text(struct stream *stream, const struct event *head, const char *text);

/* The data up to its first NUL, from base/names.h; NULL if that is empty. */
const char *event_text(const struct event *event);
/* Reads from the data, giving zeros for what lies past its end. */
uint64_t event_word(const struct event *event, size_t offset);
int32_t event_int(const struct event *event, size_t offset);
