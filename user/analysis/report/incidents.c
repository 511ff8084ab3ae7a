#include "analysis/report/incidents.h"

#include <stdlib.h>
#include <string.h>

#define OPEN_FOR_NS NS_PER_S
#define ERROR_STORM_NS (20 * NS_PER_MS)
#define LEAST_DELAY_NS NS_PER_MS

static bool is_work(enum cause cause)
{
    return cause == CAUSE_BPU || cause == CAUSE_CPU;
}

static bool is_timeout(const struct symptom *symptom)
{
    return symptom->cause == CAUSE_ERROR && symptom->task.outcome == OUTCOME_TIMED_OUT;
}

static bool is_failure(const struct symptom *symptom)
{
    return symptom->cause == CAUSE_ERROR && !is_timeout(symptom);
}

/* Waiting is more often the effect of something else than work is. */
static int guilt_of(const struct symptom *symptom)
{
    if (symptom->cause == CAUSE_GAP)
        return 0;
    if (symptom->cause == CAUSE_QUEUE)
        return 1;
    if (is_timeout(symptom))
        return 2;
    /* A stalled scheduler also holds back results, but a late caller holds up no other task. */
    if (symptom->cause == CAUSE_PICKUP)
        return 3;
    return is_work(symptom->cause) ? 5 : 4;
}

static bool same_task(const struct past_task *task, const struct past_task *other)
{
    return task->id == other->id && task->pid == other->pid && task->span.from == other->span.from;
}

static bool same_trouble(const struct symptom *symptom, const struct symptom *other)
{
    return symptom->cause == other->cause && symptom->cause != CAUSE_GAP &&
           (symptom->cause != CAUSE_ERROR || strcmp(symptom->task.status, other->task.status) == 0);
}

static bool is_about_a_core(const struct symptom *symptom)
{
    return symptom->cause == CAUSE_BPU || symptom->cause == CAUSE_QUEUE || is_timeout(symptom);
}

/* A task that the runtime never gets to holds nothing that others need, however long it lasts. */
static bool is_forgotten(const struct symptom *symptom)
{
    return symptom->task.outcome == OUTCOME_STUCK && symptom->cause == CAUSE_SCHEDULE;
}

static bool could_share_a_cause(const struct symptom *symptom, const struct symptom *other)
{
    if (is_about_a_core(symptom) && is_about_a_core(other))
        return symptom->core == other->core || symptom->core == NO_CORE || other->core == NO_CORE;
    return symptom->task.pid == other->task.pid || symptom->cause == CAUSE_QUEUE;
}

static bool explains(const struct incident *incident, const struct symptom *symptom)
{
    const struct symptom *culprit = &incident->culprit;
    uint64_t shared = span_overlap(symptom->window, culprit->window);
    uint64_t larger = MAX(symptom->excess_ns, culprit->excess_ns);

    if (symptom->cause == CAUSE_GAP || culprit->cause == CAUSE_GAP)
        return symptom->cause == CAUSE_GAP &&
               span_overlap(symptom->window, incident->extent) >=
                   (culprit->cause == CAUSE_GAP ? larger : symptom->excess_ns) / 2;
    if (same_task(&symptom->task, &culprit->task))
        return true;
    if (is_failure(symptom) || is_failure(culprit))
        return same_trouble(symptom, culprit) && symptom->task.pid == culprit->task.pid &&
               symptom->time <= incident->extent.to + ERROR_STORM_NS;
    /* Stalls that begin and end together are one, as when a process or the whole board stands still. */
    if (shared > 0 && shared >= larger * 9 / 10)
        return true;
    if (!could_share_a_cause(symptom, culprit) || is_forgotten(symptom) || is_forgotten(culprit))
        return false;
    if (is_work(symptom->cause))
        return !is_work(culprit->cause) && culprit->cause != CAUSE_PICKUP && shared > culprit->excess_ns / 2;
    if (symptom->cause == CAUSE_QUEUE)
        return span_overlap(symptom->task.span, incident->extent) > symptom->excess_ns / 4;
    return shared > MIN(symptom->excess_ns, culprit->excess_ns) / 2;
}

struct incident *incidents_match(struct incidents *incidents, const struct symptom *symptom,
                                 uint64_t previous)
{
    struct incident *best = NULL;

    for (size_t i = 0; i < incidents->open_count; i++) {
        struct incident *incident = incidents->open[i];
        bool goes_on = incident->number == previous && same_trouble(symptom, &incident->culprit) &&
                       (!incident->culprit.warm_up || symptom->warm_up);

        if ((goes_on || explains(incident, symptom)) &&
            (!best || incident->culprit.excess_ns > best->culprit.excess_ns))
            best = incident;
    }
    return best;
}

static void touch(const struct incidents *incidents, struct incident *incident, const struct past_task *task)
{
    incident->selected |= !incidents->selected_model || incidents->selected_model == task->model->name;
}

static struct delayed_task *find_delayed(const struct incident *incident, const struct past_task *task)
{
    array_for_each(delayed, &incident->delayed) {
        if (delayed->id == task->id && delayed->pid == task->pid)
            return delayed;
    }
    return NULL;
}

