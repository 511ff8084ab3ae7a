
#include "formats/layout/writer.h"

#include <stdlib.h>

#include "formats/layout/frames.h"
#include "formats/layout/tasks.h"
#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/put.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

const char *const trace_format_names[] = {[FORMAT_JSON] = "json", [FORMAT_PFTRACE] = "pftrace"};

const char *const call_names[] = {
    [CALL_SUBMIT] = "TaskSubmit",
    [CALL_WAIT] = "UserCallWait",
    [CALL_RELEASE] = "TaskRelease",
    [CALL_MODEL_LOAD] = "ModelLoad",
};

const char *const thread_state_names[] = {
    [THREAD_RUNNING] = "Running",
    [THREAD_WAITING] = "Waiting for a CPU",
    [THREAD_WAITING_FOR_GIL] = "Waiting for the GIL",
};

static const struct event_style meta_style = {.category = LITERAL("meta")};

struct trace_writer {
    struct sink sink;
    struct encoder *encoder;
    enum layout layout;
    struct rows rows;
};

bool parse_layout(const char *text, enum layout *layout)
{
    *layout = strcmp(text, "vendor") == 0 ? LAYOUT_VENDOR : LAYOUT_LANES;
    return *layout == LAYOUT_VENDOR || strcmp(text, "lanes") == 0;
}

enum trace_format trace_format_of(const char *path)
{
    return text_ends_with(path, ".pftrace") || text_ends_with(path, ".pftrace.gz") ? FORMAT_PFTRACE
                                                                                   : FORMAT_JSON;
}

static const char *cut_to_length(const char *text)
{
    return text ? name_from(text) : NULL;
}

static void write_start(struct trace_writer *writer, const struct capture_start *start)
{
    struct trace_event event = {&meta_style, .time = start->time, .name = "capture_start"};
    __auto_type wall_clock = format_wall_clock(start->wall_clock_ns);
    struct start_view view = {
        .start.backend = cut_to_length(start->backend),
        .start.command = cut_to_length(start->command),
        .start.launch = cut_to_length(start->launch),
        .start.host = cut_to_length(start->host),
        .format = TRACE_FORMAT,
        .version = VERSION,
        .layout = writer->layout == LAYOUT_VENDOR ? "vendor" : "lanes",
        .wall_clock = start->wall_clock_ns ? wall_clock.text : NULL,
    };

    ADD_VALUES(event, start_fields, &view);
    writer->encoder->start(writer->encoder, &event);
}

static void write_end(struct trace_writer *writer, struct capture_end end)
{
    struct trace_event event = {&meta_style, .time = end.time, .name = "capture_end"};

    end.reason = cut_to_length(end.reason);
    ADD_VALUES(event, end_fields, &end);
    writer->encoder->finish(writer->encoder, &event);
}

static void write_loss(struct trace_writer *writer, const struct loss *loss)
{
    static const struct event_style style = {LITERAL("loss"), .name = LITERAL("events_lost")};
    struct trace_event event = {&style, .time = loss->time};

    ADD_VALUES(event, loss_fields, loss);
    writer->encoder->instant(writer->encoder, &event);
}

static void write_call(struct trace_writer *writer, const struct call *call)
{
    static const struct event_style style = {.category = LITERAL("api")};
    struct track row = rows_take_thread(&writer->rows, call->pid, call->thread, call->begin, call->end);
    struct trace_event event = {&style, row, call->begin, .name = call_names[call->kind]};

    ADD_VALUES(event, call_fields, call);
    writer->encoder->slice(writer->encoder, &event, call->end);
}

static void write_run(struct trace_writer *writer, const struct run *run)
{
    static const struct event_style style = {.category = LITERAL("bpu")};
    struct trace_event event = {&style, rows_core(&writer->rows, run->core), run->start, .name = run->model};

    ADD_VALUES(event, run_fields, run);
    writer->encoder->slice(writer->encoder, &event, elapsed(RUN_GAP_NS, run->end));
}

static void write_annotation(struct trace_writer *writer, enum item_kind kind, struct annotation annotation)
{
    struct argument arguments[ANNOTATION_ARGUMENT_LIMIT];
    char packed[ANNOTATION_PACKED_LIMIT];
    struct event_style style = {0};
    struct track row = annotation.track;

    /* Packing applies the limits on text. */
    annotation_pack(&annotation, packed);
    annotation_unpack(&annotation, arguments, packed);
    style.category.length =
        put(style.category.text, category_names[annotation.category]) - style.category.text;
    if (kind == ITEM_SPAN && row.thread)
        row = rows_take_thread(&writer->rows, row.pid, row.thread, annotation.begin, annotation.end);
    else if (kind == ITEM_SPAN)
        row = rows_take_lane(&writer->rows, row.pid, LANE_CATEGORY + annotation.category, 0, annotation.begin,
                             annotation.end);

    struct trace_event event = {&style,
                                row,
                                annotation.begin,
                                annotation.name,
                                .arguments = arguments,
                                .argument_count = annotation.argument_count};
    struct annotation_view view = {
        .frame_id = annotation.frame_id,
        .flow_ns = elapsed(annotation.begin, annotation.end),
        .thread = annotation.track.thread,
        .to = annotation.to,
        /* Format 1 gives a probed call no arguments. */
        .has_thread = row.thread != annotation.track.thread && annotation.category != CATEGORY_PROBE,
        .is_flow = kind == ITEM_FLOW,
    };
    ADD_VALUES(event, annotation_fields, &view);
    if (!event.value_count && !event.argument_count)
        event.values = NULL;
    if (kind == ITEM_SPAN)
        writer->encoder->slice(writer->encoder, &event, annotation.end);
    else if (kind == ITEM_INSTANT)
        writer->encoder->instant(writer->encoder, &event);
    else
        writer->encoder->flow(writer->encoder, &event, annotation.to, annotation.end);
}

