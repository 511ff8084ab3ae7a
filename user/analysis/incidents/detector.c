#include "analysis/incidents/incidents.h"

#include <stdlib.h>

#define CALLER_LIMIT 2048
#define WARM_UP_TASKS 3
/* Up to this many, warm-up goes on while tasks stay slow, and includes each thread's first task. */
#define LONGEST_WARM_UP 16
#define EARLIER_TASKS_OFFERED 64
#define LIVE_DELAY_NS NS_PER_S
#define LIVE_DELAY_WHILE_LEARNING_NS (5 * NS_PER_S)
#define LEARNING_TASKS 32
#define LOSS_NOTICED_WITHIN_NS NS_PER_S

/* The tasks of one model in one process. */
struct caller_state {
    uint64_t tasks;
    struct span latest; /* the last start, and the last finish */
    uint64_t incident;  /* that the last task had an anomaly of, or 0 */
    bool warming;
    uint32_t threads[LONGEST_WARM_UP];
    uint64_t latest_arrival; /* the last start of those not yet checked, while learning */
};

static bool drop_oldest_caller(void *context, uint64_t pid, uint64_t model, void *value)
{
    size_t *to_drop = context;

    (void)pid, (void)model;
    if (*to_drop == 0)
        return false;
    --*to_drop;
    free(value);
    return true;
}

static struct caller_state *caller_of(struct detector *detector, const struct past_task *task)
{
    struct caller_state *caller = table_get(&detector->callers, task->pid, (uintptr_t)task->model);

    if (caller)
        return caller;
    if (table_count(&detector->callers) >= CALLER_LIMIT)
        table_sweep(&detector->callers, drop_oldest_caller, &(size_t){CALLER_LIMIT / 2});
    table_put(&detector->callers, task->pid, (uintptr_t)task->model, caller = allocate(sizeof(*caller)));
    return caller;
}

static void learn_latency(const struct past_task *task)
{
    baseline_add(&task->model->baseline, MEASURE_LATENCY, span_length(task->span));
    for (enum part part = 0; task->has_parts && part < PART_COUNT; part++)
        baseline_add(&task->model->baseline, part, task->part_ns[part]);
}

/* A model's first tasks have no earlier ones to be compared with, so later ones are used. */
static void learn_ahead(struct detector *detector, struct past_task *task)
{
    if (task->model->baseline.measures[MEASURE_LATENCY].count >= BASELINE_WINDOW)
        return;
    task->learned = true;
    if (task->outcome == OUTCOME_RESULT)
        learn_latency(task);

    struct caller_state *caller = caller_of(detector, task);
    if (caller->latest_arrival && task->span.from >= caller->latest_arrival)
        baseline_add(&task->model->baseline, MEASURE_INTERVAL, task->span.from - caller->latest_arrival);
    caller->latest_arrival = MAX(caller->latest_arrival, task->span.from);
}

static bool is_warming_up(struct caller_state *caller, const struct past_task *task)
{
    bool new_thread = true;

    if (caller->tasks >= LONGEST_WARM_UP)
        return false;
    for (size_t i = 0; i < caller->tasks; i++)
        new_thread &= caller->threads[i] != task->thread;
    caller->threads[caller->tasks] = task->thread;
    return caller->tasks < WARM_UP_TASKS || caller->warming || new_thread;
}

static struct incident *open_incident(struct detector *detector, const struct anomaly *anomaly)
{
    struct incident *incident = incidents_open(&detector->incidents, anomaly);
    const struct history *history = &detector->history;
    uint64_t first = MAX(history_oldest(history), elapsed(EARLIER_TASKS_OFFERED, history->checked_count));

    for (uint64_t number = first; number < history->checked_count; number++)
        incidents_offer(&detector->incidents, incident, history_task(history, number));
    return incident;
}

/* Opens the incident of the task that held the core for most of the wait, if we know one. */
static struct incident *blame_core_user(struct detector *detector, const struct anomaly *wait)
{
    const struct past_run *run = &wait->core_user;

