#include "analysis/stats/callers.h"

#include <math.h>
#include <stdlib.h>

#define CALLER_LIMIT 256
#define FAILED_WAIT_LIMIT 4096

static int compare_by_worth(const void *left, const void *right)
{
    const struct caller *a = *(struct caller *const *)left, *b = *(struct caller *const *)right;

    if (a->tasks != b->tasks)
        return a->tasks < b->tasks ? 1 : -1;
    return (a->active.to < b->active.to) - (a->active.to > b->active.to);
}

static void keep_callers(struct callers *callers, size_t count)
{
    while (callers->list.count > count) {
        const struct caller *caller = callers->list.items[--callers->list.count];

        free(table_remove(&callers->by_thread, caller->pid, caller->thread));
    }
}

static struct caller *get_caller(struct callers *callers, uint32_t pid, uint32_t thread)
{
    struct caller *caller = table_get(&callers->by_thread, pid, thread);

    if (caller)
        return caller;
    if (callers->list.count >= CALLER_LIMIT) {
        qsort(callers->list.items, callers->list.count, sizeof(struct caller *), compare_by_worth);
        keep_callers(callers, CALLER_LIMIT / 2);
    }
    caller = *array_append(&callers->list) = allocate(sizeof(*caller));
    caller->pid = pid;
    caller->thread = thread;
    table_put(&callers->by_thread, pid, thread, caller);
    return caller;
}

/* Returns how much of the span was not counted before. */
static uint64_t cover(struct caller *caller, struct span span)
{
    uint64_t before = caller->in_tasks.total;

    span_extend(&caller->active, span);
    coverage_add(&caller->in_tasks, span);
    return caller->in_tasks.total - before;
}

void callers_count_call(struct callers *callers, const struct call *call, struct span selected)
{
    struct span span = span_within((struct span){call->begin, call->end}, selected);

    if (call->kind != CALL_WAIT || !call->error || call->task_id == NO_TASK)
        return;
    if (table_count(&callers->failed_waits) >= FAILED_WAIT_LIMIT)
        table_clear(&callers->failed_waits, NULL);
    callers->has_failed_waits = true;
    table_put(&callers->failed_waits, call->pid, call->task_id, (void *)(uintptr_t)call->end);
    for (int whole = 0; whole <= (call->thread != 0) && span_length(span); whole++) {
        struct caller *caller = get_caller(callers, call->pid, whole ? 0 : call->thread);

        caller->failed_ns += cover(caller, span);
        caller->failed_wait = span;
    }
}

const struct task *callers_correct_task(struct callers *callers, const struct task *task, struct task *copy)
{
    if (!callers->has_failed_waits)
        return task;

    const struct caller *caller =
        task->thread ? table_get(&callers->by_thread, task->pid, task->thread) : NULL;
    *copy = *task;
    copy->failed_at = (uintptr_t)table_remove(&callers->failed_waits, task->pid, task->id);
    if (caller && task->has_between && caller->failed_wait.to <= task->begin &&
        elapsed(task->between_ns, task_start_or_begin(task)) < caller->failed_wait.to) {
        copy->between_ns = task_start_or_begin(task) - caller->failed_wait.to;
        copy->states.has_between = false;
    }
    return copy;
}

static struct caller_model *place_of_model(struct caller *caller, const struct model *model)
{
    for (size_t i = 0; i < caller->model_count; i++) {
        if (caller->models[i].model == model)
            return &caller->models[i];
    }
    if (caller->model_count < CALLER_MODEL_LIMIT)
        caller->models[caller->model_count++].model = model;
    return &caller->models[caller->model_count - 1];
}

uint64_t caller_tasks_of(const struct caller *caller, const struct model *model)
{
    for (size_t i = 0; i < caller->model_count; i++) {
        if (caller->models[i].model == model)
            return caller->models[i].tasks;
    }
    return 0;
}

struct span task_working_span(const struct task *task)
{
    struct span span = {task->start, task->start};

    if (task_has_latency(task))
        return (struct span){task->start, elapsed(task_has_parts(task) ? task->late_ns : 0, task->result)};
    for (size_t i = 0; i < task->step_count; i++)
        span.to = MAX(span.to, task->steps[i].end);
    if (task->failed_at || task_status_kind(task) != KIND_OK)
        span.to = task->failed_at ? MAX(span.from, task->failed_at) : MAX(span.to, task->release);
    return span;
}

static void count_time(struct caller *caller, const struct task *task, const struct model *model,
                       struct span span)
{
    struct caller_model *place = place_of_model(caller, model);
    uint64_t ns = cover(caller, span);
    enum status_kind kind = task_has_latency(task) ? KIND_OK : task_status_kind(task);

    caller->input_ns += caller->later_input_ns;
    caller->later_input_ns = 0;
    caller->tasks++;
    place->tasks++;
    if (kind != KIND_OK && kind != KIND_PARTIAL) {
        caller->failed_ns += ns;
        return;
    }
    /* Waits that timed out before it finished were time in this task after all. */
    if (task->failed_at) {
        uint64_t waited_ns = MIN(caller->failed_ns, elapsed(ns, span_length(span)));

        caller->failed_ns -= waited_ns;
        ns += waited_ns;
    }
    place->ns += ns;
}

