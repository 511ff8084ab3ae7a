#include "analysis/report/evidence.h"

#include <math.h>
#include <stdio.h>

#define SATURATED 0.85
#define NEARLY_SATURATED 0.75
#define BINDING_SHARE 0.2
#define CPU_WAIT_SHARE 0.15
#define OPERATORS_ALWAYS_BUSY 0.9
#define FAILURES_SHARE (1.0 / 3)
#define STEADY_PERIOD 1.05
#define SAME_PERIOD 0.25
/* Frames that come this much faster than they finish pile up somewhere. */
#define GROWING_QUEUE 1.05

double evidence_cpu_wait_ns(const struct evidence *evidence, const struct model *model)
{
    const struct loop *loop = &evidence->loop;
    double late_share = loop->has_states ? loop->waiting_ns / MAX(loop->outside_ns, 1) : 1;

    return MAX(0,
               (model->cpu_wait.sum - late_share * model->late.sum) / MAX(model->counters.latency.count, 1));
}

/* Divides the loop's time in a model's tasks as their latency is divided. */
static void add_costs(struct evidence *evidence, const struct model *model, double ns)
{
    double working_ns = histogram_mean(&model->counters.latency) - histogram_mean(&model->late);
    double scale = ns / MAX(working_ns, 1), *cost = evidence->cost_ns;
    double bpu_ns = scale * (mean_part(model, PART_BPU) + mean_part(model, PART_QUEUE));
    double operators_ns = scale * mean_part(model, PART_CPU);

    /* While operators run all the time, what looks like scheduling is the wait for one of their threads. */
    if (model->counters.parts[PART_CPU].sum >= OPERATORS_ALWAYS_BUSY * model_time_in_use(model))
        operators_ns += scale * mean_part(model, PART_SCHEDULE);
    else
        evidence->schedule_ns += scale * mean_part(model, PART_SCHEDULE);
    cost[LIMIT_BPU] += bpu_ns;
    cost[LIMIT_CPU_OPERATORS] += operators_ns;
    cost[LIMIT_RUNTIME] += MAX(0, ns - bpu_ns - operators_ns);
    evidence->queue_ns += scale * mean_part(model, PART_QUEUE);
    evidence->cpu_wait_ns += MIN(scale * evidence_cpu_wait_ns(evidence, model), MAX(0, ns - bpu_ns));
}

static double share_of_cores(const struct cores *cores, const struct core_user *core_user, unsigned used)
{
    double sum = 0;

    for (int core = 0; core < CORE_LIMIT; core++) {
        const struct core_use *use = &cores->use[core];

        if (used & 1U << core)
            sum += (double)(core_user ? core_user->busy_ns[core] : use->busy_ns) /
                   MAX(use->earlier_active_ns + span_length(use->active), 1);
    }
    return MIN(1, sum / __builtin_popcount(used));
}

static void measure_cores(struct evidence *evidence)
{
    const struct cores *cores = &evidence->report->cores;
    const struct model *model = evidence->model;
    const struct core_user *own = cores_find_user(cores, model->name);
    unsigned used = 0;

    for (int core = 0; own && core < CORE_LIMIT; core++)
        used |= (own->busy_ns[core] > CORE_SHARE * core_user_busy_ns(own)) << core;
    evidence->cores = used;
    if (!used) {
        for (size_t i = 0; i < evidence->loop.model_count; i++)
            evidence->own +=
                evidence->loop.models[i].model->counters.parts[PART_BPU].sum / model_time_in_use(model);
        evidence->busy = evidence->own = MIN(1, evidence->own);
        return;
    }
    evidence->own = (double)core_user_busy_ns(own) / __builtin_popcount(used) / model_time_in_use(model);
    evidence->busy =
        MIN(1, evidence->own + share_of_cores(cores, NULL, used) - share_of_cores(cores, own, used));
    array_for_each(core_user, &cores->core_users) {
        double share = *core_user == own ? 0 : share_of_cores(cores, *core_user, used);

        if (loop_runs_model(&evidence->loop, (*core_user)->name)) {
            evidence->own += share;
        } else if (share > evidence->competitor_share) {
            evidence->competitor = *core_user;
            evidence->competitor_share = share;
        }
    }
    evidence->own = MIN(evidence->own, evidence->busy);
}

