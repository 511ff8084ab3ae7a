#include "analysis/incidents/anomaly.h"

/* On a busy CPU, any thread now and then waits a time slice or two. */
#define LEAST_EXCESS_NS (10 * NS_PER_MS)
/* For a quick model, an excess of four times its latency is enough, but no less than this. */
#define QUICK_LEAST_EXCESS_NS (5 * NS_PER_MS)
#define QUICK_LATENCIES 4

/* A smaller rise of BPU time counts if it lasts, as when the clock has fallen. */
#define LASTING_TASKS 8
#define LASTING_RISE 0.4
#define LASTING_LOOK_AHEAD 256

#define OUTLIERS ((struct slow_rule){.outlier = true})

#define REGULAR_RUNS 5
#define REGULAR_EVERY_NS (5 * NS_PER_S)
#define REGULAR_FOR_NS (10 * NS_PER_S)

const char *cause_name(enum cause cause)
{
    static const char *const names[] = {
        [CAUSE_GAP] = "gap", [CAUSE_ERROR] = "error", [CAUSE_DRIFT] = "drift", [CAUSE_FRAME] = "frame"};

    return cause < CAUSE_GAP ? part_names[cause] : names[cause];
}

static uint64_t measure_of(const struct past_task *task, int measure)
{
    return measure == MEASURE_LATENCY ? span_length(task->span) : (uint64_t)task->part_ns[measure];
}

static const struct sample_window *window_of(const struct past_task *task, int measure,
                                             enum freshness freshness)
{
    return baseline_get(&task->model->baseline, measure, freshness);
}

static uint64_t median_of(const struct past_task *task, int measure)
{
    return window_median(window_of(task, measure, BASELINE_CACHED));
}

uint64_t task_excess(const struct past_task *task, int measure)
{
    return slow_excess(window_of(task, measure, BASELINE_CACHED), OUTLIERS, measure_of(task, measure));
}

static void begin(struct anomaly *anomaly, const struct past_task *task, enum cause cause)
{
    *anomaly = (struct anomaly){
        .task = *task,
        .cause = cause,
        .window = task->span,
        .time = task->span.from,
        .value_ns = span_length(task->span),
        .usual_ns = median_of(task, MEASURE_LATENCY),
        .core = NO_CORE,
    };
    anomaly->excess_ns = elapsed(anomaly->usual_ns, anomaly->value_ns);
}

bool anomaly_of_gap(struct anomaly *anomaly, const struct past_task *task, struct span previous)
{
    uint64_t interval = elapsed(previous.from, task->span.from), idle = elapsed(previous.to, task->span.from);

    if (idle < LEAST_GAP_EXCESS_NS)
        return false;

    const struct sample_window *intervals = window_of(task, MEASURE_INTERVAL, BASELINE_FRESH);
    if (slow_excess(intervals, OUTLIERS, interval) < LEAST_GAP_EXCESS_NS)
        return false;
    /* With little idle time, the next task came late because the last one was slow. */
    if (idle <= intervals->outlier_limit / 2 || baseline_is_regular_pause(&task->model->baseline, interval))
        return false;
    begin(anomaly, task, CAUSE_GAP);
    anomaly->window = (struct span){previous.to, task->span.from};
    anomaly->time = previous.from;
    anomaly->value_ns = interval;
    anomaly->usual_ns = intervals->median;
    anomaly->excess_ns = MIN(idle, interval - intervals->median);
    return true;
}

/* Without steps, assume that the parts came in their usual order. */
static struct span assumed_window(const struct past_task *task, enum part wanted)
{
    uint64_t from = task->span.from;

    for (const enum part *part = parts_in_time; *part != wanted; part++)
        from += (uint64_t)task->part_ns[*part];
    return (struct span){from, from + (uint64_t)task->part_ns[wanted]};
}

static struct span span_of_cause(const struct past_step *step, enum cause cause, uint64_t work_end)
{
    if (cause == CAUSE_SCHEDULE)
        return (struct span){work_end, step->begin};
    if (cause == CAUSE_QUEUE && !step->name)
        return (struct span){MIN(work_end, step->begin), step->start};
    if (cause == (step->name ? CAUSE_CPU : CAUSE_BPU))
        return (struct span){step->start, step->end};
    return (struct span){0};
}