void rounds_compare(struct rounds *rounds, const struct round *last, const struct round *round)
{
    double work_change = (double)round->work_ns - (double)last->work_ns;
    double sleep_change = (double)round->sleep_ns - (double)last->sleep_ns;

    rounds->absorbed += fabs(sleep_change + work_change) < fabs(work_change) / 2;
    rounds->added += fabs(sleep_change) < fabs(work_change) / 2;
}

static void end_round(struct caller *caller, uint64_t sleep_ns)
{
    caller->round.sleep_ns = sleep_ns;
    caller->rounds.count++;
    if (caller->round.first_model == caller->last_round.first_model && !caller->round.works_meanwhile)
        rounds_compare(&caller->rounds, &caller->last_round, &caller->round);
    caller->last_round = caller->round;
    caller->round = (struct round){0};
}

/* A sleep far shorter than the usual one is part of its round. One stall must not become the usual one. */
static void count_sleep(struct caller *caller, uint64_t sleep_ns)
{
    uint64_t usual_ns = caller->usual_sleep_ns;

    if (sleep_ns >= usual_ns / 4)
        end_round(caller, sleep_ns);
    else
        caller->round.work_ns += sleep_ns;
    caller->usual_sleep_ns = clamp(sleep_ns, usual_ns - usual_ns / 8, 2 * usual_ns + 8 * LEAST_SLEEP_NS);
}

/* `between_ns` starts at the thread's last result, which may be of another thread's task, or long ago. */
static uint64_t sleep_before(const struct caller *caller, const struct task *task)
{
    const struct task_states *states = &task->states;
    uint64_t since = elapsed(task->between_ns, task->start);

    /* Of several tasks that are submitted together, only the first follows the sleep. */
    if (since < caller->last_start)
        return 0;

    uint64_t elsewhere_ns = caller->last_result ? elapsed(caller->last_result + SAME_MOMENT_NS, since) : 0;
    return elsewhere_ns + elapsed(states->between_running_ns + states->between_waiting_ns, task->between_ns);
}

static void count_round(struct caller *caller, const struct task *task, const struct model *model)
{
    const struct task_states *states = &task->states;
    uint64_t sleep_ns = 0;

    if (caller->thread && states->has_between)
        sleep_ns = sleep_before(caller, task);
    else if (caller->last_result && caller->states.all_ns == 0)
        sleep_ns = elapsed(caller->last_result, task->start);
    if (sleep_ns >= LEAST_SLEEP_NS && caller->round.first_model)
        count_sleep(caller, sleep_ns);
    if (!caller->round.first_model)
        caller->round.first_model = model;
    caller->round.work_ns +=
        task_has_latency(task) ? task->result - task->start : span_length(task_working_span(task));
    caller->round.works_meanwhile |= task->late_ns >= LEAST_SLEEP_NS || task->start < caller->last_result;
    caller->last_start = task->start;
    caller->last_result = task->result;
}

static void count_states(struct caller *caller, const struct task *task)
{
    const struct task_states *states = &task->states;

    if (states->has_between) {
        caller->states.all_ns += task->between_ns;
        caller->states.running_ns += states->between_running_ns;
        caller->states.waiting_ns += states->between_waiting_ns;
        caller->states.wakeups_unseen |= task_has_latency(task) && !states->has_wait;
    }
    if (states->has_late) {
        caller->states.all_ns += task->late_ns;
        caller->states.running_ns += states->late_running_ns;
        caller->states.waiting_ns += states->late_waiting_ns;
    }
}

void callers_count_task(struct callers *callers, const struct task *task, const struct model *model)
{
    if (!task->start)
        return;

    struct span span = task_working_span(task);
    struct caller *caller = get_caller(callers, task->pid, 0);

    count_time(caller, task, model, span);
    count_round(caller, task, model);
    if (!task->thread)
        return;
    caller = get_caller(callers, task->pid, task->thread);
    count_time(caller, task, model, span);
    count_round(caller, task, model);
    count_states(caller, task);
}

void callers_count_stage(struct callers *callers, const struct stage *stage)
{
    struct caller *caller = table_get(&callers->by_thread, stage->track.pid, stage->track.thread);

    if (!caller || !caller->active.to || stage->role != STAGE_CAPTURE)
        return;
    /* The joiner holds stages back, so later tasks have usually come already. */
    struct span span = {stage->begin, stage->end};
    caller->skipped_frames += stage->dropped;
    caller->input_ns += span_overlap(span, caller->active);
    caller->later_input_ns += span_overlap(span, (struct span){caller->active.to, UINT64_MAX});
}

void callers_begin_capture(struct callers *callers)
{
    table_clear(&callers->failed_waits, NULL);
    array_for_each(entry, &callers->list) {
        struct caller *caller = *entry;

        caller->earlier_active_ns = caller_time_in_use(caller);
        caller->last_active = caller_last_span(caller);
        caller->later_input_ns = 0;
        caller->active = caller->failed_wait = (struct span){0};
        caller->last_result = 0;
        coverage_restart(&caller->in_tasks);
    }
}

void callers_free(struct callers *callers)
{
    table_clear(&callers->by_thread, free);
    table_clear(&callers->failed_waits, NULL);
    free(callers->list.items);
}
