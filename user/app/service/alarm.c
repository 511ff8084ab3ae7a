#include "app/service/alarm.h"

#include <inttypes.h>

#include "app/service/rhythm.h"
#include "lib/base/memory.h"
#include "lib/base/units.h"

const char *const trigger_names[TRIGGER_COUNT] = {
    [TRIGGER_SLOW] = "slow",       [TRIGGER_STUCK] = "stuck",   [TRIGGER_ERROR] = "error",
    [TRIGGER_TIMEOUT] = "timeout", [TRIGGER_SILENT] = "silent", [TRIGGER_DEATH] = "death",
    [TRIGGER_GAP] = "gap",         [TRIGGER_FRAME] = "frame",   [TRIGGER_MEMORY] = "memory",
    [TRIGGER_DUMP] = "dump",
};

bool alarm_is_long_stall(const struct alarm *alarm)
{
    if (alarm->is_large)
        return true;
    return alarm->stalled.pid && span_length(alarm->stall) >= LONG_STALL_NS &&
           elapsed(alarm->usual_ns, MAX(alarm->value_ns, alarm->interval_ns)) >= LEAST_STALL_NS;
}

static void describe_gap(char **text, const struct alarm *alarm)
{
    text_append(text, " %s: no task for %s", alarm->trigger == TRIGGER_GAP ? "had a gap" : "fell silent",
                format_time(alarm->value_ns).text);
    if (alarm->interval_ns)
        text_append(text, ", and %s from one start to the next", format_time(alarm->interval_ns).text);
    else
        text_append(text, " so far");
}

static void describe_allocation(char **text, const struct alarm *alarm)
{
    text_append(text, " could not allocate %s%sshared memory",
                alarm->bytes ? format_size(alarm->bytes).text : "", alarm->bytes ? " of " : "");
    if (alarm->caller)
        text_append(text, " for %s", alarm->caller);
    text_append(text, ": %s", alarm->status);
}

static void describe(char **text, const struct alarm *alarm)
{
    struct short_text value = format_time(alarm->value_ns), limit = format_time(alarm->limit_ns);

    if (alarm->trigger == TRIGGER_SLOW)
        text_append(text, " was slow: %s, over %s", value.text, limit.text);
    else if (alarm->trigger == TRIGGER_STUCK)
        text_append(text, " is stuck: in flight for %s, over %s", value.text, limit.text);
    else if (alarm->trigger == TRIGGER_ERROR)
        text_append(text, " failed with %s", alarm->status);
    else if (alarm->trigger == TRIGGER_TIMEOUT)
        text_append(text, " ended in a timeout after %s", value.text);
    else if (alarm->trigger == TRIGGER_SILENT || alarm->trigger == TRIGGER_GAP)
        describe_gap(text, alarm);
    else if (alarm->trigger == TRIGGER_FRAME)
        text_append(text, " was late: %s, over %s", value.text, limit.text);
    else if (alarm->trigger == TRIGGER_MEMORY)
        describe_allocation(text, alarm);
    else
        text_append(text, " lost its process, which died with %s in flight",
                    format_counted(alarm->tasks_in_flight, "task", "tasks").text);
}

static void add_usual(char **text, uint64_t ns)
{
    if (ns)
        text_append(text, " (usual %s)", format_time(ns).text);
}

static void describe_stage(char **text, const char *before, const struct alarm_frame *frame)
{
    if (frame->stage)
        text_append(text, "%s %s took %s", before, frame->stage, format_time(frame->stage_ns).text);
}

/* The late frame says more than the gap that it made, so the gap gets only its length. */
static void describe_gap_in_frame(char **text, const struct alarm *alarm)
{
    const struct alarm_frame *frame = &alarm->frame;

    text_append(text, " had a gap: no task for %s; cause: frame: %s frame %" PRIu64 " was late: %s",
                format_time(alarm->value_ns).text, frame->pipeline, frame->id, format_time(frame->ns).text);
    add_usual(text, frame->usual_ns);
    describe_stage(text, ", and", frame);
}

static void describe_with_cause(char **text, const struct alarm *alarm, bool has_frame)
{
    describe(text, alarm);
    add_usual(text, alarm->usual_ns);
    if (alarm->cause)
        text_append(text, "; cause: %s", alarm->cause);
    if (alarm->trigger == TRIGGER_FRAME)
        describe_stage(text, ":", &alarm->frame);
    else if (has_frame)
        text_append(text, "; %s frame %" PRIu64 " was late: %s", alarm->frame.pipeline, alarm->frame.id,
                    format_time(alarm->frame.ns).text);
}

char *alarm_text(const struct alarm *alarm)
{
    if (alarm->trigger == TRIGGER_DUMP)
        return copy_text("a dump was asked for");

    /* A loop's frame would only repeat what its task or its gap says. */
    bool has_frame = alarm->frame.pipeline && !alarm->frame.is_guessed;
    char *text = copy_text(alarm->model);
    if (alarm->task_id != NO_TASK)
        text_append(&text, " #%" PRId64, alarm->task_id);
    if (alarm->trigger == TRIGGER_FRAME)
        text_append(&text, " frame %" PRIu64, alarm->frame.id);
    text_append(&text, " (pid %u)", alarm->pid);
    if (alarm->trigger == TRIGGER_GAP && has_frame)
        describe_gap_in_frame(&text, alarm);
    else
        describe_with_cause(&text, alarm, has_frame);
    if (*alarm->where)
        text_append(&text, "; %s", alarm->where);
    return text;
}
