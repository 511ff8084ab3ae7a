#include <inttypes.h>
#include <stdlib.h>

#include "analysis/report/incidents.h"
#include "analysis/report/words.h"

static void add_core(char **text, int core)
{
    if (core == NO_CORE)
        text_append(text, "the BPU");
    else
        text_append(text, "core %d", core);
}

static void add_time(char **text, const char *before, uint64_t ns, uint64_t usual_ns)
{
    text_append(text, "%s%s", before, format_time(ns).text);
    if (usual_ns)
        text_append(text, " (usual %s)", format_time(usual_ns).text);
}

static void describe_queue(char **text, const struct symptom *symptom)
{
    const struct past_run *run = &symptom->holder;

    add_time(text, " waited ", symptom->part_ns, symptom->usual_part_ns);
    text_append(text, " for ");
    add_core(text, run->holder ? run->core : symptom->core);
    if (run->holder)
        text_append(text, ", held by %s", run->holder->name);
    if (run->holder && run->pid)
        text_append(text, " (pid %u)", run->pid);
}

/* Whether a wait for a CPU makes up most of what went wrong. */
static bool was_kept_from_cpu(const struct symptom *symptom)
{
    return symptom->cause != CAUSE_GAP && symptom->cause != CAUSE_ERROR && symptom->task.states.waiter &&
           symptom->task.states.wait_ns >= symptom->excess_ns / 2;
}

static void add_cpu_wait(char **text, const char *before, const struct incident *incident)
{
    text_append(text, "%s thread %s waited %s for a CPU", before, incident->waiter_name,
                format_time(incident->culprit.task.states.wait_ns).text);
}

static void describe_gap(char **text, const struct symptom *symptom)
{
    const struct past_task *task = &symptom->task;
    double running_ns = task->states.between_running_ns, waiting_ns = task->states.between_waiting_ns;
    double asleep_ns = task->between_ns - running_ns - waiting_ns;
    double most_ns = MAX(asleep_ns, MAX(running_ns, waiting_ns));

    add_time(text, " came after a gap: no task for ", symptom->value_ns, symptom->usual_ns);
    if (task->states.has_between && most_ns >= symptom->excess_ns / 2.0 &&
        task->between_ns <= symptom->value_ns)
        text_append(text, "; its thread spent %s %s", format_time(most_ns).text,
                    most_ns == asleep_ns    ? "asleep"
                    : most_ns == running_ns ? "running"
                                            : "waiting for a CPU");
}

static void describe_pickup(char **text, const struct incident *incident)
{
    const struct symptom *symptom = &incident->culprit;

    if (was_kept_from_cpu(symptom)) {
        add_cpu_wait(text, " finished, but", incident);
        return;
    }
    if (incident->thread_name[0])
        text_append(text, " finished, but thread %s", incident->thread_name);
    else
        text_append(text, " finished, but its caller");
    if (symptom->task.late_ns > symptom->part_ns / 2.0) {
        add_time(text, " asked for the result only after ", symptom->task.late_ns, 0);
    } else {
        add_time(text, " got the result only after ", symptom->part_ns, symptom->usual_part_ns);
        if (!symptom->task.states.has_wait)
            text_append(text, ", probably kept from a CPU");
    }
}

static void describe_schedule(char **text, const struct symptom *symptom)
{
    bool was_seen = symptom->task.has_parts || symptom->task.outcome == OUTCOME_STUCK;

    add_time(text, was_seen ? " waited " : " took ", symptom->part_ns, symptom->usual_part_ns);
    text_append(text, was_seen ? " in the runtime, with none of its work running or queued"
                               : ", in work that was not seen");
}

static void describe_error(char **text, const struct symptom *symptom)
{
    if (symptom->task.outcome == OUTCOME_TIMED_OUT)
        add_time(text, " timed out; it was in flight for ", symptom->value_ns, symptom->usual_ns);
    else
        text_append(text, " %s %s", symptom->task.refused ? "was refused with" : "failed with",
                    symptom->task.status);
    if (!symptom->part_ns)
        return;
    text_append(text, ", %s of that %s ", format_time(symptom->part_ns).text,
                symptom->operator_name ? "in" : "on");
    if (symptom->operator_name)
        text_append(text, "%s", symptom->operator_name);
    else
        add_core(text, symptom->core);
}

static void describe(char **text, const struct incident *incident)
{
    const struct symptom *symptom = &incident->culprit;

    switch (symptom->cause) {
    case CAUSE_BPU:
        text_append(text, " held ");
        add_core(text, symptom->core);
        add_time(text, " for ", symptom->part_ns, symptom->usual_part_ns);
        if (symptom->segment)
            text_append(text, ", longest in segment %u", symptom->segment);
        break;
    case CAUSE_CPU:
        add_time(text, " spent ", symptom->part_ns, symptom->usual_part_ns);
        text_append(text, " in CPU operators");
        if (symptom->operator_name)
            text_append(text, ", longest in %s", symptom->operator_name);
        break;
    case CAUSE_QUEUE:
        describe_queue(text, symptom);
        break;
    case CAUSE_PICKUP:
        describe_pickup(text, incident);
        break;
    case CAUSE_SCHEDULE:
        describe_schedule(text, symptom);
        break;
    case CAUSE_GAP:
        describe_gap(text, symptom);
        break;
    case CAUSE_ERROR:
        describe_error(text, symptom);
        break;
    }
}

char *incident_text(const struct incident *incident)
{
    const struct symptom *symptom = &incident->culprit;
    uint64_t only_delayed = elapsed(incident->repeats, incident->delayed_count);
    char *text = format_text("%s #%" PRId64, symptom->task.model->name, symptom->task.id);

    describe(&text, incident);
    if (symptom->cause != CAUSE_PICKUP && was_kept_from_cpu(symptom))
        add_cpu_wait(&text, ";", incident);
    if (symptom->task.outcome == OUTCOME_STUCK)
        text_append(&text, ", and had not finished");
    if (incident->repeats)
        text_append(&text, "; %s likewise",
                    format_counted(incident->repeats, "more task", "more tasks").text);
    if (only_delayed)
        text_append(&text, "; delayed %s", format_count(only_delayed).text);
    if (symptom->over_deadline)
        text_append(&text, "; over the deadline");
    if (incident->clock_fall.sensor) {
        char *fall = clock_fall_text(&incident->clock_fall);

        text_append(&text, "; %s", fall);
        free(fall);
    }
    return text;
}
