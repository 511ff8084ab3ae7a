#include "sources/bpu/dnn1/guess.h"

#include "sources/bpu/dnn1/phantoms.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

/* Worst first. */
enum fit {
    FIT_NONE,
    FIT_BUSY,
    FIT_LIKELY_BUT_BUSY,
    FIT_UNLIKELY,
    FIT_SAME_KIND, /* nothing is known, but segments and operators mostly take turns */
    FIT_UNKNOWN,
    FIT_LIKELY,
};

struct candidate {
    struct live_task *task;
    enum fit fit;
    bool is_nearby;
    uint64_t ready_at;
};

uint64_t dnn1_ready_at(const struct live_task *task, size_t count)
{
    uint64_t ready_at = task->task.start;

    for (size_t i = 0; i < count; i++) {
        const struct work *work = task->works.items[i];

        ready_at = work_is_running(work) ? UINT64_MAX : MAX(ready_at, work->step.noticed);
    }
    return ready_at;
}

uint64_t dnn1_sure_place(const struct live_task *task)
{
    array_for_each(work, &task->works) {
        if (!(*work)->pinned)
            return 0;
    }
    return place_of(task, task->works.count);
}

uint64_t dnn1_done_at(const struct bpu_process *process, const struct live_task *task)
{
    size_t count = task->works.count;

    if (count == 0 || task_has_running_work(task) ||
        transitions_judge(&process->dnn1->transitions, place_of(task, count), TASK_END) == UNLIKELY)
        return 0;
    return dnn1_ready_at(task, count);
}

static enum fit fit_of(const struct dnn1 *dnn1, const struct candidate *candidate, const struct work *work)
{
    const struct live_task *task = candidate->task;
    size_t count = task->works.count;
    uint64_t place = place_of(task, count);
    enum likelihood likelihood = transitions_judge(&dnn1->transitions, place, work->signature);
    bool ready = candidate->ready_at <= work->step.begin;

    if (task->task.start > work->step.begin ||
        (count > 0 && task->works.items[count - 1]->step.begin > work->step.begin))
        return FIT_NONE;
    if (likelihood == LIKELY)
        return ready ? FIT_LIKELY : FIT_LIKELY_BUT_BUSY;
    if (!ready)
        return FIT_BUSY;
    if (likelihood == UNLIKELY)
        return FIT_UNLIKELY;
    return count > 0 && task->works.items[count - 1]->step.kind == work->step.kind ? FIT_SAME_KIND
                                                                                   : FIT_UNKNOWN;
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
    const struct task *first = &a->task->task, *second = &b->task->task;

    if (a->fit != b->fit)
        return a->fit > b->fit;
    if (a->is_nearby != b->is_nearby)
        return a->is_nearby;
    if (a->task->works.count != b->task->works.count || a->task->is_phantom || b->task->is_phantom)
        return a->ready_at < b->ready_at;
    if (first->priority != second->priority)
        return first->priority > second->priority;
    if (first->custom_id != second->custom_id)
        return first->custom_id < second->custom_id;
    return first->start < second->start;
}

struct live_task *dnn1_guess(const struct bpu_process *process, const struct work *work, int64_t nearby_task,
                             task_filter *filter, const void *context)
{
    struct candidate best = {0};

    array_for_each(task, &process->tasks) {
        if (!task_is_working(*task) || (filter && !filter(*task, context)))
            continue;

        struct candidate candidate = {*task, FIT_NONE, (*task)->task.id == nearby_task,
                                      dnn1_ready_at(*task, (*task)->works.count)};
        candidate.fit = fit_of(process->dnn1, &candidate, work);
        if (candidate.fit != FIT_NONE && (!best.task || is_better(&candidate, &best)))
            best = candidate;
    }
    return best.fit < FIT_UNLIKELY && phantoms_are_expected(process) ? NULL : best.task;
}
