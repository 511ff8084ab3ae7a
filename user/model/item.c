#include "model/item.h"

#include <assert.h>
#include <string.h>

const char *const category_names[] = {
    [CATEGORY_PROBE] = "probe",   [CATEGORY_STAGE] = "stage", [CATEGORY_FRAME] = "frame",
    [CATEGORY_MARK] = "mark",     [CATEGORY_ROS] = "ros",     [CATEGORY_INCIDENT] = "incident",
    [CATEGORY_SAMPLE] = "sample",
};

#define TIMED(type, begin, end)                                                       \
    {                                                                                 \
        sizeof(struct type), offsetof(struct type, begin), offsetof(struct type, end) \
    }

/* An item ends at the later of two times, since a step or an instant may have no `end`. */
static const struct {
    uint16_t size, begin, end;
} item_shapes[ITEM_END + 1] = {
    [ITEM_CALL] = TIMED(call, end, end),           [ITEM_TASK] = TIMED(task, end, end),
    [ITEM_STEP] = TIMED(step, begin, end),         [ITEM_RUN] = TIMED(run, end, end),
    [ITEM_SPAN] = TIMED(annotation, begin, end),   [ITEM_INSTANT] = TIMED(annotation, begin, begin),
    [ITEM_FLOW] = TIMED(annotation, begin, end),   [ITEM_THREAD_STATE] = TIMED(thread_state, to, to),
    [ITEM_COUNTER] = TIMED(counter, time, time),   [ITEM_LOSS] = TIMED(loss, time, time),
    [ITEM_EXIT] = TIMED(process_exit, time, time),
};

size_t item_size(enum item_kind kind)
{
    return item_shapes[kind].size;
}

uint64_t item_end(const struct item *item)
{
    const uint64_t *words = item->data;

    if (item_size(item->kind))
        return MAX(words[item_shapes[item->kind].begin / sizeof(*words)],
                   words[item_shapes[item->kind].end / sizeof(*words)]);
    if (item->kind == ITEM_TICK)
        return item->tick;
    if (item->kind == ITEM_START)
        return item->start->time;
    return item->kind == ITEM_END ? item->end->time : 0;
}

static size_t packed_size(const char *text)
{
    return strnlen(text, ANNOTATION_TEXT_LIMIT) + 1;
}

static char *pack_text(char *to, const char *text)
{
    to = mempcpy(to, text, packed_size(text) - 1);
    *to = '\0';
    return to + 1;
}

/* The number of arguments, the name, and for each argument its type, key and value. */
size_t annotation_pack(const struct annotation *annotation, char packed[ANNOTATION_PACKED_LIMIT])
{
    char *to = pack_text(packed + 1, annotation->name);
    size_t count = 0;

    for (; count < MIN(annotation->argument_count, ANNOTATION_ARGUMENT_LIMIT); count++) {
        const struct argument *argument = &annotation->arguments[count];
        bool is_text = argument->type == ARGUMENT_TEXT;
        size_t size = is_text ? packed_size(argument->text) : sizeof(argument->number);

        if (to - packed + 1 + packed_size(argument->key) + size > ANNOTATION_PACKED_LIMIT)
            break;
        *to = argument->type;
        to = pack_text(to + 1, argument->key);
        to = is_text ? pack_text(to, argument->text) : mempcpy(to, &argument->number, size);
    }
    *packed = count;
    return to - packed;
}

void annotation_unpack(struct annotation *annotation, struct argument arguments[ANNOTATION_ARGUMENT_LIMIT],
                       const char *packed)
{
    annotation->argument_count = (uint8_t)*packed++;
    annotation->arguments = arguments;
    annotation->name = packed;
    packed += strlen(packed) + 1;
    for (struct argument *argument = arguments; argument < arguments + annotation->argument_count;
         argument++) {
        const char *value = packed + 1 + strlen(packed + 1) + 1;

        *argument = (struct argument){packed + 1, (uint8_t)*packed, .text = value};
        if (argument->type != ARGUMENT_TEXT)
            memcpy(&argument->number, value, sizeof(argument->number));
        packed = value + (argument->type == ARGUMENT_TEXT ? strlen(value) + 1 : sizeof(argument->number));
    }
}

void annotation_send(struct sink *sink, enum item_kind kind, struct annotation annotation, const char *packed)
{
    struct argument arguments[ANNOTATION_ARGUMENT_LIMIT];

    annotation_unpack(&annotation, arguments, packed);
    sink_send(sink, kind, .annotation = &annotation);
}

static void tee_take(struct sink *sink, const struct item *item)
{
    struct tee *tee = CONTAINER_OF(sink, struct tee, sink);

    for (size_t i = 0; i < tee->count; i++)
        tee->branches[i]->take(tee->branches[i], item);
}

void tee_init(struct tee *tee)
{
    *tee = (struct tee){.sink.take = tee_take};
}

void tee_add(struct tee *tee, struct sink *branch)
{
    assert(tee->count < COUNT_OF(tee->branches));
    tee->branches[tee->count++] = branch;
}
