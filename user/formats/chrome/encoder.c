/* Chrome's JSON trace format, with an event on each line. */
#include "formats/layout/encoder.h"

#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/base/put.h"
#include "lib/base/text.h"

#define KEY_LITERAL(field, key) [field] = LITERAL(key),

static const struct literal keys[FIELD_COUNT] = {ARGUMENT_KEYS(KEY_LITERAL)};

struct chrome_encoder {
    struct encoder encoder;
    struct output *output;
    uint64_t flows;
    /* Most events are on a few tracks, so the text of their ids and of the latest second is kept. */
    struct track_text {
        struct track track;
        uint64_t second;
        size_t length;
        char text[64];
    } tracks[64];
};

static struct chrome_encoder *chrome_of(struct encoder *encoder)
{
    return CONTAINER_OF(encoder, struct chrome_encoder, encoder);
}

ALWAYS_INLINE char *put_literal(char *to, const struct literal *literal)
{
    return (char *)memcpy(to, literal->text, sizeof(literal->text)) + literal->length;
}

ALWAYS_INLINE char *put_optional(char *to, const char *key, const struct literal *literal)
{
    return literal->length ? put(put_literal(put(to, key), literal), "\"") : to;
}

ALWAYS_INLINE char *put_place(struct chrome_encoder *chrome, char *to, struct track track, uint64_t time)
{
    struct track_text *kept = &chrome->tracks[(track.pid * 17 + track.thread) % COUNT_OF(chrome->tracks)];
    uint64_t second = time / NS_PER_S;

    if (!second || kept->second != second || kept->track.pid != track.pid ||
        kept->track.thread != track.thread) {
        char *end = put_unsigned(put(kept->text, ",\"pid\":"), track.pid);

        end = put(put_unsigned(put(end, ",\"tid\":"), track.thread), ",\"ts\":");
        kept->length = (second ? put_unsigned(end, second) : end) - kept->text;
        kept->track = track;
        kept->second = second;
    }
    to = (char *)memcpy(to, kept->text, sizeof(kept->text)) + kept->length;
    return second ? put_padded_micros(to, time % NS_PER_S) : put_micros(to, time);
}

/* `phase` is the start of the line, and `scope` and `binding` are further members or "". */
ALWAYS_INLINE char *line_begin(struct encoder *encoder, const struct trace_event *event, const char *phase,
                               const char *scope, const char *binding)
{
    struct chrome_encoder *chrome = chrome_of(encoder);
    char *to = put(put(put(output_reserve(chrome->output), "{\"ph\":\""), phase), "\"");

    to = put(put_optional(to, ",\"cat\":\"", &event->style->category), scope);
    to = put_optional(to, ",\"name\":\"", &event->style->name);
    to = put_optional(to, ",\"cname\":\"", &event->style->colour);
    return put_place(chrome, put(to, binding), event->track, event->time);
}

ALWAYS_INLINE char *put_value(char *to, enum argument_type type, const int64_t *number,
                              const char *const *text)
{
    if (type == ARGUMENT_INTEGER)
        return put_json_integer(to, *number);
    if (type == ARGUMENT_TIME)
        return put_micros(to, *number);
    if (type == ARGUMENT_TEXT)
        return put_json_text(to, *text);
    return *number ? put(to, "true") : put(to, "false");
}

static char *put_arguments(char *to, const struct trace_event *event)
{
    /* DNN 1.x has an array of one object here. */
    to = event->style->is_vendors ? put(to, ",\"args\":[{") : put(to, ",\"args\":{");
    for (const struct field_value *value = event->values, *end = value + event->value_count; value < end;
         value++) {
        to = put(put_literal(put(to, "\""), &keys[value->field]), "\":");
        to = put(put_value(to, value->type, &value->number, &value->text), ",");
    }
    for (size_t i = 0; i < event->argument_count; i++) {
        const struct argument *argument = &event->arguments[i];

        to = put(put_json_text(to, argument->key), ":");
        to = put(put_value(to, argument->type, &argument->number, &argument->text), ",");
    }
    to -= to[-1] == ',';
    return event->style->is_vendors ? put(to, "}]") : put(to, "}");
}