static void write_thread_state(struct trace_writer *writer, const struct thread_state *state)
{
    static const struct event_style style = {.category = LITERAL("thread_state")};
    struct trace_event event = {&style, rows_states(&writer->rows, state->pid, state->thread), state->from,
                                thread_state_names[state->kind],
                                .colour = state->kind == THREAD_RUNNING ? "good" : "bad"};

    ADD_VALUES(event, thread_state_fields, state);
    if (!event.value_count)
        event.values = NULL;
    writer->encoder->slice(writer->encoder, &event, elapsed(RUN_GAP_NS, state->to));
}

static void write_stack_bar(struct trace_writer *writer, const struct stack_bar *bar)
{
    static const struct event_style style = {.category = LITERAL("stack")};
    struct trace_event event = {&style, rows_stacks(&writer->rows, bar->phase), bar->from, .name = bar->name};

    ADD_VALUES(event, stack_bar_fields, bar);
    writer->encoder->slice(writer->encoder, &event, bar->to);
}

static void write_counter(struct trace_writer *writer, const struct counter *counter)
{
    static const struct event_style style;
    struct trace_event event = {&style, {counter->owner, 0}, counter->time, .name = "in flight"};
    enum field unit = ARG_TASKS;
    char name[32];

    if (counter->kind == COUNTER_CORE_QUEUE) {
        *put(put_unsigned(put(name, "core "), counter->owner), " queue") = '\0';
        event.track.pid = rows_core(&writer->rows, counter->owner).pid;
        event.name = name;
        unit = ARG_FCS;
    } else if (counter->kind == COUNTER_BOARD) {
        event.track = rows_board(&writer->rows);
        event.name = counter->name;
        unit = ARG_VALUE;
    } else if (counter->kind == COUNTER_MEMORY) {
        event.name = counter->name;
        unit = ARG_LIVE_BYTES;
    }
    writer->encoder->counter(writer->encoder, &event, unit, counter->thousandths);
}

static void write_name(struct trace_writer *writer, const struct naming *naming)
{
    /* The vendor's layout has no rows for threads, and its row numbers could be taken for theirs. */
    if (writer->layout == LAYOUT_LANES || !naming->thread)
        rows_name(&writer->rows, (struct track){naming->pid, naming->thread}, naming->text);
}

static void take(struct sink *sink, const struct item *item)
{
    struct trace_writer *writer = CONTAINER_OF(sink, struct trace_writer, sink);
    bool lanes = writer->layout == LAYOUT_LANES;

    switch (item->kind) {
    case ITEM_START:
        write_start(writer, item->start);
        break;
    case ITEM_NAME:
        write_name(writer, item->naming);
        break;
    case ITEM_CALL:
        if (lanes)
            write_call(writer, item->call);
        break;
    case ITEM_TASK:
        if (lanes)
            lanes_draw_task(&writer->rows, item->task);
        else
            vendor_draw_task(&writer->rows, item->task);
        break;
    case ITEM_STEP:
        lanes_draw_loose_step(&writer->rows, item->step);
        break;
    case ITEM_RUN:
        write_run(writer, item->run);
        break;
    case ITEM_SPAN:
    case ITEM_INSTANT:
    case ITEM_FLOW:
        write_annotation(writer, item->kind, *item->annotation);
        break;
    case ITEM_THREAD_STATE:
        if (lanes)
            write_thread_state(writer, item->thread_state);
        break;
    case ITEM_STACK_BAR:
        write_stack_bar(writer, item->stack_bar);
        break;
    case ITEM_COUNTER:
        write_counter(writer, item->counter);
        break;
    case ITEM_LOSS:
        write_loss(writer, item->loss);
        break;
    case ITEM_EXIT:
        rows_forget_process(&writer->rows, item->exit->pid);
        break;
    case ITEM_FRAME:
        if (lanes)
            lanes_draw_frame(&writer->rows, item->frame);
        break;
    case ITEM_TICK:
        break;
    case ITEM_END:
        write_end(writer, *item->end);
        break;
    }
}

struct sink *trace_writer_new(struct output *output, enum layout layout, enum trace_format format)
{
    struct trace_writer *writer = allocate(sizeof(*writer));

    writer->sink.take = take;
    writer->encoder = writer->rows.encoder =
        format == FORMAT_PFTRACE ? perfetto_encoder_new(output) : chrome_encoder_new(output);
    writer->layout = layout;
    return &writer->sink;
}

void trace_writer_flush(struct sink *sink)
{
    struct encoder *encoder = CONTAINER_OF(sink, struct trace_writer, sink)->encoder;

    if (encoder->flush)
        encoder->flush(encoder);
}

size_t trace_writer_held_size(const struct sink *sink)
{
    return CONTAINER_OF(sink, struct trace_writer, sink)->encoder->held_size;
}

void trace_writer_free(struct sink *sink)
{
    struct trace_writer *writer = CONTAINER_OF(sink, struct trace_writer, sink);

    rows_free(&writer->rows);
    writer->encoder->free(writer->encoder);
    free(writer);
}