    if (!run->core_user || run->task_id == NO_TASK ||
        span_overlap(run->span, wait->window) < wait->excess_ns / 2)
        return NULL;

    const struct past_task *culprit = history_find(&detector->history, run->pid, run->task_id);
    if (!culprit)
        return NULL;

    struct anomaly anomaly = *wait;
    anomaly_blame(&anomaly, culprit, &detector->history);
    return open_incident(detector, &anomaly);
}

static uint64_t add_anomaly(struct detector *detector, struct anomaly *anomaly, uint64_t previous)
{
    struct incident *incident = incidents_match(&detector->incidents, anomaly, previous);

    if (anomaly->cause == CAUSE_QUEUE && !anomaly->routine)
        anomaly_find_core_user(anomaly, detector->cores, span_length(detector->seen));
    if (!incident && anomaly->routine)
        return 0;
    if (!incident && !anomaly->warm_up)
        incident = blame_core_user(detector, anomaly);
    if (!incident)
        return open_incident(detector, anomaly)->number;
    incidents_join(&detector->incidents, incident, anomaly);
    return incident->number;
}

static bool lost_events_during(const struct detector *detector, struct span span)
{
    for (size_t i = 0; i < MIN(detector->loss_count, COUNT_OF(detector->losses)); i++) {
        if (detector->losses[i] >= span.from && detector->losses[i] <= span.to + LOSS_NOTICED_WITHIN_NS)
            return true;
    }
    /* More losses than are remembered have come since. */
    return detector->loss_count > COUNT_OF(detector->losses) &&
           detector->losses[detector->loss_count % COUNT_OF(detector->losses)] >= span.from;
}

static void check_arrival(struct detector *detector, const struct past_task *task,
                          const struct caller_state *caller)
{
    struct baseline *baseline = &task->model->baseline;
    struct anomaly anomaly;

    if (caller->tasks == 0 || task->span.from < caller->latest.from)
        return;
    if (caller->tasks > WARM_UP_TASKS && anomaly_of_gap(&anomaly, task, caller->latest) &&
        !lost_events_during(detector, anomaly.window))
        add_anomaly(detector, &anomaly, 0);
    histogram_add(&baseline->intervals, task->span.from - caller->latest.from);
    if (!task->learned)
        baseline_add(baseline, MEASURE_INTERVAL, task->span.from - caller->latest.from);
}

static void check_outcome(struct detector *detector, const struct past_task *task,
                          struct caller_state *caller)
{
    struct incidents *incidents = &detector->incidents;
    bool warm_up = is_warming_up(caller, task);
    struct anomaly anomaly;

    /* Its end may be among the lost events. */
    if (task->outcome == OUTCOME_STUCK && lost_events_during(detector, task->span))
        return;
    if (anomaly_of_task(&anomaly, task, &detector->history, detector->deadline_ns)) {
        anomaly.warm_up = warm_up && task->outcome == OUTCOME_RESULT;
        caller->incident = add_anomaly(detector, &anomaly, caller->incident);
        caller->warming = anomaly.warm_up;
        return;
    }
    caller->incident = 0;
    caller->warming = false;
    for (size_t i = incidents->open_count; i > 0 && !incidents_offer(incidents, incidents->open[i - 1], task);
         i--)
        continue;
}

static bool is_gap_filled_by(const struct incident *incident, const void *context)
{
    const struct past_task *task = context;
    const struct anomaly *gap = &incident->culprit;

    return gap->cause == CAUSE_GAP && gap->task.model == task->model && gap->task.pid == task->pid &&
           span_overlap(gap->window, task->span) >= gap->excess_ns / 2;
}

