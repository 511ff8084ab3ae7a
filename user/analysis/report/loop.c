#include "analysis/report/loop.h"

#include <math.h>

#include "analysis/report/loop_samples.h"

/* A thread with less than this of the busiest one's tasks only helps out, as in a warm-up. */
#define LEAST_TASK_SHARE 0.125
/* In standard deviations of a fair vote. */
#define CLEAR_MAJORITY 2
#define LEAST_POOL_THREADS 3
#define POOL_OVERLAP 1.05
#define BEHIND_SHARE 0.02
#define SAME_COUNT 0.1
#define LEAST_SPARE_SHARE 0.05

/* Of the callers that make up a loop. */
struct loop_sums {
    double tasks, input_ns;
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
    if (caller->thread && loop->member_count < LOOP_MEMBER_LIMIT)
        loop->members[loop->member_count++] = (struct track){caller->pid, caller->thread};
    /* A thread that is behind its camera does not wait in that call. It copies or decodes there. */
    if (caller->skipped_frames <= BEHIND_SHARE * caller->tasks)
        sums->input_ns += caller->input_ns;
    loop->wakeups_unseen |= caller->states.wakeups_unseen;
    sums->tasks += caller_tasks_of(caller, loop->models[0].model);
    sums->states.all_ns += caller->states.all_ns;
    sums->states.running_ns += caller->states.running_ns;
    sums->states.waiting_ns += caller->states.waiting_ns;
    sums->rounds.count += caller->rounds.count + 1;
    sums->rounds.absorbed += caller->rounds.absorbed;
    sums->rounds.added += caller->rounds.added;
}

static bool ran_at_start_of(const struct report *report, uint32_t pid, uint32_t other_pid)
{
    const struct caller *process = table_get(&report->callers.by_thread, pid, 0);
    const struct caller *other = table_get(&report->callers.by_thread, other_pid, 0);

    if (pid == other_pid || !process || !other)
        return true;

    uint64_t start = caller_last_span(other).from;
    return caller_last_span(process).from <= start && start < caller_last_span(process).to;
}

/* A program that is started again has new threads, but not more of them. */
static size_t count_threads_at_once(const struct loop *loop, const struct report *report)
{
    size_t most = 0;

    for (size_t i = 0; i < loop->member_count; i++) {
        size_t count = 0;

        for (size_t j = 0; j < loop->member_count; j++)
            count += ran_at_start_of(report, loop->members[j].pid, loop->members[i].pid);
        most = MAX(most, count);
    }
    return most < loop->member_count ? most : loop->threads;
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

enum sleep_kind sleep_kind_by_vote(uint64_t absorbed, uint64_t added)
{
    if (fabs((double)absorbed - (double)added) <= CLEAR_MAJORITY * sqrt((double)absorbed + (double)added))
        return SLEEP_UNKNOWN;
    return absorbed > added ? SLEEP_FOR_INPUT : SLEEP_BLOCKED;
}

/* Where it sleeps, and the stages that get its input, say more than the lengths of all its sleeps. */
static void find_input(struct loop *loop, const struct report *report, double staged_ns)
{
    const double *sleep_ns = loop->sleep_ns;

    loop_divide_sleep(loop, report);
    loop->idle_is_measured = loop->has_states;

    double input_ns = MAX(sleep_ns[SLEEP_FOR_INPUT], MIN(staged_ns, loop->idle_ns - sleep_ns[SLEEP_BLOCKED]));
    if (input_ns >= LEAST_SPARE_SHARE * loop->cycle_ns) {
        loop->sleep = loop->sleep == SLEEP_FOR_WORK ? SLEEP_FOR_WORK : SLEEP_FOR_INPUT;
        loop->idle_ns = input_ns;
        loop->idle_is_measured = true;
        loop->waits_in_stage = staged_ns > input_ns / 2;
        /* A thread that wakes it inside a library's call belongs to that library, so we do not name it. */
        if (loop->waits_in_stage)
            loop->feeder = (struct loop_feeder){0};
    } else if (sleep_ns[SLEEP_BLOCKED] > input_ns + sleep_ns[SLEEP_UNKNOWN]) {
        loop->sleep = SLEEP_BLOCKED;
    } else {
        loop->idle_ns = MAX(0, loop->idle_ns - sleep_ns[SLEEP_BLOCKED]);
    }
}

/* The time in which all of the threads sleep at once, if they never work at once. */
static double all_idle_ns(const struct loop *loop)
{
    return loop->cycle_ns / MAX(loop->threads, 1) - (loop->cycle_ns - loop->idle_ns);
}

static void explain_sleep(struct loop *loop, const struct report *report, const struct loop_sums *sums)
{
    const struct model *model = loop->models[0].model;
    double tasks_a_round = sums->tasks / sums->rounds.count, threads = MAX(loop->threads, 1);

    if (fabs(tasks_a_round - 1) < SAME_COUNT)
        tasks_a_round = 1;

    loop_sample_states(loop, report);
    loop->likely_input = sums->rounds.absorbed >= sums->rounds.added;
    loop->sleep = sleep_kind_by_vote(sums->rounds.absorbed, sums->rounds.added);

    bool take_turns = loop->has_states && loop->threads >= LEAST_POOL_THREADS && all_idle_ns(loop) > 0 &&
                      model->counters.latency.sum <= POOL_OVERLAP * model->in_flight.total;
    if (take_turns && loop->sleep != SLEEP_BLOCKED)
        loop->sleep = SLEEP_FOR_WORK;
    find_input(loop, report, sums->input_ns / sums->tasks);
    take_turns &= all_idle_ns(loop) > 0;

    /* Threads with one feeder share its frames. */
    double sharing = take_turns || loop->feeder.track.thread ? threads : 1;
    loop->frame_ns = tasks_a_round * loop->cycle_ns / sharing;
    loop->spare_ns = tasks_a_round * (take_turns ? all_idle_ns(loop) : loop->idle_ns / sharing);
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
    loop->threads = count_threads_at_once(loop, report);
    if (!loop->caller) {
        sums.tasks = model->counters.tasks;
        loop->models[0].ns = model->in_flight.total;
        loop->outside_ns = elapsed(model->in_flight.total, model_time_in_use(model));
    }
    divide_by_tasks(loop, &sums);
    if (loop->caller)
        explain_sleep(loop, report, &sums);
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
