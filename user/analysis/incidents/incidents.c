#include "analysis/incidents/incidents.h"

#include <stdlib.h>
#include <string.h>

#define OPEN_FOR_NS NS_PER_S
#define ERROR_STORM_NS (20 * NS_PER_MS)
#define LEAST_DELAY_NS NS_PER_MS

static bool is_work(enum cause cause)
{
    return cause == CAUSE_BPU || cause == CAUSE_CPU;
}

static bool is_timeout(const struct anomaly *anomaly)
{
    return anomaly->cause == CAUSE_ERROR && anomaly->task.outcome == OUTCOME_TIMED_OUT;
}

static bool is_failure(const struct anomaly *anomaly)
{
    return anomaly->cause == CAUSE_ERROR && !is_timeout(anomaly);
}

/* Higher is more likely the cause of an incident. Long work is often a cause, and a wait an effect. */
static int cause_rank(const struct anomaly *anomaly)
{
    if (anomaly->cause == CAUSE_GAP)
        return 0;
    if (anomaly->cause == CAUSE_QUEUE)
        return 1;
    if (is_timeout(anomaly))
        return 2;
    /* A stalled scheduler also holds back results, but a late caller holds up no other task. */
    if (anomaly->cause == CAUSE_PICKUP)
        return 3;
    return is_work(anomaly->cause) ? 5 : 4;
}

static bool same_task(const struct past_task *task, const struct past_task *other)
{
    return task->id == other->id && task->pid == other->pid && task->span.from == other->span.from;
}

static bool same_cause(const struct anomaly *anomaly, const struct anomaly *other)
{
    return anomaly->cause == other->cause && anomaly->cause != CAUSE_GAP &&
           (anomaly->cause != CAUSE_ERROR || strcmp(anomaly->task.status, other->task.status) == 0);
}

static bool is_about_a_core(const struct anomaly *anomaly)
{
    return anomaly->cause == CAUSE_BPU || anomaly->cause == CAUSE_QUEUE || is_timeout(anomaly);
}

/* A task that the runtime never gets to holds nothing that others need, however long it lasts. */
static bool was_never_scheduled(const struct anomaly *anomaly)
{
    return anomaly->task.outcome == OUTCOME_STUCK && anomaly->cause == CAUSE_SCHEDULE;
}

static bool could_share_a_cause(const struct anomaly *anomaly, const struct anomaly *other)
{
    if (is_about_a_core(anomaly) && is_about_a_core(other))
        return anomaly->core == other->core || anomaly->core == NO_CORE || other->core == NO_CORE;
    return anomaly->task.pid == other->task.pid || anomaly->cause == CAUSE_QUEUE;
}

static bool explains(const struct incident *incident, const struct anomaly *anomaly)
{
    const struct anomaly *culprit = &incident->culprit;
    uint64_t shared = span_overlap(anomaly->window, culprit->window);
    uint64_t larger = MAX(anomaly->excess_ns, culprit->excess_ns);

    if (culprit->cause == CAUSE_FRAME)
        return false;
    if (anomaly->cause == CAUSE_GAP || culprit->cause == CAUSE_GAP)
        return anomaly->cause == CAUSE_GAP &&
               span_overlap(anomaly->window, incident->extent) >=
                   (culprit->cause == CAUSE_GAP ? larger : anomaly->excess_ns) / 2;
    if (same_task(&anomaly->task, &culprit->task))
        return true;
    if (is_failure(anomaly) || is_failure(culprit))
        return same_cause(anomaly, culprit) && anomaly->task.pid == culprit->task.pid &&
               anomaly->time <= incident->extent.to + ERROR_STORM_NS;
    /* Stalls that begin and end together are one, as when a process or the whole board stands still. */
    if (shared > 0 && shared >= larger * 9 / 10)
        return true;
    if (!could_share_a_cause(anomaly, culprit) || was_never_scheduled(anomaly) ||
        was_never_scheduled(culprit))
        return false;
    if (is_work(anomaly->cause))
        return !is_work(culprit->cause) && culprit->cause != CAUSE_PICKUP && shared > culprit->excess_ns / 2;
    if (anomaly->cause == CAUSE_QUEUE)
        return span_overlap(anomaly->task.span, incident->extent) > anomaly->excess_ns / 4;
    return shared > MIN(anomaly->excess_ns, culprit->excess_ns) / 2;
}

