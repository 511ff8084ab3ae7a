/* The sentence that describes an incident. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/incidents/allocations.h"
#include "lib/base/units.h"

static struct short_text core_text(int core)
{
    struct short_text name = {"the BPU"};

    if (core != NO_CORE)
        snprintf(name.text, sizeof(name.text), "core %d", core);
    return name;
}

static void add_time(char **text, const char *before, uint64_t ns, uint64_t usual_ns)
{
    text_append(text, "%s%s", before, format_time(ns).text);
    if (usual_ns)
        text_append(text, " (usual %s)", format_time(usual_ns).text);
}

static void describe_queue(char **text, const struct anomaly *anomaly)
{
    const struct past_run *run = &anomaly->core_user;

    add_time(text, " waited ", anomaly->part_ns, anomaly->usual_part_ns);
    text_append(text, " for %s", core_text(run->core_user ? run->core : anomaly->core).text);
    if (run->core_user)
        text_append(text, ", held by %s", run->core_user->name);
    if (run->core_user && run->pid)
        text_append(text, " (pid %u)", run->pid);
}

/* Whether a wait for a CPU makes up most of what went wrong. */
static bool was_kept_from_cpu(const struct anomaly *anomaly)
{
    return anomaly->cause < CAUSE_GAP && anomaly->task.states.waiter &&
           anomaly->task.states.wait_ns >= anomaly->excess_ns / 2;
}

static void add_cpu_wait(char **text, const char *before, const struct incident *incident)
{
    text_append(text, "%s thread %s waited %s for a CPU", before, incident->waiter_name,
                format_time(incident->culprit.task.states.wait_ns).text);
}

static void add_state_in_gap(char **text, const struct anomaly *anomaly)
{
    const struct past_task *task = &anomaly->task;
    double running_ns = task->states.between_running_ns, waiting_ns = task->states.between_waiting_ns;
    double asleep_ns = task->between_ns - running_ns - waiting_ns;
    double most_ns = MAX(asleep_ns, MAX(running_ns, waiting_ns));

    if (task->states.has_between && most_ns >= anomaly->excess_ns / 2.0 &&
        task->between_ns <= anomaly->value_ns)
        text_append(text, "; its thread spent %s %s", format_time(most_ns).text,
                    most_ns == asleep_ns    ? "asleep"
                    : most_ns == running_ns ? "running"
                                            : "waiting for a CPU");
}

static void describe_pickup(char **text, const struct incident *incident)
{
    const struct anomaly *anomaly = &incident->culprit;

    if (was_kept_from_cpu(anomaly)) {
        add_cpu_wait(text, anomaly->noticed_late ? " probably finished on time, but" : " finished, but",
                     incident);
        return;
    }
    if (incident->thread_name[0])
        text_append(text, " finished, but thread %s", incident->thread_name);
    else
        text_append(text, " finished, but its caller");
    if (anomaly->task.late_ns > anomaly->part_ns / 2.0) {
        add_time(text, " asked for the result only after ", anomaly->task.late_ns, 0);
    } else {
        add_time(text, " got the result only after ", anomaly->part_ns, anomaly->usual_part_ns);
        if (!anomaly->task.states.has_wait)
            text_append(text, ", probably kept from a CPU");
    }
}

static void describe_schedule(char **text, const struct anomaly *anomaly)
{
    bool was_seen = anomaly->task.has_parts || anomaly->task.outcome == OUTCOME_STUCK;

    add_time(text, was_seen ? " waited " : " took ", anomaly->part_ns, anomaly->usual_part_ns);
    text_append(text, was_seen ? " in the runtime, with none of its work running or queued"
                               : ", in work that was not seen");
}

static void describe_error(char **text, const struct anomaly *anomaly)
{
    if (anomaly->task.outcome == OUTCOME_TIMED_OUT)
        add_time(text, " timed out; it was in flight for ", anomaly->value_ns, anomaly->usual_ns);
    else
        text_append(text, " %s %s", anomaly->task.refused ? "was refused with" : "failed with",
                    anomaly->task.status);
    if (anomaly->task.outcome == OUTCOME_FAILED &&
        anomaly->excess_ns >= MAX(anomaly->usual_ns, LEAST_GAP_EXCESS_NS))
        add_time(text, " after ", anomaly->value_ns, anomaly->usual_ns);
    if (anomaly->part_ns)
        text_append(text, ", %s of that %s %s", format_time(anomaly->part_ns).text,
                    anomaly->operator_name ? "in" : "on",
                    anomaly->operator_name ? anomaly->operator_name : core_text(anomaly->core).text);
}

static void describe_drift(char **text, const struct anomaly *anomaly)
{
    static const char *const names[TREND_VALUE_COUNT] = {
        [PART_BPU] = "its BPU time",
        [PART_CPU] = "its time in CPU operators",
        [PART_QUEUE] = "its wait for a core",
        [PART_PICKUP] = "the time until its caller got the result",
        [PART_SCHEDULE] = "its wait in the runtime",
        [TREND_LATENCY] = "its latency",
        [TREND_OWN_CODE] = "its caller's CPU time between tasks",
    };

    text_append(text, " grew slower over the %s up to task #%" PRId64 ": %s grew",
                format_time(anomaly->drift_length_ns).text, anomaly->task.id, names[anomaly->drift_value]);
    /* A multiple of next to nothing would say nothing. */
    if (anomaly->usual_part_ns > anomaly->part_ns / 20)
        text_append(text, " %.1f times,", (double)anomaly->part_ns / anomaly->usual_part_ns);
    text_append(text, " from %s to %s", format_time(anomaly->usual_part_ns).text,
                format_time(anomaly->part_ns).text);
}