struct short_text format_busy(const struct report *report, unsigned cores, double busy)
{
    struct short_text result;
    double in_table = 0;

    for (int core = 0; core < CORE_LIMIT; core++)
        in_table +=
            cores & 1U << core ? report_core_shares(report, core).busy / __builtin_popcount(cores) : 0;

    bool agrees = fabs(in_table - 100 * busy) <= 10 * busy;
    snprintf(result.text, sizeof(result.text), "%.8s busy%s",
             format_percent(agrees ? in_table : 100 * busy).text, agrees || !cores ? "" : " while in use");
    return result;
}

/* The usual time from one task to the next; 0 if that varies, or is not known for the selected period. */
static double regular_interval(const struct evidence *evidence)
{
    const struct histogram *intervals = &evidence->model->baseline.intervals;
    struct span wanted = evidence->report->wanted;
    double usual_ns = histogram_percentile(intervals, 50);

    if (wanted.from != 0 || wanted.to != UINT64_MAX)
        return 0;
    return histogram_percentile(intervals, 90) < usual_ns * STEADY_PERIOD ? usual_ns : 0;
}

/* A stall lengthens the mean period, but it does not make the input slower. */
static double period_without_stalls(const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    double usual_ns = regular_interval(evidence);
    bool has_one_task_a_frame = loop->threads == 1 && loop->frame_ns < loop->cycle_ns * (1 + SAME_PERIOD);

    return has_one_task_a_frame && usual_ns > 0 && loop->frame_ns > usual_ns * STEADY_PERIOD ? usual_ns
                                                                                             : loop->frame_ns;
}

/* A long pause is in the mean sleep too, but no frame has that time to spare. */
static void limit_spare_time(struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    double most_ns = evidence->input_period_ns - loop->running_ns -
                     histogram_percentile(&evidence->model->counters.latency, 50);

    for (size_t i = 1; i < loop->model_count; i++)
        most_ns -= loop->models[i].ns;
    if (loop->threads == 1 && loop->frame_ns > evidence->input_period_ns * STEADY_PERIOD && most_ns > 0)
        evidence->spare_ns = MIN(evidence->spare_ns, most_ns);
}

/* With several pipelines in a process, nothing says whose frames the model gets. So the fastest counts. */
static void measure_input(struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    bool keeps_up = loop_has_time_to_spare(loop) && !loop->feeder.is_limit;

    evidence->input_period_ns = period_without_stalls(evidence);
    evidence->spare_ns = loop->spare_ns;
    report_for_each_pipeline(pipeline, evidence->report)
    {
        if (pipeline->source == FRAME_FROM_LOOP || !pipeline->has_tasks ||
            pipeline->pid != evidence->model->pid || pipeline_rate(pipeline) <= 0)
            continue;

        double rate = pipeline_input_rate(pipeline), gain = MAX(1, rate / pipeline_rate(pipeline));
        double frames = rate * loop->frame_ns / NS_PER_S;
        /* The loop's own period also holds its stalls. But it may also use only some of the frames. */
        if (fabs(frames - 1) < SAME_PERIOD) {
            evidence->input_period_ns = NS_PER_S / rate;
        } else if (loop->threads > 1 && fabs(frames / loop->threads - 1) < SAME_PERIOD &&
                   fabs(rate / evidence->rate - 1) < SAME_PERIOD) {
            /* The threads share these frames, though we did not see who feeds them. */
            evidence->input_period_ns = NS_PER_S / rate;
            evidence->spare_ns = loop->spare_ns / loop->threads;
        }
        evidence->may_outrun_input = !keeps_up;
        if (!keeps_up && (pipeline_dropped(pipeline) || gain > GROWING_QUEUE))
            evidence->input_rate = MAX(evidence->input_rate, evidence->rate * gain);
    }
}