static void add_delayed(struct incidents *incidents, struct incident *incident, const struct past_task *task)
{
    if (same_task(task, &incident->culprit.task) || find_delayed(incident, task))
        return;
    touch(incidents, incident, task);
    if (incident->delayed_count++ < DELAYED_LIMIT)
        *array_append(&incident->delayed) = (struct delayed_task){task->model, task->id, task->pid};
}

static void blame(struct incidents *incidents, struct incident *incident, const struct symptom *symptom)
{
    struct delayed_task *listed = find_delayed(incident, &symptom->task);

    if (listed) {
        struct delayed_task *end = incident->delayed.items + --incident->delayed.count;

        memmove(listed, listed + 1, (end - listed) * sizeof(*listed));
        incident->delayed_count--;
    }
    incident->culprit = *symptom;
    touch(incidents, incident, &symptom->task);
    incidents->blamed(incidents, incident);
}

static bool is_guiltier(const struct symptom *symptom, const struct symptom *culprit)
{
    int lead = guilt_of(symptom) - guilt_of(culprit);

    if (symptom->routine)
        return false;
    /* A task's own symptom says more than what was inferred from those that waited for it. */
    if (same_task(&symptom->task, &culprit->task))
        return !symptom->holder.holder && symptom->cause != CAUSE_GAP;
    if (lead != 0)
        return lead > 0 ? symptom->excess_ns >= culprit->excess_ns / 2
                        : symptom->cause != CAUSE_QUEUE && symptom->excess_ns > 4 * culprit->excess_ns;
    if (symptom->cause == CAUSE_ERROR)
        return symptom->part_ns > 2 * culprit->part_ns;
    return symptom->excess_ns > 2 * culprit->excess_ns ||
           (symptom->window.from < culprit->window.from && symptom->excess_ns >= culprit->excess_ns / 2);
}

static struct span extent_of(const struct symptom *symptom)
{
    return symptom->cause == CAUSE_GAP ? symptom->window
                                       : (struct span){symptom->window.from, symptom->task.span.to};
}

void incidents_join(struct incidents *incidents, struct incident *incident, const struct symptom *symptom)
{
    struct past_task sufferer = symptom->task;

    if (same_trouble(symptom, &incident->culprit) && !same_task(&sufferer, &incident->culprit.task) &&
        (symptom->cause == CAUSE_ERROR || is_work(symptom->cause)))
        incident->repeats++;
    span_extend(&incident->extent, extent_of(symptom));
    if (is_guiltier(symptom, &incident->culprit)) {
        sufferer = incident->culprit.task;
        blame(incidents, incident, symptom);
    }
    add_delayed(incidents, incident, &sufferer);
}

bool incidents_offer(struct incidents *incidents, struct incident *incident, const struct past_task *task)
{
    const struct symptom *culprit = &incident->culprit;

    if (task->outcome != OUTCOME_RESULT || culprit->cause == CAUSE_GAP || is_failure(culprit) ||
        is_forgotten(culprit))
        return false;

    bool queued = task->has_parts && (is_about_a_core(culprit) || task->span.from >= culprit->window.to);
    uint64_t delay = task_excess(task, queued ? PART_QUEUE : MEASURE_LATENCY);
    /* Away from the core, only a delay of a like size shows a common cause. */
    if (delay < LEAST_DELAY_NS ||
        (!queued && (task->pid != culprit->task.pid || delay < culprit->excess_ns / 4)) ||
        span_overlap(task->span, incident->extent) < delay / 2)
        return false;
    incident->extent.to = MAX(incident->extent.to, task->span.to);
    add_delayed(incidents, incident, task);
    return true;
}

static void free_incident(struct incident *incident)
{
    free(incident->delayed.items);
    free(incident->timeline);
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

static void keep(struct incidents *incidents, struct incident *incident)
{
    struct incident **place = array_append(&incidents->kept);

    for (; place > incidents->kept.items && is_worse(incident, place[-1]); place--)
        *place = place[-1];
    *place = incident;
    if (incidents->kept.count > INCIDENT_LIMIT) {
        free_incident(incidents->kept.items[--incidents->kept.count]);
        incidents->left_out++;
    }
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

struct incident *incidents_open(struct incidents *incidents, const struct symptom *symptom)
{
    struct incident *incident = allocate(sizeof(*incident));

    if (incidents->open_count == OPEN_INCIDENT_LIMIT) {
        size_t stalest = 0;

        for (size_t i = 1; i < OPEN_INCIDENT_LIMIT; i++)
            stalest = incidents->open[i]->extent.to < incidents->open[stalest]->extent.to ? i : stalest;
        close_incident(incidents, stalest);
    }
    incident->number = ++incidents->opened;
    incident->extent = extent_of(symptom);
    blame(incidents, incident, symptom);
    return incidents->open[incidents->open_count++] = incident;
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
}

void incidents_free(struct incidents *incidents)
{
    incidents_retract(incidents, NULL, NULL);
    free(incidents->kept.items);
}