/* Narrows the window to the longest stretch of the cause, and names the step there. */
static void locate(struct anomaly *anomaly, const struct history *history)
{
    uint64_t work_end = anomaly->task.span.from, longest = 0;
    const struct past_step *step;
    unsigned segments = 0;

    if (anomaly->task.has_parts)
        anomaly->window = assumed_window(&anomaly->task, (enum part)anomaly->cause);
    for (size_t i = 0; (step = history_step(history, &anomaly->task, i)); i++) {
        struct span span = span_of_cause(step, anomaly->cause, work_end);

        segments += !step->name;
        work_end = MAX(work_end, step->end);
        if (span_length(span) <= longest)
            continue;
        longest = span_length(span);
        anomaly->window = longest >= anomaly->excess_ns / 2 ? span : anomaly->task.span;
        anomaly->core = step->core;
        anomaly->operator_name = step->name;
        anomaly->segment = step->name ? 0 : segments;
    }
    if (segments < 2)
        anomaly->segment = 0;
}

/* A long queue must not hide a slow segment, so other parts are compared with the latency without it. */
static uint64_t least_excess(const struct past_task *task, int measure)
{
    uint64_t latency = median_of(task, MEASURE_LATENCY);
    uint64_t own = elapsed(median_of(task, PART_QUEUE), latency);

    return MAX(clamp(QUICK_LATENCIES * latency, QUICK_LEAST_EXCESS_NS, LEAST_EXCESS_NS),
               (measure == PART_QUEUE || measure == MEASURE_LATENCY ? latency : own) / 2);
}

static bool is_slow(const struct past_task *task, int measure)
{
    if (measure_of(task, measure) < QUICK_LEAST_EXCESS_NS ||
        task_excess(task, measure) < QUICK_LEAST_EXCESS_NS)
        return false;
    window_of(task, measure, BASELINE_FRESH);
    window_of(task, MEASURE_LATENCY, BASELINE_FRESH);

    uint64_t excess = task_excess(task, measure);
    /* Time that only moved from one part to another delayed nobody. */
    return excess >= least_excess(task, measure) &&
           span_length(task->span) >= median_of(task, MEASURE_LATENCY) + excess / 4;
}

static bool bpu_time_rose(const struct past_task *task)
{
    return task->has_parts && task_excess(task, PART_BPU) > LASTING_RISE * median_of(task, PART_BPU);
}

/* `task` is the one being checked. */
static bool begins_lasting_rise(const struct past_task *task, const struct history *history)
{
    uint64_t end = MIN(history->task_count, history->checked_count + LASTING_LOOK_AHEAD), lost_ns = 0;
    unsigned count = 0;

    for (uint64_t number = history->checked_count; number < end; number++) {
        const struct past_task *later = history_task(history, number);

        if (later->model != task->model)
            continue;
        if (!bpu_time_rose(later))
            return false;
        lost_ns += task_excess(later, PART_BPU);
        if (++count >= LASTING_TASKS && lost_ns >= 2 * LEAST_EXCESS_NS)
            return true;
    }
    return false;
}

/* Fills `earlier` with the BPU times of the model's tasks before the one being checked. */
static void learn_earlier(struct baseline *earlier, const struct model *model, const struct history *history)
{
    uint64_t first = MAX(history_oldest(history), elapsed(LASTING_LOOK_AHEAD, history->checked_count));

    for (uint64_t number = first; number < history->checked_count; number++) {
        const struct past_task *task = history_task(history, number);

        if (task->model == model && task->has_parts)
            baseline_add(earlier, PART_BPU, task->part_ns[PART_BPU]);
    }
}

