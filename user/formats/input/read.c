#include "formats/input/read.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/chrome/reader.h"
#include "formats/chrome/scanner.h"
#include "formats/chrome/task_builder.h"
#include "formats/input/file.h"
#include "formats/layout/writer.h"
#include "formats/saved_events.h"
#include "formats/vendor_log/parser.h"
#include "formats/vendor_log/tasks.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "model/decoder/decoder.h"

/* A task's line may come this long after its time without being out of place. */
#define LATE_AFTER_NS (10 * NS_PER_S)
/* A few lines may be late because their task was stuck, and a restart may cut off a few tasks. */
#define TOLERATED_LATE_EVENTS 100
#define TOLERATED_CLASHES 8
#define EVENTS_A_PROGRESS_STEP 4096

/* Reads one capture of a file: takes its events in any order, and sends its items in order. */
struct capture_reader {
    struct sink *sink;
    const char *name;
    bool everything;
    bool is_ours, is_vendors, has_start, has_end, started;
    int64_t format;
    struct capture_start start;
    struct capture_end end;
    struct span seen;
    uint64_t now, task_count, lost_events, misplaced, late_events;

    struct log_clock clock;
    struct pids pids;
    struct record_window window;
    struct task_builder builder;
    struct log_tasks log;
};

static struct capture_reader *reader_new(struct sink *sink, const char *name, bool everything)
{
    struct capture_reader *reader = allocate(sizeof(*reader));

    reader->sink = reader->builder.sink = reader->log.sink = sink;
    reader->name = name;
    reader->everything = everything;
    reader->seen.from = UINT64_MAX;
    return reader;
}

static void send_run(struct capture_reader *reader, const struct run *run)
{
    /* In the vendor's layout the tasks' waits are worked out again, and a neighbour's runs count in them. */
    if (reader->log.has_runs && run->task_id == NO_TASK)
        core_serve(&reader->log.cores[run->core], &(struct step){.begin = run->start, .end = run->end});
    sink_send(reader->sink, ITEM_RUN, .run = run);
}

static void send_record(void *context, const struct window_entry *entry)
{
    struct capture_reader *reader = context;
    const union record *record = entry->record;

    if (entry->kind == RECORD_LOG_EVENT || entry->kind == RECORD_TASK) {
        reader->misplaced += elapsed(entry->time, reader->now) > LATE_AFTER_NS;
        reader->late_events +=
            !reader->is_ours && entry->time < reader->now && record->log_event.kind != LOG_WHOLE_FC;
        reader->now = MAX(reader->now, entry->time);
    }
    switch ((enum record_kind)entry->kind) {
    case RECORD_KINDS:
        break;
    case RECORD_NAME:
        sink_send(reader->sink, ITEM_NAME, .naming = &record->naming);
        break;
    case RECORD_LOG_EVENT:
        log_tasks_add(&reader->log, &record->log_event);
        break;
    case RECORD_STEP:
        task_builder_add_step(&reader->builder, &record->step);
        break;
    case RECORD_QUEUED:
        task_builder_add_wait(&reader->builder, &record->step);
        break;
    case RECORD_CALL:
        task_builder_add_call(&reader->builder, &record->call);
        break;
    case RECORD_ANNOTATION:
        annotation_send(reader->sink, record->annotation.kind, record->annotation.annotation,
                        record->annotation.packed);
        break;
    case RECORD_TASK:
        reader->task_count++;
        task_builder_add_task(&reader->builder, &record->task);
        break;
    case RECORD_RUN:
        send_run(reader, &record->run);
        break;
    case RECORD_COUNTER:
        sink_send(reader->sink, ITEM_COUNTER, .counter = &record->counter);
        break;
    case RECORD_THREAD_STATE:
        sink_send(reader->sink, ITEM_THREAD_STATE, .thread_state = &record->thread_state);
        break;
    case RECORD_STACK_BAR:
        sink_send(reader->sink, ITEM_STACK_BAR, .stack_bar = &record->stack_bar);
        break;
    case RECORD_LOSS:
        reader->lost_events += record->loss.events;
        sink_send(reader->sink, ITEM_LOSS, .loss = &record->loss);
        break;
    }
}

static bool is_readable(const struct capture_reader *reader)
{
    return (reader->is_ours || reader->is_vendors) && reader->format <= TRACE_FORMAT;
}

static void release(struct capture_reader *reader, size_t count)
{
    if (!reader->started && !reader->has_start) {
        reader->start.time = reader->seen.from;
        reader->start.wall_clock_ns = log_clock_at(&reader->clock, reader->start.time);
        reader->start.backend = reader->is_vendors ? "vendor log" : NULL;
    }
    if (!reader->started)
        sink_send(reader->sink, ITEM_START, .start = &reader->start);
    reader->started = true;
    window_release(&reader->window, count, send_record, reader);
}