static void check_next(struct detector *detector)
{
    const struct past_task *task = history_task(&detector->history, detector->history.checked_count);
    struct caller_state *caller = caller_of(detector, task);

    if (task->span.from < caller->latest.from && span_length(task->span) >= LEAST_GAP_EXCESS_NS / 2)
        incidents_retract(&detector->incidents, is_gap_filled_by, task);
    check_arrival(detector, task, caller);
    if (task->learned)
        anomaly_forget_early_rise(task, &detector->history);
    check_outcome(detector, task, caller);
    detector_place_frames(detector, task->span.from);
    if (detector->incidents.open_count)
        incidents_close_before(&detector->incidents, task->span.from);
    if (!task->learned && task->outcome == OUTCOME_RESULT)
        learn_latency(task);
    caller->latest.from = MAX(caller->latest.from, task->span.from);
    caller->latest.to =
        MAX(caller->latest.to, task->outcome == OUTCOME_STUCK ? task->span.from : task->span.to);
    caller->tasks++;
    detector->history.checked_count++;
}

/* The oldest task is checked before half of what surrounds it is forgotten. */
static bool is_due(const struct detector *detector)
{
    const struct history *history = &detector->history;
    const struct past_task *oldest = history_task(history, history->checked_count);

    return history->checked_count < history->task_count &&
           (history->task_count - history->checked_count > TASKS_KEPT / 2 ||
            history->step_count - oldest->first_step > STEPS_KEPT / 2 ||
            detector->cores->run_count - oldest->runs_before > RUNS_KEPT / 2);
}

void detector_take_task(struct detector *detector, const struct task *task, struct model *model)
{
    if (!task->start && !task->refused)
        return;

    struct past_task *past = history_add(&detector->history, task, model);
    model->has_priority = task->has_request;
    model->priority = task->priority;
    past->runs_before = detector->cores->run_count;
    span_extend(&detector->seen, past->span);
    if (task_has_latency(task))
        histogram_add(&model->baseline.latencies, task->result - task->start);
    learn_ahead(detector, past);
    detector_make_room(detector);
}

void detector_make_room(struct detector *detector)
{
    while (is_due(detector))
        check_next(detector);
}

void detector_take_loss(struct detector *detector, uint64_t time)
{
    detector->losses[detector->loss_count++ % COUNT_OF(detector->losses)] = time;
}

void detector_check_until(struct detector *detector, uint64_t time)
{
    const struct history *history = &detector->history;

    while (history->checked_count < history->task_count &&
           history_task(history, history->checked_count)->span.from < time)
        check_next(detector);
    detector_place_frames(detector, time);
}

void detector_catch_up(struct detector *detector, uint64_t now)
{
    const struct history *history = &detector->history;

    while (history->checked_count < history->task_count) {
        const struct past_task *task = history_task(history, history->checked_count);
        bool learning = task->model->baseline.latencies.count < LEARNING_TASKS;

        if (elapsed(task->span.to, now) < (learning ? LIVE_DELAY_WHILE_LEARNING_NS : LIVE_DELAY_NS)) {
            now = task->span.from;
            break;
        }
        check_next(detector);
    }
    detector_place_frames(detector, now);
    incidents_close_before(&detector->incidents, now);
}

static bool turned_out_routine(const struct incident *incident, const void *context)
{
    const struct detector *detector = context;
    const struct anomaly *culprit = &incident->culprit;

    if (culprit->cause == CAUSE_GAP)
        return baseline_is_regular_pause(&culprit->task.model->baseline, culprit->value_ns);
    return culprit->core_user.core_user && !culprit->over_deadline &&
           run_is_regular(&culprit->core_user, span_length(detector->seen));
}

void detector_finish(struct detector *detector)
{
    detector_catch_up(detector, UINT64_MAX);
    incidents_retract(&detector->incidents, turned_out_routine, detector);
    table_clear(&detector->callers, free);
    detector->seen = (struct span){0};
    detector->loss_count = detector->history.task_count = detector->history.checked_count = 0;
}

void detector_free(struct detector *detector)
{
    for (uint64_t number = detector->frames.placed_count; number < detector->frames.count; number++)
        free(detector->frames.ring[number % WAITING_FRAME_LIMIT].copy);
    incidents_free(&detector->incidents);
    table_clear(&detector->callers, free);
}