/* Whether the model's BPU time is above `limit` from this task on, and in one episode, not in many. */
static bool rises_once(const struct model *model, const struct history *history, uint64_t limit)
{
    uint64_t end = MIN(history->task_count, history->checked_count + LASTING_LOOK_AHEAD);
    unsigned in_a_row = 0, afterwards = 0;
    bool fell = false;

    for (uint64_t number = history->checked_count; number < end; number++) {
        const struct past_task *task = history_task(history, number);

        if (task->model != model || !task->has_parts)
            continue;
        fell |= measure_of(task, PART_BPU) <= limit;
        if (fell && in_a_row < LASTING_TASKS)
            return false;
        in_a_row += !fell;
        afterwards += fell && measure_of(task, PART_BPU) > limit;
    }
    return in_a_row >= LASTING_TASKS && afterwards <= in_a_row / 4;
}

void anomaly_forget_early_rise(const struct past_task *task, const struct history *history)
{
    if (!task->has_parts || bpu_time_rose(task))
        return;

    struct baseline earlier = {0};
    learn_earlier(&earlier, task->model, history);

    const struct sample_window *window = baseline_get(&earlier, PART_BPU, BASELINE_FRESH);
    struct slow_rule rule = {.times = 1 + LASTING_RISE, .outlier = true};
    if (window && rises_once(task->model, history, slow_limit(window, rule)))
        task->model->baseline.measures[PART_BPU] = *window;
}

/* The measure that grew most, of those that are slow or of all; -1 if there is none. */
static int grown_measure(const struct past_task *task, bool any)
{
    uint64_t part_ns[PART_COUNT];
    unsigned parts = 0;

    if (!task->has_parts)
        return any || is_slow(task, MEASURE_LATENCY) ? MEASURE_LATENCY : -1;
    for (int part = 0; part < PART_COUNT; part++) {
        part_ns[part] = measure_of(task, part);
        parts |= (any || is_slow(task, part)) << part;
    }
    return parts ? baseline_grown_part(&task->model->baseline, part_ns, parts, BASELINE_CACHED) : -1;
}

/* A BPU time may only seem long, because the thread that reads completions waited for a CPU. */
static void check_noticed_late(struct anomaly *anomaly, const struct history *history)
{
    const struct past_task *task = &anomaly->task;
    uint64_t elsewhere_ns =
        measure_of(task, PART_PICKUP) + measure_of(task, PART_SCHEDULE) + measure_of(task, PART_CPU);
    const struct past_step *step;

    if (anomaly->cause != CAUSE_BPU || !task->states.waiter ||
        elapsed(elsewhere_ns, task->states.wait_ns) <=
            MAX(anomaly->excess_ns, elapsed(anomaly->usual_part_ns, anomaly->part_ns)) * 3 / 4)
        return;
    for (size_t i = 0; (step = history_step(history, task, i)); i++)
        anomaly->noticed_late |= !step->name && step->ends_when_noticed;
    if (anomaly->noticed_late)
        anomaly->cause = CAUSE_PICKUP;
}

static bool anomaly_of_latency(struct anomaly *anomaly, const struct past_task *task,
                               const struct history *history, uint64_t deadline_ns)
{
    bool over_deadline = deadline_ns && span_length(task->span) > deadline_ns;
    int measure = grown_measure(task, false);

    if (measure < 0 && begins_lasting_rise(task, history))
        measure = PART_BPU;
    if (measure < 0 && !over_deadline)
        return false;
    measure = measure < 0 ? grown_measure(task, true) : measure;
    begin(anomaly, task, measure == MEASURE_LATENCY ? CAUSE_SCHEDULE : (enum cause)measure);
    anomaly->over_deadline = over_deadline;
    anomaly->part_ns = measure_of(task, measure);
    anomaly->usual_part_ns = median_of(task, measure);
    anomaly->excess_ns = elapsed(anomaly->usual_part_ns, anomaly->part_ns);
    anomaly->routine = !over_deadline && baseline_recurs(&task->model->baseline, measure,
                                                         anomaly->usual_part_ns + anomaly->excess_ns / 2);
    locate(anomaly, history);
    check_noticed_late(anomaly, history);
    return true;
}

