#include "model/stage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const role_names[] = {
    [STAGE_WORK] = "work",
    [STAGE_CAPTURE] = "capture",
    [STAGE_PUT] = "put",
    [STAGE_GET] = "get",
    [STAGE_ENCODE] = "encode",
    [STAGE_DISPLAY] = "display",
    [STAGE_ALLOCATE] = "allocate",
    [STAGE_FLUSH] = "flush",
    [STAGE_INVALIDATE] = "invalidate",
    [STAGE_FREE] = "free",
    [STAGE_PUBLISH] = "publish",
    [STAGE_TAKE] = "take",
    [STAGE_CALLBACK] = "callback",
    [STAGE_MARK] = "mark",
    [STAGE_FRAME_BEGIN] = "frame_begin",
    [STAGE_FRAME_END] = "frame_end",
};

bool is_side_topic(const char *name)
{
    return strcmp(name, "/rosout") == 0 || strcmp(name, "/parameter_events") == 0 ||
           strcmp(name, "/clock") == 0 || strcmp(name, "/diagnostics") == 0 || strstr(name, "camera_info") ||
           strcmp(name, "ros_discovery_info") == 0 || strcmp(name, UNKNOWN_TOPIC) == 0;
}

static enum category category_of(enum stage_role role)
{
    return role >= STAGE_MARK ? CATEGORY_MARK : role >= STAGE_PUBLISH ? CATEGORY_ROS : CATEGORY_STAGE;
}

struct stage_arguments {
    struct argument all[ANNOTATION_ARGUMENT_LIMIT];
    char numbers[ANNOTATION_ARGUMENT_LIMIT][24];
    size_t count;
};

static void add_text(struct stage_arguments *arguments, const char *key, const char *text)
{
    if (text && arguments->count < ANNOTATION_ARGUMENT_LIMIT)
        arguments->all[arguments->count++] = (struct argument){key, ARGUMENT_TEXT, .text = text};
}

static void add_number(struct stage_arguments *arguments, const char *key, enum argument_type type,
                       uint64_t number)
{
    if (arguments->count < ANNOTATION_ARGUMENT_LIMIT)
        arguments->all[arguments->count++] = (struct argument){key, type, .number = number};
}

/* As text, since JavaScript and jq would round a number this large. */
static void add_digits(struct stage_arguments *arguments, const char *key, uint64_t number, bool is_address)
{
    char *text = arguments->numbers[arguments->count];

    snprintf(text, sizeof(*arguments->numbers), is_address ? "%#" PRIx64 : "%" PRIu64, number);
    add_text(arguments, key, text);
}

static void send_as(struct sink *sink, const struct stage *stage, enum item_kind kind)
{
    struct stage_arguments arguments;

    arguments.count = 0;
    add_text(&arguments, "role", role_names[stage->role]);
    add_text(&arguments, "stream", stage->stream);
    add_text(&arguments, "sensor", stage->sensor);
    add_text(&arguments, "error", stage->error);
    add_text(&arguments, "caller", stage->caller);
    if (stage->has_key)
        add_digits(&arguments, "key", stage->key, false);
    if (stage->origin)
        add_number(&arguments, "age_us", ARGUMENT_TIME, elapsed(stage->origin, stage->end));
    if (stage->address)
        add_digits(&arguments, "address", stage->address, true);
    if (stage->physical)
        add_digits(&arguments, "physical", stage->physical, true);
    if (stage->bytes)
        add_number(&arguments, "bytes", ARGUMENT_INTEGER, stage->bytes);
    if (stage->dropped)
        add_number(&arguments, "dropped", ARGUMENT_INTEGER, stage->dropped);
    if (stage->sender)
        add_number(&arguments, "sender_pid", ARGUMENT_INTEGER, stage->sender);
    if (stage->queued_ns)
        add_number(&arguments, "queued_us", ARGUMENT_TIME, stage->queued_ns);
    if (stage->is_guess)
        add_number(&arguments, "is_guess", ARGUMENT_FLAG, true);
    add_text(&arguments, "blocker", stage->blocker);

    bool key_is_id = stage->has_key && (stage->role == STAGE_CAPTURE || stage->role >= STAGE_MARK);
    struct annotation annotation = {.category = category_of(stage->role),
                                    .name = stage->name,
                                    .track = stage->track,
                                    .begin = stage->begin,
                                    .end = stage->end,
                                    .frame_id = key_is_id ? stage->key : 0,
                                    .arguments = arguments.all,
                                    .argument_count = arguments.count};
    sink_send(sink, kind, .annotation = &annotation);
}

void stage_send(struct sink *sink, const struct stage *stage)
{
    send_as(sink, stage, stage->role >= STAGE_FRAME_BEGIN ? ITEM_INSTANT : ITEM_SPAN);
}

void stage_send_nested(struct sink *sink, const struct stage *stage)
{
    send_as(sink, stage, ITEM_INSTANT);
}

static void read_text(struct stage *stage, const char *key, const char *text)
{
    if (strcmp(key, "role") == 0) {
        for (enum stage_role role = 0; role < STAGE_ROLE_COUNT; role++) {
            if (strcmp(text, role_names[role]) == 0)
                stage->role = role;
        }
    } else if (strcmp(key, "stream") == 0) {
        stage->stream = text;
    } else if (strcmp(key, "sensor") == 0) {
        stage->sensor = text;
    } else if (strcmp(key, "error") == 0) {
        stage->error = text;
    } else if (strcmp(key, "caller") == 0) {
        stage->caller = text;
    } else if (strcmp(key, "blocker") == 0) {
        stage->blocker = text;
    } else if (strcmp(key, "key") == 0) {
        stage->has_key = true;
        stage->key = strtoull(text, NULL, 10);
    } else if (strcmp(key, "address") == 0) {
        stage->address = strtoull(text, NULL, 16);
    } else if (strcmp(key, "physical") == 0) {
        stage->physical = strtoull(text, NULL, 16);
    }
}

static void read_number(struct stage *stage, const char *key, uint64_t number)
{
    if (strcmp(key, "age_us") == 0)
        stage->origin = elapsed(number, stage->end);
    else if (strcmp(key, "bytes") == 0)
        stage->bytes = number;
    else if (strcmp(key, "dropped") == 0)
        stage->dropped = number;
    else if (strcmp(key, "sender_pid") == 0)
        stage->sender = number;
    else if (strcmp(key, "queued_us") == 0)
        stage->queued_ns = number;
    else if (strcmp(key, "is_guess") == 0)
        stage->is_guess = number;
}

bool stage_read_any(struct stage *stage, const struct item *item)
{
    const struct annotation *annotation = item->annotation;

    if ((item->kind != ITEM_SPAN && item->kind != ITEM_INSTANT) || annotation->category == CATEGORY_FRAME ||
        annotation->category > CATEGORY_ROS || !annotation->track.thread)
        return false;
    *stage = (struct stage){.name = annotation->name,
                            .track = annotation->track,
                            .begin = annotation->begin,
                            .end = MAX(annotation->begin, annotation->end)};
    for (const struct argument *argument = annotation->arguments;
         argument && argument < annotation->arguments + annotation->argument_count; argument++) {
        if (argument->type == ARGUMENT_TEXT)
            read_text(stage, argument->key, argument->text);
        else
            read_number(stage, argument->key, MAX(argument->number, 0));
    }
    return true;
}

bool stage_read(struct stage *stage, const struct item *item)
{
    return stage_read_any(stage, item) && (item->kind == ITEM_INSTANT) == (stage->role >= STAGE_FRAME_BEGIN);
}
