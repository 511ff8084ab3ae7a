#include "analysis/report/judge.h"

#include <stdlib.h>

#define STREAM_LIMIT 2048
#define WARM_UP_TASKS 3
/* Up to this many, warm-up goes on while tasks stay slow, and takes in each thread's first task. */
#define LONGEST_WARM_UP 16
#define EARLIER_TASKS_OFFERED 64
#define LIVE_DELAY_NS NS_PER_S
#define LIVE_DELAY_WHILE_LEARNING_NS (5 * NS_PER_S)
#define LEARNING_TASKS 32
#define LOSS_NOTICED_WITHIN_NS NS_PER_S

/* The tasks of one model in one process. */
struct stream {
    uint64_t tasks;
    struct span latest; /* the last start, and the last finish */
    uint64_t incident;  /* that the last task had a symptom of, or 0 */
    bool warming;
    uint32_t threads[LONGEST_WARM_UP];
    uint64_t latest_arrival; /* the last start of those not yet judged, while learning */
};

static bool drop_oldest_stream(void *context, uint64_t pid, uint64_t model, void *value)
{
    size_t *to_drop = context;

    (void)pid, (void)model;
    if (*to_drop == 0)
        return false;
    --*to_drop;
    free(value);
    return true;
}

static struct stream *stream_of(struct judge *judge, const struct past_task *task)
{
    struct stream *stream = table_get(&judge->streams, task->pid, (uintptr_t)task->model);

    if (stream)
        return stream;
    if (table_count(&judge->streams) >= STREAM_LIMIT)
        table_sweep(&judge->streams, drop_oldest_stream, &(size_t){STREAM_LIMIT / 2});
    table_put(&judge->streams, task->pid, (uintptr_t)task->model, stream = allocate(sizeof(*stream)));
    return stream;
}

static void learn_latency(const struct past_task *task)
{
    struct samples *measures = task->model->usual.measures;

    samples_add(&measures[MEASURE_LATENCY], span_length(task->span));
    for (enum part part = 0; task->has_parts && part < PART_COUNT; part++)
        samples_add(&measures[part], task->part_ns[part]);
}

/* A model's first tasks have no past to be held against, so they are held against those that follow. */
static void learn_ahead(struct judge *judge, struct past_task *task)
{
    if (task->model->usual.measures[MEASURE_LATENCY].count >= USUAL_WINDOW)
        return;
    task->learned = true;
    if (task->outcome == OUTCOME_RESULT)
        learn_latency(task);

    struct stream *stream = stream_of(judge, task);
    if (stream->latest_arrival && task->span.from >= stream->latest_arrival)
        samples_add(&task->model->usual.measures[MEASURE_INTERVAL], task->span.from - stream->latest_arrival);
    stream->latest_arrival = MAX(stream->latest_arrival, task->span.from);
}

static bool is_warming_up(struct stream *stream, const struct past_task *task)
{
    bool new_thread = true;

    if (stream->tasks >= LONGEST_WARM_UP)
        return false;
    for (size_t i = 0; i < stream->tasks; i++)
        new_thread &= stream->threads[i] != task->thread;
    stream->threads[stream->tasks] = task->thread;
    return stream->tasks < WARM_UP_TASKS || stream->warming || new_thread;
}

static struct incident *open_incident(struct judge *judge, const struct symptom *symptom)
{
    struct incident *incident = incidents_open(&judge->incidents, symptom);
    const struct history *history = &judge->history;
    uint64_t first = MAX(history_oldest(history), elapsed(EARLIER_TASKS_OFFERED, history->judged_count));

    for (uint64_t number = first; number < history->judged_count; number++)
        incidents_offer(&judge->incidents, incident, history_task(history, number));
    return incident;
}

/* Opens the incident of the task that held the core for most of the wait, if we know one. */
static struct incident *blame_holder(struct judge *judge, const struct symptom *wait)
{
    const struct past_run *run = &wait->holder;

    if (!run->holder || run->task_id == NO_TASK ||
        span_overlap(run->span, wait->window) < wait->excess_ns / 2)
        return NULL;

    const struct past_task *culprit = history_find(&judge->history, run->pid, run->task_id);
    if (!culprit)
        return NULL;

    struct symptom symptom = *wait;
    symptom_blame(&symptom, culprit);
    return open_incident(judge, &symptom);
}

static uint64_t file_symptom(struct judge *judge, struct symptom *symptom, uint64_t previous)
{
    struct incident *incident = incidents_match(&judge->incidents, symptom, previous);

    if (symptom->cause == CAUSE_QUEUE && !symptom->routine)
        symptom_find_holder(symptom, judge->cores, span_length(judge->seen));
    if (!incident && symptom->routine)
        return 0;
    if (!incident && !symptom->warm_up)
        incident = blame_holder(judge, symptom);
    if (!incident)
        return open_incident(judge, symptom)->number;
    incidents_join(&judge->incidents, incident, symptom);
    return incident->number;
}

static bool lost_events_during(const struct judge *judge, struct span span)
{
    for (size_t i = 0; i < MIN(judge->loss_count, COUNT_OF(judge->losses)); i++) {
        if (judge->losses[i] >= span.from && judge->losses[i] <= span.to + LOSS_NOTICED_WITHIN_NS)
            return true;
    }
    /* More losses than are remembered have come since. */
    return judge->loss_count > COUNT_OF(judge->losses) &&
           judge->losses[judge->loss_count % COUNT_OF(judge->losses)] >= span.from;
}

