#include "formats/read/playback.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/read/events.h"
#include "formats/read/join.h"
#include "formats/read/log_clock.h"
#include "formats/read/logged.h"
#include "formats/read/pids.h"
#include "formats/trace/writer.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* A task's line may come this long after its time without being out of place. */
#define LATE_AFTER_NS (10 * NS_PER_S)
/* A few lines may be late because their task was stuck, and a restart may cut off a few tasks. */
#define TOLERATED_LATE_MARKS 100
#define TOLERATED_CLASHES 8

struct playback {
    struct sink *sink;
    const char *name;
    bool everything;
    bool is_ours, is_vendors, has_start, has_end, started;
    int64_t format;
    struct capture_start start;
    struct capture_end end;
    struct span seen;
    uint64_t now, task_count, lost_events, misplaced, late_marks;

    struct log_clock clock;
    struct pids pids;
    struct window window;
    struct join join;
    struct logged logged;
};

struct playback *playback_new(struct sink *sink, const char *name, bool everything)
{
    struct playback *playback = allocate(sizeof(*playback));

    playback->sink = playback->join.sink = playback->logged.sink = sink;
    playback->name = name;
    playback->everything = everything;
    playback->seen.from = UINT64_MAX;
    return playback;
}

static void play_run(struct playback *playback, const struct run *run)
{
    /* In the vendor's layout the tasks' waits are worked out again, and a neighbour's runs count in them. */
    if (playback->logged.has_runs && run->task_id == NO_TASK)
        core_serve(&playback->logged.cores[run->core], &(struct step){.begin = run->start, .end = run->end});
    sink_send(playback->sink, ITEM_RUN, .run = run);
}

static void play(void *context, const struct window_entry *entry)
{
    struct playback *playback = context;
    const union record *record = entry->record;

    if (entry->kind == RECORD_MARK || entry->kind == RECORD_TASK) {
        playback->misplaced += elapsed(entry->time, playback->now) > LATE_AFTER_NS;
        playback->late_marks +=
            !playback->is_ours && entry->time < playback->now && record->mark.kind != MARK_WHOLE_FC;
        playback->now = MAX(playback->now, entry->time);
    }
    switch ((enum record_kind)entry->kind) {
    case RECORD_KINDS:
        break;
    case RECORD_NAME:
        sink_send(playback->sink, ITEM_NAME, .naming = &record->naming);
        break;
    case RECORD_MARK:
        logged_take_mark(&playback->logged, &record->mark);
        break;
    case RECORD_STEP:
        join_take_step(&playback->join, &record->step);
        break;
    case RECORD_QUEUED:
        join_take_wait(&playback->join, &record->step);
        break;
    case RECORD_CALL:
        join_take_call(&playback->join, &record->call);
        break;
    case RECORD_TASK:
        playback->task_count++;
        join_take_task(&playback->join, &record->task);
        break;
    case RECORD_RUN:
        play_run(playback, &record->run);
        break;
    case RECORD_COUNTER:
        sink_send(playback->sink, ITEM_COUNTER, .counter = &record->counter);
        break;
    case RECORD_THREAD_STATE:
        sink_send(playback->sink, ITEM_THREAD_STATE, .thread_state = &record->thread_state);
        break;
    case RECORD_STACK_BAR:
        sink_send(playback->sink, ITEM_STACK_BAR, .stack_bar = &record->stack_bar);
        break;
    case RECORD_LOSS:
        playback->lost_events += record->loss.events;
        sink_send(playback->sink, ITEM_LOSS, .loss = &record->loss);
        break;
    }
}

static bool is_readable(const struct playback *playback)
{
    return (playback->is_ours || playback->is_vendors) && playback->format <= TRACE_FORMAT;
}

static void release(struct playback *playback, size_t count)
{
    if (!playback->started && !playback->has_start) {
        playback->start.time = playback->seen.from;
        playback->start.wall_clock_ns = log_clock_at(&playback->clock, playback->start.time);
        playback->start.backend = playback->is_vendors ? "vendor log" : NULL;
    }
    if (!playback->started)
        sink_send(playback->sink, ITEM_START, .start = &playback->start);
    playback->started = true;
    window_release(&playback->window, count, play, playback);
}

static bool is_start(const struct fields *fields)
{
    return field_is(fields, FIELD_NAME, "capture_start") && has_field(fields, ARG_FORMAT);
}

bool playback_is_over(const struct playback *playback, const struct fields *fields)
{
    return playback->has_start && is_start(fields);
}

static void take_meta(struct playback *playback, const struct fields *fields)
{
    if (is_start(fields)) {
        const char *wall_clock = field_text(fields, ARG_WALL_CLOCK);

        playback->is_ours = playback->has_start = true;
        playback->format = field_integer(fields, ARG_FORMAT, INT64_MAX);
        playback->logged.has_runs = field_is(fields, ARG_LAYOUT, "vendor");
        playback->start =
            (struct capture_start){event_time(fields), 0, field_text(fields, ARG_BACKEND),
                                   field_text(fields, ARG_COMMAND), field_text(fields, ARG_HOST)};
        if (wall_clock && !parse_wall_clock(wall_clock, &playback->start.wall_clock_ns))
            say_debug("cannot read the wall clock %s", PRINTABLE(wall_clock));
    } else if (field_is(fields, FIELD_NAME, "capture_end")) {
        playback->has_end = true;
        playback->end =
            (struct capture_end){event_time(fields), 0, MAX(field_integer(fields, ARG_LOST_EVENTS, 0), 0),
                                 field_integer(fields, ARG_LATE_EVENTS, 0), field_text(fields, ARG_REASON)};
    }
}

