
#include "formats/layout/writer.h"

#include <stdlib.h>

#include "formats/layout/layouts.h"
#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

const char *const call_names[] = {
    [CALL_SUBMIT] = "TaskSubmit",
    [CALL_WAIT] = "UserCallWait",
    [CALL_RELEASE] = "TaskRelease",
    [CALL_MODEL_LOAD] = "ModelLoad",
};

struct writer {
    struct sink sink;
    struct output *output;
    enum layout layout;
    struct rows rows;
    uint64_t flows;
};

bool parse_layout(const char *text, enum layout *layout)
{
    *layout = strcmp(text, "vendor") == 0 ? LAYOUT_VENDOR : LAYOUT_LANES;
    return *layout == LAYOUT_VENDOR || strcmp(text, "lanes") == 0;
}

static char *meta_begin(struct output *output, const char *name, uint64_t time)
{
    char *to = line_begin(output, "\"ph\":\"i\",\"cat\":\"meta\",\"s\":\"g\"", (struct row){0}, time);

    return args_begin(put_text_member(to, "name", name));
}

static char *put_optional_text(char *to, const char *key, const char *text)
{
    return text ? put_text_member(to, key, name_from(text)) : to;
}

static void write_start(struct writer *writer, const struct capture_start *start)
{
    output_write(writer->output, "[\n", 2);

    char *to =
        put_integer_member(meta_begin(writer->output, "capture_start", start->time), "format", TRACE_FORMAT);
    to = put_text_member(to, "version", VERSION);
    to = put_text_member(to, "layout", writer->layout == LAYOUT_VENDOR ? "vendor" : "lanes");
    to = put_optional_text(to, "backend", start->backend);
    to = put_optional_text(to, "command", start->command);
    to = put_optional_text(to, "host", start->host);
    if (start->wall_clock_ns)
        to = put_text_member(to, "wall_clock", format_wall_clock(start->wall_clock_ns).text);
    args_end(writer->output, to);
}

static void write_end(struct writer *writer, const struct capture_end *end)
{
    char *to = put_integer_member(meta_begin(writer->output, "capture_end", end->time), "tasks", end->tasks);

    to = put_integer_member(to, "lost_events", end->lost_events);
    to = put_integer_member(to, "late_events", end->late_events);
    to = put_optional_text(to, "reason", end->reason);
    output_commit(writer->output, put(to, "}}\n]\n"));
}

static void write_loss(struct writer *writer, const struct loss *loss)
{
    char *to =
        line_begin(writer->output, "\"ph\":\"i\",\"cat\":\"loss\",\"s\":\"g\",\"name\":\"events_lost\"",
                   (struct row){0}, loss->time);

    to = put_integer_member(args_begin(to), "events", loss->events);
    args_end(writer->output, loss->processes ? put_integer_member(to, "processes", loss->processes) : to);
}

static void write_run(struct writer *writer, const struct run *run)
{
    struct row row = rows_core(&writer->rows, run->core);
    char *to = slice_begin(writer->output, "\"ph\":\"X\",\"cat\":\"bpu\"", row, run->start,
                           elapsed(RUN_GAP_NS, run->end));

    to = put_integer_member(args_begin(put_text_member(to, "name", run->model)), "core", run->core);
    if (run->pid)
        to = put_integer_member(to, "pid", run->pid);
    if (run->task_id != NO_TASK)
        to = put_integer_member(to, "task_id", run->task_id);
    args_end(writer->output, put_micros_member(to, "queue_us", run->queue_ns));
}

static char *put_thousandths(char *to, int64_t thousandths)
{
    if (thousandths % 1000 == 0)
        return put_signed(to, thousandths / 1000);
    return thousandths < 0 ? put_micros(put(to, "-"), -(uint64_t)thousandths) : put_micros(to, thousandths);
}

static void write_counter(struct writer *writer, const struct counter *counter)
{
    struct row row = {counter->owner, 0};

    if (counter->kind == COUNTER_CORE_QUEUE)
        row.pid = rows_core(&writer->rows, counter->owner).pid;
    else if (counter->kind == COUNTER_BOARD)
        row = rows_board(&writer->rows);

    char *to = line_begin(writer->output, "\"ph\":\"C\"", row, counter->time);
    if (counter->kind == COUNTER_IN_FLIGHT)
        to = put(to, ",\"name\":\"in flight\",\"args\":{\"tasks\":");
    else if (counter->kind == COUNTER_CORE_QUEUE)
        to = put(put_unsigned(put(to, ",\"name\":\"core "), counter->owner), " queue\",\"args\":{\"FCs\":");
    else
        to = put_key(args_begin(put_text_member(to, "name", counter->name)), "value");
    args_end(writer->output, put_thousandths(to, counter->thousandths));
}

static void write_name(struct writer *writer, const struct naming *naming)
{
    /* The vendor's layout has no rows for threads, and its row numbers could be taken for theirs. */
    if (writer->layout == LAYOUT_LANES || !naming->thread)
        rows_name(&writer->rows, (struct row){naming->pid, naming->thread}, naming->text);
}

static void write_span(struct writer *writer, const struct annotation *span)
{
    struct row row =
        rows_take_thread(&writer->rows, span->track.pid, span->track.thread, span->begin, span->end);
    const char *head = span->category == CATEGORY_PROBE ? "\"ph\":\"X\",\"cat\":\"probe\""
                                                        : "\"ph\":\"X\",\"cat\":\"stage\"";

    line_end(writer->output, put_text_member(slice_begin(writer->output, head, row, span->begin, span->end),
                                             "name", span->name));
}

static void take(struct sink *sink, const struct item *item)
{
    struct writer *writer = CONTAINER_OF(sink, struct writer, sink);
    bool lanes = writer->layout == LAYOUT_LANES;

    switch (item->kind) {
    case ITEM_START:
        write_start(writer, item->start);
        break;
    case ITEM_NAME:
        write_name(writer, item->naming);
        break;
    case ITEM_CALL:
        if (lanes || item->call->kind == CALL_PROBE)
            lanes_draw_call(&writer->rows, item->call);
        break;
    case ITEM_TASK:
        if (lanes)
            lanes_draw_task(&writer->rows, item->task, &writer->flows);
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
        write_span(writer, item->annotation);
        break;
    case ITEM_INSTANT:
    case ITEM_FLOW:
        break;
    case ITEM_THREAD_STATE:
        if (lanes)
            cpu_draw_state(&writer->rows, item->thread_state);
        break;
    case ITEM_STACK_BAR:
        cpu_draw_stack_bar(&writer->rows, item->stack_bar);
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
    case ITEM_TICK:
        break;
    case ITEM_END:
        write_end(writer, item->end);
        break;
    }
}

struct sink *trace_writer_new(struct output *output, enum layout layout)
{
    struct writer *writer = allocate(sizeof(*writer));

    *writer = (struct writer){.sink.take = take, .output = output, .layout = layout, .rows.output = output};
    return &writer->sink;
}

void trace_writer_free(struct sink *sink)
{
    struct writer *writer = CONTAINER_OF(sink, struct writer, sink);

    rows_free(&writer->rows);
    free(writer);
}