static bool is_start(const struct fields *fields)
{
    return field_is(fields, FIELD_NAME, "capture_start") && has_field(fields, ARG_FORMAT) &&
           annotation_category(fields) == CATEGORY_COUNT;
}

/* Whether the event is the start of another capture, as in traces joined with cat. */
static bool reader_is_over(const struct capture_reader *reader, const struct fields *fields)
{
    return reader->has_start && is_start(fields);
}

static void take_meta(struct capture_reader *reader, const struct fields *fields)
{
    if (is_start(fields)) {
        struct start_view view = {.start.time = event_time(fields)};

        READ_MEMBERS(&view, start_fields, fields);
        reader->is_ours = reader->has_start = true;
        reader->format = view.format;
        reader->log.has_runs = field_is(fields, ARG_LAYOUT, "vendor");
        reader->start = view.start;
        if (view.wall_clock && !parse_wall_clock(view.wall_clock, &reader->start.wall_clock_ns))
            say_debug("cannot read the wall clock %s", PRINTABLE(view.wall_clock));
    } else if (field_is(fields, FIELD_NAME, "capture_end")) {
        READ_MEMBERS(&reader->end, end_fields, fields);
        reader->has_end = true;
        reader->end.time = event_time(fields);
        reader->end.lost_events = MAX((int64_t)reader->end.lost_events, 0);
    }
}

static void extend_seen(struct capture_reader *reader, const struct fields *fields)
{
    uint64_t time = event_time(fields);

    reader->seen.from = MIN(reader->seen.from, time);
    reader->seen.to = MAX(reader->seen.to, time + field_time(fields, FIELD_DURATION));
}

static void take_timed_event(struct capture_reader *reader, const struct fields *fields, struct token prefix)
{
    size_t records = reader->window.entries.count;
    bool has_category = has_field(fields, FIELD_CATEGORY), is_vendors = false;
    /* An annotation's arguments may have any key. */
    bool has_vendor_keys = (has_field(fields, ARG_UCP_THREAD) || is_dnn1_event(fields)) &&
                           (!has_category || annotation_category(fields) == CATEGORY_COUNT);

    if (has_vendor_keys && has_field(fields, ARG_UCP_THREAD))
        is_vendors = ucp_read_event(&reader->window, fields);
    else if (has_vendor_keys || (!has_category && event_phase(fields) != 'C'))
        is_vendors = dnn1_read_event(&reader->window, fields);
    else if (field_is(fields, FIELD_CATEGORY, "meta"))
        take_meta(reader, fields);
    else
        reader->is_ours |= trace_read_event(&reader->window, fields, reader->everything);

    for (size_t i = records; is_vendors && !reader->is_ours && i < reader->window.entries.count; i++)
        pids_assign(&reader->pids, &reader->window.entries.items[i].record->log_event);
    reader->is_vendors |= is_vendors;
    if (is_vendors && !reader->started)
        log_clock_learn(&reader->clock, prefix, event_time(fields));
    if (is_vendors || (reader->window.entries.count > records && has_category))
        extend_seen(reader, fields);
}

/* `prefix` stood before the event. False once there is no use in going on. */
static bool reader_take(struct capture_reader *reader, const struct fields *fields, struct token prefix)
{
    if (event_phase(fields) == 'M')
        trace_read_name(&reader->window, fields);
    else if (has_field(fields, FIELD_TIME))
        take_timed_event(reader, fields, prefix);
    window_compact(&reader->window);
    if (!window_is_full(&reader->window))
        return reader->format <= TRACE_FORMAT;
    if (!is_readable(reader))
        return false;
    release(reader, window_count(&reader->window) / 2);
    return reader->late_events <= TOLERATED_LATE_EVENTS;
}

static void say_unreadable(const struct capture_reader *reader)
{
    if (reader->format > TRACE_FORMAT)
        say("%s is in a newer trace format (%" PRId64 ") than this bputraced knows (%d).\n"
            "  Read it with the version that wrote it, or a later one.",
            PRINTABLE(reader->name), reader->format, TRACE_FORMAT);
    else
        say("%s is another tool's trace: it has Chrome trace events, but none from bputraced or the BPU "
            "runtime.\n  Open it at ui.perfetto.dev",
            PRINTABLE(reader->name));
}

/* Says why, if the tasks of joined logs could not be kept apart. */
static bool refuse_mixed_logs(const struct capture_reader *reader)
{
    if (reader->late_events > TOLERATED_LATE_EVENTS)
        say("%s is too large to put in order: its time goes back after too many tasks.\n"
            "  Give each log as a file of its own, or sort the lines by `ts`.",
            PRINTABLE(reader->name));
    else if (!reader->is_ours && reader->log.clashes > TOLERATED_CLASHES)
        say("%s mixes processes that have the same pid and task numbers.\n"
            "  Keep a log for each process, from its start, and join those with cat.",
            PRINTABLE(reader->name));
    else
        return false;
    return true;
}

