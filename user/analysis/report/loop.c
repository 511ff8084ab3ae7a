#include "analysis/report/loop.h"

#include <math.h>

/* A thread with less than this of the busiest one's tasks only helps out, as in a warm-up. */
#define LEAST_TASK_SHARE 0.125
/* In standard deviations of a fair vote. */
#define CLEAR_MAJORITY 2
#define LEAST_POOL_THREADS 3
#define POOL_OVERLAP 1.05
#define SAME_COUNT 0.1
#define LEAST_SPARE_SHARE 0.05

/* Of the callers that make up a loop. */
struct loop_sums {
    double tasks;
    struct outside_states states;
    struct rounds rounds;
};

static bool is_lasting(const struct caller *caller, const struct model *model)
{
    return caller->tasks >= LASTING_THREAD_TASKS ||
           caller_time_in_use(caller) >= model_time_in_use(model) / 4;
}

/* Of the lasting threads, or of the processes. Returns the sum of their tasks of the model. */
static uint64_t find_busiest(struct loop *loop, const struct report *report, const struct model *model,
                             bool threads)
{
    uint64_t most = 0, all = 0;

    loop->caller = NULL;
    array_for_each(caller, &report->callers.list) {
        uint64_t tasks = caller_tasks_of(*caller, model);

        if (threads ? !(*caller)->thread || !is_lasting(*caller, model) : (*caller)->thread != 0)
            continue;
        all += tasks;
        if (tasks > most) {
            most = tasks;
            loop->caller = *caller;
        }
    }
    return all;
}

static void add_model_time(struct loop *loop, const struct model *model, double ns)
{
    size_t i = 0;

    while (i < loop->model_count && i < CALLER_MODEL_LIMIT - 1 && loop->models[i].model != model)
        i++;
    if (i == loop->model_count)
        loop->models[loop->model_count++].model = model;
    loop->models[i].ns += ns;
}

static void add_caller(struct loop *loop, struct loop_sums *sums, const struct caller *caller)
{
    double outside_ns = elapsed(caller->in_tasks.total, caller_time_in_use(caller));
    uint64_t rounds = 0;

    for (const struct caller_model *use = caller->models; use < caller->models + caller->model_count; use++) {
        add_model_time(loop, use->model, use->ns);
        rounds = MAX(rounds, use->tasks);
    }
    /* Between the first and the last of N rounds, there are only N - 1 pauses. */
    if (caller->rounds.count > rounds / 16 && caller->rounds.count + 2 < rounds)
        rounds = caller->rounds.count + 1;
    loop->outside_ns += rounds > 1 ? outside_ns * rounds / (rounds - 1) : outside_ns;
    loop->failed_ns += caller->failed_ns;
    loop->threads += caller->thread != 0;
    loop->wakeups_unseen |= caller->states.wakeups_unseen;
    sums->tasks += caller_tasks_of(caller, loop->models[0].model);
    sums->states.all_ns += caller->states.all_ns;
    sums->states.running_ns += caller->states.running_ns;
    sums->states.waiting_ns += caller->states.waiting_ns;
    sums->rounds.count += caller->rounds.count + 1;
    sums->rounds.absorbed += caller->rounds.absorbed;
    sums->rounds.added += caller->rounds.added;
}

static void divide_by_tasks(struct loop *loop, const struct loop_sums *sums)
{
    const struct outside_states *states = &sums->states;

    loop->has_states = states->all_ns > loop->outside_ns / 2;
    loop->outside_ns /= sums->tasks;
    loop->failed_ns /= sums->tasks;
    loop->cycle_ns = loop->outside_ns + loop->failed_ns;
    for (size_t i = 0; i < loop->model_count; i++) {
        loop->models[i].ns /= sums->tasks;
        loop->cycle_ns += loop->models[i].ns;
    }
    if (!loop->has_states) {
        loop->idle_ns = loop->outside_ns;
        return;
    }
    loop->running_ns = loop->outside_ns * MIN(1, states->running_ns / states->all_ns);
    loop->waiting_ns = loop->outside_ns * MIN(1, states->waiting_ns / states->all_ns);
    loop->idle_ns = loop->asleep_ns = MAX(0, loop->outside_ns - loop->running_ns - loop->waiting_ns);
}

static void explain_sleep(struct loop *loop, const struct loop_sums *sums)
{
    const struct model *model = loop->models[0].model;
    double lead = (double)sums->rounds.absorbed - (double)sums->rounds.added;
    double tasks_a_round = sums->tasks / sums->rounds.count, threads = MAX(loop->threads, 1);

    if (fabs(tasks_a_round - 1) < SAME_COUNT)
        tasks_a_round = 1;

    /* The time in which all of the threads sleep at once, if they never work at once. */
    double all_asleep_ns = loop->cycle_ns / threads - (loop->cycle_ns - loop->idle_ns);
    bool take_turns = loop->has_states && loop->threads >= LEAST_POOL_THREADS && all_asleep_ns > 0 &&
                      model->counters.latency.sum <= POOL_OVERLAP * model->in_flight.total;

    loop->frame_ns = tasks_a_round * loop->cycle_ns / (take_turns ? threads : 1);
    loop->spare_ns = tasks_a_round * (take_turns ? all_asleep_ns : loop->idle_ns);
    loop->likely_input = lead >= 0;
    if (fabs(lead) > CLEAR_MAJORITY * sqrt(sums->rounds.absorbed + sums->rounds.added))
        loop->sleep = lead > 0 ? SLEEP_FOR_INPUT : SLEEP_BLOCKED;
    if (take_turns && loop->sleep != SLEEP_BLOCKED)
        loop->sleep = SLEEP_FOR_WORK;
}

void loop_measure(struct loop *loop, const struct report *report, const struct model *model)
{
    struct loop_sums sums = {0};

    *loop = (struct loop){.models[0].model = model, .model_count = 1};

    bool threads = find_busiest(loop, report, model, true) > model->counters.tasks / 2;
    if (!threads)
        find_busiest(loop, report, model, false);
    array_for_each(caller, &report->callers.list) {
        if (loop->caller && ((*caller)->thread != 0) == threads && (!threads || is_lasting(*caller, model)) &&
            caller_tasks_of(*caller, model) >= LEAST_TASK_SHARE * caller_tasks_of(loop->caller, model))
            add_caller(loop, &sums, *caller);
    }
    if (!loop->caller) {
        sums.tasks = model->counters.tasks;
        loop->models[0].ns = model->in_flight.total;
        loop->outside_ns = elapsed(model->in_flight.total, model_time_in_use(model));
    }
    divide_by_tasks(loop, &sums);
    if (loop->caller)
        explain_sleep(loop, &sums);
}

bool loop_is_paced(const struct loop *loop)
{
    return loop->sleep == SLEEP_FOR_INPUT || loop->sleep == SLEEP_FOR_WORK;
}

bool loop_has_time_to_spare(const struct loop *loop)
{
    return loop_is_paced(loop) && loop->idle_ns >= LEAST_SPARE_SHARE * loop->cycle_ns;
}

bool loop_runs_model(const struct loop *loop, const char *name)
{
    for (size_t i = 0; i < loop->model_count; i++) {
        if (loop->models[i].model->name == name)
            return true;
    }
    return false;
}
