#include "model/stream.h"

#include <string.h>

#include "lib/base/names.h"

void stream_send(struct stream *stream, const struct event *head, const void *data, size_t size)
{
    uint64_t buffer[(sizeof(struct event) + NOTE_DATA_LIMIT) / sizeof(uint64_t)];
    struct event *event = (struct event *)buffer;

    memcpy(event, head, sizeof(*event));
    event->data_size = MIN(size, NOTE_DATA_LIMIT);
    if (size > 0)
        memcpy(event->data, data, event->data_size);
    stream->take(stream, event);
}

void stream_send_text(struct stream *stream, const struct event *head, const char *text)
{
    stream_send(stream, head, text, text ? strlen(text) : 0);
}

const char *event_text(const struct event *event)
{
    if (event->data_size == 0 || event->data[0] == '\0')
        return NULL;
    return name_from_bytes((const char *)event->data, event->data_size);
}

uint64_t event_word(const struct event *event, size_t offset)
{
    uint64_t word = 0;

    if (offset < event->data_size && sizeof(word) <= event->data_size - offset)
        memcpy(&word, event->data + offset, sizeof(word));
    return word;
}

int32_t event_int(const struct event *event, size_t offset)
{
    int32_t number = 0;

    if (offset < event->data_size && sizeof(number) <= event->data_size - offset)
        memcpy(&number, event->data + offset, sizeof(number));
    return number;
}