struct incident *incidents_match(struct incidents *incidents, const struct anomaly *anomaly,
                                 uint64_t previous)
{
    struct incident *best = NULL;

    for (size_t i = 0; i < incidents->open_count; i++) {
        struct incident *incident = incidents->open[i];
        bool goes_on = incident->number == previous && same_cause(anomaly, &incident->culprit) &&
                       (!incident->culprit.warm_up || anomaly->warm_up);

        if ((goes_on || explains(incident, anomaly)) &&
            (!best || incident->culprit.excess_ns > best->culprit.excess_ns))
            best = incident;
    }
    return best;
}

static void touch(const struct incidents *incidents, struct incident *incident, const struct past_task *task)
{
    incident->selected |=
        !incidents->selected_model || (task->model && incidents->selected_model == task->model->name);
}

static struct delayed_task *find_delayed(const struct incident *incident, const struct past_task *task)
{
    array_for_each(delayed, &incident->delayed) {
        if (delayed->id == task->id && delayed->pid == task->pid)
            return delayed;
    }
    return NULL;
}

static void add_delayed(struct incidents *incidents, struct incident *incident, const struct past_task *task,
                        uint64_t delay_ns, bool is_repeat)
{
    if (same_task(task, &incident->culprit.task) || find_delayed(incident, task))
        return;
    touch(incidents, incident, task);
    if (incident->delayed_count++ < DELAYED_LIMIT)
        *array_append(&incident->delayed) =
            (struct delayed_task){task->model, task->id, task->pid, task->span, delay_ns, is_repeat};
}

static void blame(struct incidents *incidents, struct incident *incident, const struct anomaly *anomaly)
{
    struct delayed_task *listed = find_delayed(incident, &anomaly->task);

    if (listed) {
        struct delayed_task *end = incident->delayed.items + --incident->delayed.count;

        memmove(listed, listed + 1, (end - listed) * sizeof(*listed));
        incident->delayed_count--;
    }
    incident->culprit = *anomaly;
    touch(incidents, incident, &anomaly->task);
    incidents->blamed(incidents, incident);
}

static bool is_likelier_cause(const struct anomaly *anomaly, const struct anomaly *culprit)
{
    int lead = cause_rank(anomaly) - cause_rank(culprit);

    if (anomaly->routine)
        return false;
    /* A task's own anomaly says more than what was inferred from those that waited for it. */
    if (same_task(&anomaly->task, &culprit->task))
        return !anomaly->core_user.core_user && anomaly->cause != CAUSE_GAP;
    if (lead != 0)
        return lead > 0 ? anomaly->excess_ns >= culprit->excess_ns / 2
                        : anomaly->cause != CAUSE_QUEUE && anomaly->excess_ns > 4 * culprit->excess_ns;
    if (anomaly->cause == CAUSE_ERROR)
        return anomaly->part_ns > 2 * culprit->part_ns;
    return anomaly->excess_ns > 2 * culprit->excess_ns ||
           (anomaly->window.from < culprit->window.from && anomaly->excess_ns >= culprit->excess_ns / 2);
}

static struct span extent_of(const struct anomaly *anomaly)
{
    return anomaly->cause == CAUSE_GAP ? anomaly->window
                                       : (struct span){anomaly->window.from, anomaly->task.span.to};
}

void incidents_join(struct incidents *incidents, struct incident *incident, const struct anomaly *anomaly)
{
    struct anomaly delayed = *anomaly;
    bool is_repeat = same_cause(anomaly, &incident->culprit) &&
                     !same_task(&anomaly->task, &incident->culprit.task) &&
                     (anomaly->cause == CAUSE_ERROR || is_work(anomaly->cause));

    incident->repeats += is_repeat;
    span_extend(&incident->extent, extent_of(anomaly));
    if (is_likelier_cause(anomaly, &incident->culprit)) {
        delayed = incident->culprit;
        blame(incidents, incident, anomaly);
    }
    add_delayed(incidents, incident, &delayed.task, elapsed(delayed.usual_ns, delayed.value_ns), is_repeat);
}