static void extend_seen(struct playback *playback, const struct fields *fields)
{
    uint64_t time = event_time(fields);

    playback->seen.from = MIN(playback->seen.from, time);
    playback->seen.to = MAX(playback->seen.to, time + field_time(fields, FIELD_DURATION));
}

static void take_timed_event(struct playback *playback, const struct fields *fields, struct token prefix)
{
    size_t records = playback->window.entries.count;
    bool is_vendors = false;

    if (has_field(fields, ARG_UCP_THREAD))
        is_vendors = ucp_read_event(&playback->window, fields);
    else if (is_dnn1_event(fields) || (!has_field(fields, FIELD_CATEGORY) && event_phase(fields) != 'C'))
        is_vendors = dnn1_read_event(&playback->window, fields);
    else if (field_is(fields, FIELD_CATEGORY, "meta"))
        take_meta(playback, fields);
    else
        playback->is_ours |= lanes_read_event(&playback->window, fields, playback->everything);

    for (size_t i = records; is_vendors && !playback->is_ours && i < playback->window.entries.count; i++)
        pids_assign(&playback->pids, &playback->window.entries.items[i].record->mark);
    playback->is_vendors |= is_vendors;
    if (is_vendors && !playback->started)
        log_clock_learn(&playback->clock, prefix, event_time(fields));
    if (is_vendors || (playback->window.entries.count > records && has_field(fields, FIELD_CATEGORY)))
        extend_seen(playback, fields);
}

bool playback_take(struct playback *playback, const struct fields *fields, struct token prefix)
{
    if (event_phase(fields) == 'M')
        name_read_event(&playback->window, fields);
    else if (has_field(fields, FIELD_TIME))
        take_timed_event(playback, fields, prefix);
    window_compact(&playback->window);
    if (!window_is_full(&playback->window))
        return playback->format <= TRACE_FORMAT;
    if (!is_readable(playback))
        return false;
    release(playback, window_count(&playback->window) / 2);
    return playback->late_marks <= TOLERATED_LATE_MARKS;
}

static void say_unreadable(const struct playback *playback)
{
    if (playback->format > TRACE_FORMAT)
        say("%s is in a newer trace format (%" PRId64 ") than this bputraced knows (%d).\n"
            "  Read it with the version that wrote it, or a later one.",
            PRINTABLE(playback->name), playback->format, TRACE_FORMAT);
    else
        say("%s is another tool's trace: it has Chrome trace events, but none from bputraced or the BPU "
            "runtime.\n  Open it at ui.perfetto.dev",
            PRINTABLE(playback->name));
}

/* Says why, if the tasks of joined logs could not be kept apart. */
static bool refuse_mixed_logs(const struct playback *playback)
{
    if (playback->late_marks > TOLERATED_LATE_MARKS)
        say("%s is too large to put in order: its time goes back after too many tasks.\n"
            "  Give each log as a file of its own, or sort the lines by `ts`.",
            PRINTABLE(playback->name));
    else if (!playback->is_ours && playback->logged.clashes > TOLERATED_CLASHES)
        say("%s mixes processes that have the same pid and task numbers.\n"
            "  Keep a log for each process, from its start, and join those with cat.",
            PRINTABLE(playback->name));
    else
        return false;
    return true;
}

bool playback_finish(struct playback *playback)
{
    if (!is_readable(playback)) {
        say_unreadable(playback);
        return false;
    }
    release(playback, window_count(&playback->window));
    if (refuse_mixed_logs(playback))
        return false;
    join_finish(&playback->join);
    logged_finish(&playback->logged);
    if (!playback->has_end)
        playback->end = (struct capture_end){.time = playback->seen.to,
                                             .lost_events = playback->lost_events,
                                             .reason = playback->is_ours ? "cut short" : "end of log"};
    playback->end.time = MAX(playback->end.time, playback->start.time);
    playback->end.tasks = playback->task_count + playback->logged.task_count;
    sink_send(playback->sink, ITEM_END, .end = &playback->end);
    if (playback->pids.shared_pid)
        say("%s has several processes with pid %u. The second is shown as %u.", PRINTABLE(playback->name),
            playback->pids.shared_pid, playback->pids.shared_pid + PID_ALIAS_STEP);
    if (playback->misplaced)
        say("warning: %s is too large to put in order, and %s events lie far from their place.\n"
            "  Steps and incidents may be wrong. Sort its lines by `ts`.",
            PRINTABLE(playback->name), format_count(playback->misplaced).text);
    return true;
}

bool playback_lacks_end(const struct playback *playback)
{
    return playback->has_start && !playback->has_end;
}

static void ignore(struct sink *sink, const struct item *item)
{
    (void)sink, (void)item;
}

void playback_free(struct playback *playback)
{
    struct sink nowhere = {ignore};

    playback->join.sink = playback->logged.sink = &nowhere;
    join_finish(&playback->join);
    logged_finish(&playback->logged);
    pids_free(&playback->pids);
    window_free(&playback->window);
    free(playback);
}