static void judge_arrival(struct judge *judge, const struct past_task *task, const struct stream *stream)
{
    struct usual *usual = &task->model->usual;
    struct symptom symptom;

    if (stream->tasks == 0 || task->span.from < stream->latest.from)
        return;
    if (stream->tasks > WARM_UP_TASKS && symptom_of_gap(&symptom, task, stream->latest) &&
        !lost_events_during(judge, symptom.window))
        file_symptom(judge, &symptom, 0);
    histogram_add(&usual->intervals, task->span.from - stream->latest.from);
    if (!task->learned)
        samples_add(&usual->measures[MEASURE_INTERVAL], task->span.from - stream->latest.from);
}

static void judge_outcome(struct judge *judge, const struct past_task *task, struct stream *stream)
{
    struct incidents *incidents = &judge->incidents;
    bool warm_up = is_warming_up(stream, task);
    struct symptom symptom;

    /* Its end may be among the lost events. */
    if (task->outcome == OUTCOME_STUCK && lost_events_during(judge, task->span))
        return;
    if (symptom_of_task(&symptom, task, &judge->history, judge->deadline_ns)) {
        symptom.warm_up = warm_up && task->outcome == OUTCOME_RESULT;
        stream->incident = file_symptom(judge, &symptom, stream->incident);
        stream->warming = symptom.warm_up;
        return;
    }
    stream->incident = 0;
    stream->warming = false;
    for (size_t i = incidents->open_count; i > 0 && !incidents_offer(incidents, incidents->open[i - 1], task);
         i--)
        continue;
}

static bool is_gap_filled_by(const struct incident *incident, const void *context)
{
    const struct past_task *task = context;
    const struct symptom *gap = &incident->culprit;

    return gap->cause == CAUSE_GAP && gap->task.model == task->model && gap->task.pid == task->pid &&
           span_overlap(gap->window, task->span) >= gap->excess_ns / 2;
}

static void judge_next(struct judge *judge)
{
    const struct past_task *task = history_task(&judge->history, judge->history.judged_count);
    struct stream *stream = stream_of(judge, task);

    if (task->span.from < stream->latest.from && span_length(task->span) >= LEAST_GAP_EXCESS_NS / 2)
        incidents_retract(&judge->incidents, is_gap_filled_by, task);
    judge_arrival(judge, task, stream);
    judge_outcome(judge, task, stream);
    if (judge->incidents.open_count)
        incidents_close_before(&judge->incidents, task->span.from);
    if (!task->learned && task->outcome == OUTCOME_RESULT)
        learn_latency(task);
    stream->latest.from = MAX(stream->latest.from, task->span.from);
    stream->latest.to =
        MAX(stream->latest.to, task->outcome == OUTCOME_STUCK ? task->span.from : task->span.to);
    stream->tasks++;
    judge->history.judged_count++;
}

/* The oldest task is judged before half of what surrounds it is forgotten. */
static bool is_due(const struct judge *judge)
{
    const struct history *history = &judge->history;
    const struct past_task *oldest = history_task(history, history->judged_count);

    return history->judged_count < history->task_count &&
           (history->task_count - history->judged_count > TASKS_REMEMBERED / 2 ||
            history->step_count - oldest->first_step > STEPS_REMEMBERED / 2 ||
            judge->cores->run_count - oldest->runs_before > RUNS_REMEMBERED / 2);
}

void judge_take_task(struct judge *judge, const struct task *task, struct model *model)
{
    if (!task->start && !task->refused)
        return;

    struct past_task *past = history_add(&judge->history, task, model);
    past->runs_before = judge->cores->run_count;
    span_extend(&judge->seen, past->span);
    if (task_has_latency(task))
        histogram_add(&model->usual.latencies, task->result - task->start);
    learn_ahead(judge, past);
    judge_make_room(judge);
}

void judge_make_room(struct judge *judge)
{
    while (is_due(judge))
        judge_next(judge);
}

void judge_take_loss(struct judge *judge, uint64_t time)
{
    judge->losses[judge->loss_count++ % COUNT_OF(judge->losses)] = time;
}

void judge_catch_up(struct judge *judge, uint64_t now)
{
    const struct history *history = &judge->history;

    while (history->judged_count < history->task_count) {
        const struct past_task *task = history_task(history, history->judged_count);
        bool learning = task->model->usual.latencies.count < LEARNING_TASKS;

        if (elapsed(task->span.to, now) < (learning ? LIVE_DELAY_WHILE_LEARNING_NS : LIVE_DELAY_NS)) {
            now = task->span.from;
            break;
        }
        judge_next(judge);
    }
    incidents_close_before(&judge->incidents, now);
}

static bool turned_out_routine(const struct incident *incident, const void *context)
{
    const struct judge *judge = context;
    const struct symptom *culprit = &incident->culprit;

    if (culprit->cause == CAUSE_GAP)
        return usual_is_rhythm(&culprit->task.model->usual, culprit->value_ns);
    return culprit->holder.holder && !culprit->over_deadline &&
           run_is_regular(&culprit->holder, span_length(judge->seen));
}

void judge_finish(struct judge *judge)
{
    judge_catch_up(judge, UINT64_MAX);
    incidents_retract(&judge->incidents, turned_out_routine, judge);
    table_clear(&judge->streams, free);
    judge->seen = (struct span){0};
    judge->loss_count = judge->history.task_count = judge->history.judged_count = 0;
}

void judge_free(struct judge *judge)
{
    incidents_free(&judge->incidents);
    table_clear(&judge->streams, free);
}