ALWAYS_INLINE void line_end(struct encoder *encoder, const struct trace_event *event, char *to,
                            const char *end)
{
    if (event->name)
        to = put_json_text(put(to, ",\"name\":"), event->name);
    if (event->colour)
        to = put_json_text(put(to, ",\"cname\":"), event->colour);
    output_commit(chrome_of(encoder)->output, put(event->values ? put_arguments(to, event) : to, end));
}

static void write_slice(struct encoder *encoder, const struct trace_event *event, uint64_t end)
{
    char *to = put(line_begin(encoder, event, "X", "", ""), ",\"dur\":");

    line_end(encoder, event, put_micros(to, elapsed(event->time, end)), "},\n");
}

static char *instant_begin(struct encoder *encoder, const struct trace_event *event)
{
    if (event->track.thread || event->style->is_vendors)
        return line_begin(encoder, event, "i", "", "");
    return line_begin(encoder, event, "i", event->track.pid ? ",\"s\":\"p\"" : ",\"s\":\"g\"", "");
}

static void write_instant(struct encoder *encoder, const struct trace_event *event)
{
    line_end(encoder, event, instant_begin(encoder, event), "},\n");
}

static void write_start(struct encoder *encoder, const struct trace_event *event)
{
    output_write(chrome_of(encoder)->output, "[\n", 2);
    write_instant(encoder, event);
}

static void write_finish(struct encoder *encoder, const struct trace_event *event)
{
    line_end(encoder, event, instant_begin(encoder, event), "}\n]\n");
}

static void write_track(struct encoder *encoder, struct track track, const char *name, enum row_kind kind)
{
    static const struct event_style plain, sort_index = {.name = LITERAL("thread_sort_index")};
    struct field_value value = {ARG_NAME, ARGUMENT_TEXT, .text = name};
    struct trace_event event = {&plain, track, .name = track.thread ? "thread_name" : "process_name",
                                .values = &value, .value_count = 1};

    line_end(encoder, &event, line_begin(encoder, &event, "M", "", ""), "},\n");
    if (kind == ROW_NAMED)
        return;
    /* Without this, chrome://tracing would put lane 10 before lane 2, and lanes among the threads. */
    value = (struct field_value){ARG_SORT_INDEX, ARGUMENT_INTEGER, {track.thread}};
    event.style = &sort_index;
    event.name = NULL;
    line_end(encoder, &event, line_begin(encoder, &event, "M", "", ""), "},\n");
}

static void write_counter(struct encoder *encoder, const struct trace_event *event, enum field unit,
                          int64_t thousandths)
{
    char *to = put_json_text(put(line_begin(encoder, event, "C", "", ""), ",\"name\":"), event->name);

    to = put(put_literal(put(to, ",\"args\":{\""), &keys[unit]), "\":");
    if (thousandths % 1000 == 0)
        to = put_signed(to, thousandths / 1000);
    else
        to = thousandths < 0 ? put_micros(put(to, "-"), -(uint64_t)thousandths) : put_micros(to, thousandths);
    output_commit(chrome_of(encoder)->output, put(to, "}},\n"));
}

/* Every arrow is a flow of its own, since the two viewers read flow steps differently. */
static void write_flow(struct encoder *encoder, const struct trace_event *event, struct track to,
                       uint64_t end)
{
    struct trace_event arrival = *event;
    uint64_t id = ++chrome_of(encoder)->flows;

    arrival.track = to;
    arrival.time = end;
    line_end(encoder, event, put_unsigned(put(line_begin(encoder, event, "s", "", ""), ",\"id\":"), id),
             "},\n");

    char *line = line_begin(encoder, &arrival, "f", "", ",\"bp\":\"e\"");
    line_end(encoder, &arrival, put_unsigned(put(line, ",\"id\":"), id), "},\n");
}

static void free_encoder(struct encoder *encoder)
{
    free(chrome_of(encoder));
}

struct encoder *chrome_encoder_new(struct output *output)
{
    struct chrome_encoder *chrome = allocate(sizeof(*chrome));

    chrome->encoder = (struct encoder){write_start,   write_finish,  write_track, write_slice,
                                       write_instant, write_counter, write_flow,  .free = free_encoder};
    chrome->output = output;
    return &chrome->encoder;
}