static void add_grown_stage(char **text, const struct incident *incident)
{
    const struct frame_check *check = &incident->frame.check;

    if (!check->grown)
        return;
    if (check->is_late)
        text_append(text, ": \"%s\" grew by %s", check->grown->name,
                    format_time(elapsed(check->grown_usual_ns, check->grown_ns)).text);
    else
        text_append(text, ", %s of that in \"%s\"", format_time(check->grown_ns).text, check->grown->name);
    if (incident->frame_thread_name[0] && check->grown->kind != KIND_CAMERA &&
        check->grown->kind != KIND_TASK)
        text_append(text, " (thread %s)", incident->frame_thread_name);
}

static void describe_frame(char **text, const struct incident *incident)
{
    const struct late_frame *late = &incident->frame;
    bool stands_alone = incident->culprit.cause == CAUSE_FRAME;

    text_append(text, "frame %" PRIu64, late->id);
    if (stands_alone)
        text_append(text, " of %s", late->check.pipeline->name);
    add_time(text, " took ", span_length(late->span), stands_alone ? late->check.usual_ns : 0);
    add_grown_stage(text, incident);
    if (incident->gap.value_ns) {
        text_append(text, "; %s had no task for %s", incident->gap.task.model->name,
                    format_time(span_length(incident->gap.window)).text);
        add_state_in_gap(text, &incident->gap);
    }
    if (incident->frame_count > 1)
        text_append(text, "; %s %s",
                    format_counted(incident->frame_count - 1, "more frame was", "more frames were").text,
                    late->check.is_late ? "late" : "too slow");
}

/* The frame is described only if its delay is not that of the task, or a wait behind that. */
static void add_late_frames(char **text, const struct incident *incident)
{
    const struct late_frame *late = &incident->frame;
    enum stage_kind grown = late->check.grown ? late->check.grown->kind : KIND_TASK;

    if (incident->culprit.cause == CAUSE_GAP ||
        (late->check.is_late && grown != KIND_TASK && grown != KIND_WAIT && grown != KIND_CAMERA)) {
        text_append(text, "; ");
        describe_frame(text, incident);
    } else if (late->check.pipeline->source != FRAME_FROM_LOOP) {
        text_append(text, "; %s late, taking %s%s",
                    format_counted(incident->frame_count, "frame was", "frames were").text,
                    incident->frame_count > 1 ? "up to " : "", format_time(span_length(late->span)).text);
    }
}

static void describe(char **text, const struct incident *incident)
{
    const struct anomaly *anomaly = &incident->culprit;

    switch (anomaly->cause) {
    case CAUSE_BPU:
        text_append(text, " held %s", core_text(anomaly->core).text);
        add_time(text, " for ", anomaly->part_ns, anomaly->usual_part_ns);
        if (anomaly->segment)
            text_append(text, ", longest in segment %u", anomaly->segment);
        break;
    case CAUSE_CPU:
        add_time(text, " spent ", anomaly->part_ns, anomaly->usual_part_ns);
        text_append(text, " in CPU operators");
        if (anomaly->operator_name)
            text_append(text, ", longest in %s", anomaly->operator_name);
        break;
    case CAUSE_QUEUE:
        describe_queue(text, anomaly);
        break;
    case CAUSE_PICKUP:
        describe_pickup(text, incident);
        break;
    case CAUSE_SCHEDULE:
        describe_schedule(text, anomaly);
        break;
    case CAUSE_GAP:
        add_time(text, " came after a gap: no task for ", anomaly->value_ns, anomaly->usual_ns);
        add_state_in_gap(text, anomaly);
        break;
    case CAUSE_ERROR:
        describe_error(text, anomaly);
        break;
    case CAUSE_DRIFT:
        describe_drift(text, anomaly);
        break;
    case CAUSE_FRAME:
        describe_frame(text, incident);
        break;
    }
}

char *incident_text(const struct incident *incident)
{
    if (is_failed_allocation(&incident->culprit))
        return failed_allocation_text(incident);

    const struct anomaly *anomaly = &incident->culprit;
    uint64_t only_delayed = elapsed(incident->repeats, incident->delayed_count);
    char *text = copy_text(anomaly->cause == CAUSE_FRAME ? "" : anomaly->task.model->name);

    if (anomaly->cause != CAUSE_DRIFT && anomaly->cause != CAUSE_FRAME)
        text_append(&text, " #%" PRId64, anomaly->task.id);
    describe(&text, incident);
    if (anomaly->cause != CAUSE_PICKUP && was_kept_from_cpu(anomaly))
        add_cpu_wait(&text, ";", incident);
    if (anomaly->task.outcome == OUTCOME_STUCK && anomaly->cause != CAUSE_FRAME)
        text_append(&text, ", and had not finished");
    if (incident->where)
        text_append(&text, "; %s", incident->where);
    if (incident->repeats)
        text_append(&text, "; %s likewise",
                    format_counted(incident->repeats, "more task", "more tasks").text);
    if (only_delayed)
        text_append(&text, "; delayed %s", format_count(only_delayed).text);
    if (anomaly->over_deadline)
        text_append(&text, "; over the deadline");
    if (incident->frame_count && anomaly->cause != CAUSE_FRAME)
        add_late_frames(&text, incident);
    if (incident->clock_fall.sensor) {
        char *fall = clock_fall_text(&incident->clock_fall);

        text_append(&text, "; %s", fall);
        free(fall);
    }
    return text;
}