void evidence_measure(struct evidence *evidence, const struct report *report, const struct model *model)
{
    struct loop *loop = &evidence->loop;

    *evidence = (struct evidence){.report = report, .model = model};
    loop_measure(loop, report, model);
    /* The first task has no pause before it. */
    evidence->rate =
        (double)model->counters.tasks * NS_PER_S /
        (model_time_in_use(model) +
         (double)elapsed(model->in_flight.total, model_time_in_use(model)) / (model->counters.tasks - 1));
    measure_input(evidence);
    limit_spare_time(evidence);
    evidence->cost_ns[LIMIT_APPLICATION] = loop->outside_ns;
    for (size_t i = 0; i < loop->model_count; i++)
        add_costs(evidence, loop->models[i].model, loop->models[i].ns);
    measure_cores(evidence);
}

bool evidence_blames_failures(const struct evidence *evidence)
{
    return evidence->loop.failed_ns > FAILURES_SHARE * evidence->loop.cycle_ns &&
           evidence->loop.failed_ns > evidence->loop.outside_ns;
}

enum bottleneck evidence_limit(const struct evidence *evidence)
{
    const struct loop *loop = &evidence->loop;
    const double *cost = evidence->cost_ns;
    enum bottleneck largest =
        cost[LIMIT_CPU_OPERATORS] > cost[LIMIT_RUNTIME] ? LIMIT_CPU_OPERATORS : LIMIT_RUNTIME;

    if (evidence_blames_failures(evidence))
        return LIMIT_RUNTIME;
    if (loop_has_time_to_spare(loop))
        return LIMIT_APPLICATION;
    if (cost[LIMIT_APPLICATION] >= cost[largest])
        largest = LIMIT_APPLICATION;
    /* A model that is seldom asked for is not limited by a core that others fill. */
    if (evidence->busy >= SATURATED && (evidence->own >= 0.5 || cost[LIMIT_BPU] >= cost[largest]))
        return LIMIT_BPU;
    if (largest == LIMIT_APPLICATION && cost[largest] >= BINDING_SHARE * loop->cycle_ns)
        return largest;
    /* The cores have room, and would use it if the threads had a CPU. */
    if (evidence->cpu_wait_ns >= CPU_WAIT_SHARE * loop->cycle_ns &&
        evidence->cpu_wait_ns > cost[LIMIT_RUNTIME] / 2 && largest == LIMIT_RUNTIME)
        return LIMIT_RUNTIME;
    return cost[largest] >= cost[LIMIT_BPU] / 2 ? largest : LIMIT_BPU;
}

bool evidence_also_binds(const struct evidence *evidence, enum bottleneck limit)
{
    if (evidence->cost_ns[limit] < BINDING_SHARE * evidence->loop.cycle_ns)
        return false;
    if (limit == LIMIT_BPU)
        return evidence->busy >= NEARLY_SATURATED;
    /* If the loop's other threads keep the cores full, a quicker thread would only queue for longer. */
    return evidence->own < 1 - 2 * CORE_SHARE;
}

double evidence_rate_without(const struct evidence *evidence, double saved_ns, double core_share)
{
    double rest_ns = evidence->loop.cycle_ns - saved_ns;
    double gain = MIN(evidence->own > 0 ? core_share / evidence->own : INFINITY,
                      rest_ns >= 1 ? evidence->loop.cycle_ns / rest_ns : INFINITY);

    if (evidence->input_rate > 0)
        return MIN(evidence->input_rate, evidence->rate * gain);
    return isfinite(gain) ? evidence->rate * gain : 0;
}