/* Sends the rest and ITEM_END; or says what else the file is, and returns false. */
static bool reader_finish(struct capture_reader *reader)
{
    if (!is_readable(reader)) {
        say_unreadable(reader);
        return false;
    }
    release(reader, window_count(&reader->window));
    if (refuse_mixed_logs(reader))
        return false;
    task_builder_finish(&reader->builder);
    log_tasks_finish(&reader->log);
    if (!reader->has_end)
        reader->end = (struct capture_end){.time = reader->seen.to,
                                           .lost_events = reader->lost_events,
                                           .reason = reader->is_ours ? "cut short" : "end of log"};
    reader->end.time = MAX(reader->end.time, reader->start.time);
    reader->end.tasks = reader->task_count + reader->log.task_count;
    sink_send(reader->sink, ITEM_END, .end = &reader->end);
    if (reader->pids.shared_pid)
        say("%s has several processes with pid %u. The second is shown as %u.", PRINTABLE(reader->name),
            reader->pids.shared_pid, reader->pids.shared_pid + PID_ALIAS_STEP);
    if (reader->misplaced)
        say("warning: %s is too large to put in order, and %s events lie far from their place.\n"
            "  Steps and incidents may be wrong. Sort its lines by `ts`.",
            PRINTABLE(reader->name), format_count(reader->misplaced).text);
    return true;
}

static void ignore(struct sink *sink, const struct item *item)
{
    (void)sink, (void)item;
}

static void reader_free(struct capture_reader *reader)
{
    struct sink nowhere = {ignore};

    reader->builder.sink = reader->log.sink = &nowhere;
    task_builder_finish(&reader->builder);
    log_tasks_finish(&reader->log);
    table_clear(&reader->pids.processes, free);
    window_free(&reader->window);
    free(reader);
}

static void warn_of_damage(const struct scanner *scanner, const struct capture_reader *reader)
{
    const char *name = scanner->input->name;

    if (scanner->cut || scanner->input->cut_short)
        say("warning: %s is cut short; its last, incomplete %s is left out.", PRINTABLE(name),
            scanner->input->perfetto ? "chunk of events" : "line");
    else if (reader->has_start && !reader->has_end)
        say("warning: %s has no capture_end: it is cut short, or still being written.", PRINTABLE(name));
    damage_warn(&scanner->damage, name);
}

static bool read_text(struct input *input, struct sink *sink, bool everything)
{
    const char *otherwise = input_describe(input);
    struct scanner scanner;
    struct fields fields;

    scanner_init(&scanner, input);
    bool more = scanner_next(&scanner, &fields), ok = more;
    if (!more && !scanner.failed && !damage_refuse(&scanner.damage, input->name))
        say("%s %s", PRINTABLE(input->name),
            scanner.cut ? "is cut short before its first event ends, or all its lines are cut." : otherwise);

    while (more && ok) {
        struct capture_reader *reader = reader_new(sink, input->name, everything);

        while (reader_take(reader, &fields, scanner.prefix) && (more = scanner_next(&scanner, &fields)) &&
               !reader_is_over(reader, &fields))
            continue;
        ok = !scanner.failed && !damage_refuse(&scanner.damage, input->name) && reader_finish(reader);
        if (ok && !more)
            warn_of_damage(&scanner, reader);
        reader_free(reader);
    }
    return ok;
}

struct progress_stream {
    struct stream stream, *next;
    struct input *input;
    uint64_t events;
};

static void show_progress_and_pass_on(struct stream *stream, const struct event *event)
{
    struct progress_stream *progress = CONTAINER_OF(stream, struct progress_stream, stream);

    if (++progress->events % EVENTS_A_PROGRESS_STEP == 0)
        input_show_progress(progress->input);
    progress->next->take(progress->next, event);
}

static bool read_saved_events(struct input *input, struct sink *sink)
{
    struct decoder *decoder = decoder_new(sink);
    struct progress_stream progress = {{show_progress_and_pass_on}, decoder_stream(decoder), input, 0};
    bool ok = saved_read(input->file, input->name, &progress.stream);

    decoder_free(decoder);
    return ok;
}

bool read_file(const char *path, struct sink *sink, enum read_detail detail)
{
    struct input input;
    bool ok = input_open(&input, path);

    if (ok && input.is_saved_events)
        ok = read_saved_events(&input, sink);
    else if (ok)
        ok = read_text(&input, sink, detail == READ_EVERYTHING);
    input_close(&input);
    return ok;
}
