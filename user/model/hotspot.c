#include "model/hotspot.h"

#include <stdio.h>
#include <string.h>

#define CALL_LIMIT 200

static const char *const state_names[] = {
    [HOTSPOT_RUNNING] = "running",
    [HOTSPOT_PREEMPTED] = "preempted",
    [HOTSPOT_ASLEEP] = "asleep",
    [HOTSPOT_RIVAL] = "rival",
};

static const char *const wait_names[] = {
    [WAIT_UNKNOWN] = "",    [WAIT_CAMERA] = "camera",     [WAIT_EVENT] = "event",
    [WAIT_QUEUE] = "queue", [WAIT_BLOCKING] = "blocking",
};

/* In the order of a note's data. */
static const struct {
    const char *key;
    enum argument_type type;
    size_t offset;
} numbers[] = {
    {"time_us", ARGUMENT_TIME, offsetof(struct hotspot, ns)},
    {"outside_us", ARGUMENT_TIME, offsetof(struct hotspot, outside_ns)},
    {"other", ARGUMENT_INTEGER, offsetof(struct hotspot, other)},
    {"paced", ARGUMENT_INTEGER, offsetof(struct hotspot, paced)},
    {"fixed", ARGUMENT_INTEGER, offsetof(struct hotspot, fixed)},
    {"polls", ARGUMENT_INTEGER, offsetof(struct hotspot, polls)},
    {"runnable", ARGUMENT_INTEGER, offsetof(struct hotspot, runnable)},
};

#define NUMBERS_SIZE (COUNT_OF(numbers) * sizeof(uint64_t))

static char *put_text(char *to, const char *text, size_t limit)
{
    to = mempcpy(to, text, strnlen(text, limit));
    *to = '\0';
    return to + 1;
}

void hotspot_send_note(struct stream *stream, const struct hotspot *hotspot)
{
    struct event head = {.type = NOTE_HOTSPOT,
                         .time = hotspot->time,
                         .pid = hotspot->track.pid,
                         .tid = hotspot->track.thread,
                         .value = {hotspot->state, hotspot->wait}};
    char data[NOTE_DATA_LIMIT], *to = data;

    snprintf(head.thread_name, sizeof(head.thread_name), "%s", hotspot->thread_name);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        to = mempcpy(to, (const char *)hotspot + numbers[i].offset, sizeof(uint64_t));
    to = put_text(put_text(to, hotspot->call, CALL_LIMIT), hotspot->system_call, CALL_LIMIT);
    to = put_text(to, hotspot->stack, ANNOTATION_TEXT_LIMIT);
    stream_send(stream, &head, data, to - data);
}

void hotspot_take_note(const struct event *event, struct sink *sink)
{
    char texts[NOTE_DATA_LIMIT + 3] = "", thread_name[EVENT_NAME_SIZE + 1] = "";
    struct argument arguments[ANNOTATION_ARGUMENT_LIMIT];
    size_t count = 0;

    if (event->value[0] >= HOTSPOT_STATE_COUNT || event->value[1] >= WAIT_KIND_COUNT ||
        event->data_size < NUMBERS_SIZE)
        return;
    memcpy(texts, event->data + NUMBERS_SIZE, MIN(event->data_size - NUMBERS_SIZE, NOTE_DATA_LIMIT));
    memcpy(thread_name, event->thread_name, EVENT_NAME_SIZE);
    if (thread_name[0] && event->tid)
        sink_send(sink, ITEM_NAME, .naming = &(struct naming){event->pid, event->tid, thread_name});

    const char *system_call = texts + strlen(texts) + 1;
    const struct argument words[] = {{"stack", ARGUMENT_TEXT, .text = system_call + strlen(system_call) + 1},
                                     {"call", ARGUMENT_TEXT, .text = texts},
                                     {"system_call", ARGUMENT_TEXT, .text = system_call},
                                     {"wait", ARGUMENT_TEXT, .text = wait_names[event->value[1]]}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (words[i].text[0])
            arguments[count++] = words[i];
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int64_t number = event_word(event, i * sizeof(uint64_t));

        if (number > 0)
            arguments[count++] = (struct argument){numbers[i].key, numbers[i].type, .number = number};
    }
    sink_send(sink, ITEM_INSTANT,
              .annotation = &(struct annotation){.category = CATEGORY_SAMPLE,
                                                 .name = state_names[event->value[0]],
                                                 .track = {event->pid, event->tid},
                                                 .begin = event->time,
                                                 .arguments = arguments,
                                                 .argument_count = count});
}

static size_t index_of(const char *name, const char *const *names, size_t count)
{
    size_t i = 0;

    while (i < count && strcmp(name, names[i]) != 0)
        i++;
    return i;
}

static void read_argument(struct hotspot *hotspot, const struct argument *argument)
{
    if (argument->type != ARGUMENT_TEXT) {
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            if (strcmp(argument->key, numbers[i].key) == 0)
                *(uint64_t *)((char *)hotspot + numbers[i].offset) = MAX(argument->number, 0);
        }
    } else if (strcmp(argument->key, "stack") == 0) {
        hotspot->stack = argument->text;
    } else if (strcmp(argument->key, "call") == 0) {
        hotspot->call = argument->text;
    } else if (strcmp(argument->key, "system_call") == 0) {
        hotspot->system_call = argument->text;
    } else if (strcmp(argument->key, "wait") == 0) {
        hotspot->wait = index_of(argument->text, wait_names, WAIT_KIND_COUNT) % WAIT_KIND_COUNT;
    }
}

bool hotspot_read(struct hotspot *hotspot, const struct item *item)
{
    const struct annotation *annotation = item->annotation;

    if (item->kind != ITEM_INSTANT || annotation->category != CATEGORY_SAMPLE)
        return false;
    *hotspot = (struct hotspot){.track = annotation->track,
                                .time = annotation->begin,
                                .state = index_of(annotation->name, state_names, HOTSPOT_STATE_COUNT),
                                .stack = "",
                                .call = "",
                                .system_call = "",
                                .thread_name = ""};
    for (size_t i = 0; i < annotation->argument_count; i++)
        read_argument(hotspot, &annotation->arguments[i]);
    return hotspot->state < HOTSPOT_STATE_COUNT;
}