bool incidents_offer(struct incidents *incidents, struct incident *incident, const struct past_task *task)
{
    const struct anomaly *culprit = &incident->culprit;

    if (task->outcome != OUTCOME_RESULT || culprit->cause == CAUSE_GAP || culprit->cause == CAUSE_FRAME ||
        is_failure(culprit) || was_never_scheduled(culprit))
        return false;

    bool queued = task->has_parts && (is_about_a_core(culprit) || task->span.from >= culprit->window.to);
    uint64_t delay = task_excess(task, queued ? PART_QUEUE : MEASURE_LATENCY);
    /* Away from the core, only a delay of a like size shows a common cause. */
    if (delay < LEAST_DELAY_NS ||
        (!queued && (task->pid != culprit->task.pid || delay < culprit->excess_ns / 4)) ||
        span_overlap(task->span, incident->extent) < delay / 2)
        return false;
    incident->extent.to = MAX(incident->extent.to, task->span.to);
    add_delayed(incidents, incident, task, delay, false);
    return true;
}

static void free_incident(struct incident *incident)
{
    free(incident->delayed.items);
    free(incident->timeline);
    free(incident->frame.copy);
    free(incident);
}

/* A lost result is worse than a late one. */
static bool is_worse(const struct incident *incident, const struct incident *other)
{
    bool failed = incident->culprit.cause == CAUSE_ERROR;

    if (failed != (other->culprit.cause == CAUSE_ERROR))
        return failed;
    return incident->culprit.excess_ns > other->culprit.excess_ns;
}

/* Returns the incident that no longer fits, or NULL. */
static struct incident *insert_by_rank(incident_list *list, size_t limit, struct incident *incident)
{
    struct incident **place = array_append(list);

    for (; place > list->items && is_worse(incident, place[-1]); place--)
        *place = place[-1];
    *place = incident;
    return list->count > limit ? list->items[--list->count] : NULL;
}

static void keep(struct incidents *incidents, struct incident *incident)
{
    struct incident *extra = insert_by_rank(&incidents->kept, INCIDENT_LIMIT, incident);

    if (!extra)
        return;
    incidents->left_out++;
    if (extra->culprit.cause != CAUSE_ERROR)
        extra = insert_by_rank(&incidents->reserve, RESERVE_LIMIT, extra);
    if (extra)
        free_incident(extra);
}

static void close_incident(struct incidents *incidents, size_t index)
{
    struct incident *incident = incidents->open[index];

    for (incidents->open_count--; index < incidents->open_count; index++)
        incidents->open[index] = incidents->open[index + 1];
    if (incident->selected && !incident->culprit.warm_up && incidents->closing(incidents, incident))
        keep(incidents, incident);
    else
        free_incident(incident);
}

struct incident *incidents_open(struct incidents *incidents, const struct anomaly *anomaly)
{
    struct incident *incident = allocate(sizeof(*incident));

    if (incidents->open_count == OPEN_INCIDENT_LIMIT) {
        size_t stalest = 0;

        for (size_t i = 1; i < OPEN_INCIDENT_LIMIT; i++)
            stalest = incidents->open[i]->extent.to < incidents->open[stalest]->extent.to ? i : stalest;
        close_incident(incidents, stalest);
    }
    incident->number = ++incidents->opened;
    incident->extent = extent_of(anomaly);
    blame(incidents, incident, anomaly);
    return incidents->open[incidents->open_count++] = incident;
}

void incidents_add_alone(struct incidents *incidents, const struct anomaly *anomaly, uint64_t repeats,
                         uint64_t end)
{
    struct incident *incident = incidents_open(incidents, anomaly);

    incident->repeats = repeats;
    incident->extent.to = end;
    close_incident(incidents, incidents->open_count - 1);
}

void incidents_close_before(struct incidents *incidents, uint64_t time)
{
    for (size_t i = 0; i < incidents->open_count;) {
        if (elapsed(incidents->open[i]->extent.to, time) > OPEN_FOR_NS)
            close_incident(incidents, i);
        else
            i++;
    }
}

static size_t retract_from(struct incident **list, size_t count, incident_test *is_none, const void *context)
{
    size_t left = 0;

    for (size_t i = 0; i < count; i++) {
        if (!is_none || is_none(list[i], context))
            free_incident(list[i]);
        else
            list[left++] = list[i];
    }
    return left;
}

void incidents_retract(struct incidents *incidents, incident_test *is_none, const void *context)
{
    incidents->open_count = retract_from(incidents->open, incidents->open_count, is_none, context);
    incidents->kept.count = retract_from(incidents->kept.items, incidents->kept.count, is_none, context);
    incidents->reserve.count =
        retract_from(incidents->reserve.items, incidents->reserve.count, is_none, context);
}

void incidents_free(struct incidents *incidents)
{
    incidents_retract(incidents, NULL, NULL);
    free(incidents->kept.items);
    free(incidents->reserve.items);
}