static bool anomaly_of_stuck(struct anomaly *anomaly, const struct past_task *task,
                             const struct history *history)
{
    const struct past_step *last = history_step(history, task, task->step_count - 1);

    if (task_excess(task, MEASURE_LATENCY) < 2 * least_excess(task, MEASURE_LATENCY))
        return false;
    if (last && !last->finished) {
        begin(anomaly, task, last->name ? CAUSE_CPU : CAUSE_BPU);
        locate(anomaly, history);
    } else {
        begin(anomaly, task, CAUSE_SCHEDULE);
        anomaly->window.from = last ? MIN(last->end, task->span.to) : task->span.from;
    }
    anomaly->part_ns = span_length(anomaly->window);
    anomaly->usual_part_ns = median_of(task, anomaly->cause);
    return true;
}

/* Of tasks that time out together, one ran long and the others waited for it. */
static void find_long_work(struct anomaly *anomaly, const struct history *history)
{
    const struct past_step *step;

    for (size_t i = 0; (step = history_step(history, &anomaly->task, i)); i++) {
        uint64_t length = elapsed(step->start, step->end);

        if (!step->finished || length <= MAX(anomaly->part_ns, MAX(anomaly->value_ns / 2, anomaly->usual_ns)))
            continue;
        anomaly->part_ns = length;
        anomaly->core = step->core;
        anomaly->operator_name = step->name;
    }
}

bool anomaly_of_task(struct anomaly *anomaly, const struct past_task *task, const struct history *history,
                     uint64_t deadline_ns)
{
    if (task->outcome == OUTCOME_RESULT)
        return anomaly_of_latency(anomaly, task, history, deadline_ns);
    if (task->outcome == OUTCOME_STUCK)
        return anomaly_of_stuck(anomaly, task, history);
    if (task->outcome == OUTCOME_UNKNOWN)
        return false;
    begin(anomaly, task, CAUSE_ERROR);
    if (task->outcome == OUTCOME_TIMED_OUT)
        find_long_work(anomaly, history);
    return true;
}

bool run_is_regular(const struct past_run *run, uint64_t seen_ns)
{
    uint64_t present_ns = span_length(run->core_user->seen);

    return present_ns >= MIN(seen_ns / 2, REGULAR_FOR_NS) &&
           histogram_count_from(&run->core_user->run_lengths, span_length(run->span) / 2) >=
               MAX(REGULAR_RUNS, present_ns / REGULAR_EVERY_NS);
}

struct core_user_search {
    struct anomaly *anomaly;
    uint64_t seen_ns, regular_ns, longest_irregular_ns;
};

static void measure_run(void *context, const struct past_run *run)
{
    struct core_user_search *search = context;
    struct anomaly *anomaly = search->anomaly;
    uint64_t overlap = span_overlap(run->span, anomaly->window);

    if (anomaly->core != NO_CORE && run->core != anomaly->core)
        return;
    if (run->pid == anomaly->task.pid && run->task_id == anomaly->task.id)
        return;
    if (run_is_regular(run, search->seen_ns)) {
        search->regular_ns += overlap;
    } else if (overlap > search->longest_irregular_ns) {
        search->longest_irregular_ns = overlap;
        anomaly->core_user = *run;
    }
}

void anomaly_find_core_user(struct anomaly *anomaly, const struct cores *cores, uint64_t seen_ns)
{
    struct core_user_search search = {.anomaly = anomaly, .seen_ns = seen_ns};

    cores_visit_runs(cores, anomaly->window, anomaly->task.runs_before, measure_run, &search);
    if (elapsed(search.regular_ns, MIN(anomaly->part_ns, span_length(anomaly->window))) <
        anomaly->excess_ns / 2) {
        anomaly->core_user = (struct past_run){0};
        anomaly->routine = !anomaly->over_deadline;
    }
}

void anomaly_blame(struct anomaly *anomaly, const struct past_task *culprit, const struct history *history)
{
    struct anomaly victim = *anomaly;

    begin(anomaly, culprit, CAUSE_BPU);
    anomaly->core_user = victim.core_user;
    anomaly->window = victim.core_user.span;
    anomaly->core = victim.core_user.core;
    anomaly->part_ns = span_length(victim.core_user.span);
    anomaly->usual_part_ns = median_of(culprit, PART_BPU);
    anomaly->excess_ns = victim.excess_ns;
    anomaly->over_deadline = victim.over_deadline;
    check_noticed_late(anomaly, history);
}
