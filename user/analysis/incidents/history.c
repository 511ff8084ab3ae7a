#include "analysis/incidents/history.h"

static enum outcome outcome_of(const struct task *task)
{
    enum status_kind kind = task_status_kind(task);

    if (kind == KIND_ERROR || kind == KIND_TIMEOUT)
        return kind == KIND_ERROR ? OUTCOME_FAILED : OUTCOME_TIMED_OUT;
    if (kind != KIND_PARTIAL)
        return kind == KIND_OK && task_has_latency(task) ? OUTCOME_RESULT : OUTCOME_UNKNOWN;
    if (task->step_count && !task->steps[task->step_count - 1].end)
        return OUTCOME_STUCK;
    return task->result || task->release ? OUTCOME_UNKNOWN : OUTCOME_STUCK;
}

/* A task that is never released lasts until the capture ends, which says nothing of its work. */
static uint64_t finish_of(const struct task *task, enum outcome outcome)
{
    uint64_t finish = MAX(MAX(task->release, task->failed_at), task_start_or_begin(task));

    if (task_has_latency(task))
        return task->result;
    if (outcome == OUTCOME_STUCK)
        return MAX(finish, task->end);
    for (size_t i = 0; i < task->step_count; i++)
        finish = MAX(finish, task->steps[i].end);
    return finish;
}

static void remember_steps(struct history *history, struct past_task *past, const struct task *task)
{
    past->first_step = history->step_count;
    past->step_count = MIN(task->step_count, MODEL_STEP_LIMIT);
    for (const struct step *step = task->steps; step < task->steps + past->step_count; step++) {
        history->steps[history->step_count++ % STEPS_KEPT] = (struct past_step){
            .begin = step->begin,
            .start = MAX(step->begin, step->start),
            .end = step->end ? step->end : past->span.to,
            .name = step->kind == STEP_FC ? NULL : step->name,
            .core = step->kind == STEP_FC ? step->core : NO_CORE,
            .finished = step->end,
            .ends_when_noticed = step->end && step->noticed <= step->end,
        };
    }
}

struct past_task *history_add(struct history *history, const struct task *task, struct model *model)
{
    uint64_t start = task_start_or_begin(task), place = history->task_count++;
    enum outcome outcome = outcome_of(task);

    for (; place > history->checked_count && history_task(history, place - 1)->span.from > start; place--)
        history->tasks[place % TASKS_KEPT] = *history_task(history, place - 1);

    struct past_task *past = &history->tasks[place % TASKS_KEPT];
    *past = (struct past_task){
        .model = model,
        .status = task->status,
        .id = task->id,
        .custom_id = task->custom_id,
        .span = {start, finish_of(task, outcome)},
        .pid = task->pid,
        .thread = task->thread,
        .late_ns = task->late_ns,
        .between_ns = task->between_ns,
        .states = task->states,
        .outcome = outcome,
        .has_parts = task_has_parts(task),
        .has_request = task->has_request,
        .refused = task->refused,
    };
    for (enum part part = 0; past->has_parts && part < PART_COUNT; part++)
        past->part_ns[part] = task->part_ns[part];
    remember_steps(history, past, task);
    return past;
}

const struct past_step *history_step(const struct history *history, const struct past_task *task,
                                     size_t index)
{
    if (index >= task->step_count || history->step_count - task->first_step > STEPS_KEPT)
        return NULL;
    return &history->steps[(task->first_step + index) % STEPS_KEPT];
}

const struct past_task *history_find(const struct history *history, uint32_t pid, int64_t id)
{
    for (uint64_t number = history->task_count; number > history_oldest(history); number--) {
        const struct past_task *task = history_task(history, number - 1);

        if (task->id == id && task->pid == pid)
            return task;
    }
    return NULL;
}
