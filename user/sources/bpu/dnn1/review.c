/* A task's last step ends before its wait returns, so a guess that breaks this is wrong, and is fixed. */
#include "sources/bpu/dnn1/guess.h"
#include "sources/bpu/dnn1/owner.h"
#include "sources/bpu/dnn1/phantoms.h"
#include "sources/bpu/dnn1/trade.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

#define SHIFT_EVIDENCE 24
#define UNSEEN_LIFE_NS (2 * NS_PER_S)

static void shed_running_works(struct bpu_process *process, struct live_task *task, bool succeeded)
{
    for (size_t i = 0; i < task->works.count; i++) {
        struct work *work = task->works.items[i];

        if (work_is_running(work) && !work->pinned && (succeeded || work->step.kind == STEP_FC))
            dnn1_reassign(process, task, i);
        else if (work_is_running(work) && work->step.kind == STEP_OPERATOR)
            work_abandon(work);
    }
}

/* Soon after an unseen task was about, steps that are not the model's usual ones may be that task's. */
static void doubt_if_unusual(struct bpu_process *process, struct live_task *task)
{
    uint64_t place = place_of(task, 0);
    bool unusual = task_has_running_work(task);

    array_for_each(work, &task->works) {
        unusual |= process->unseen_at && elapsed(process->unseen_at, task->task.start) < UNSEEN_LIFE_NS &&
                   transitions_judge(&process->dnn1->transitions, place, (*work)->signature) == UNLIKELY;
        place = place_after(place, *work);
    }
    if (unusual)
        dnn1_note_stray(process);
}

/*
 * If one task took the steps of an unseen or a delayed task, each after it takes those of the one before,
 * and no rule is broken. But then, at every result, another task seems to be done while its caller goes on
 * waiting. Callers that are kept from the CPU look the same for a while, so it takes a long run of those.
 */
static void undo_shift(struct bpu_process *process, struct live_task *task)
{
    struct dnn1 *dnn1 = process->dnn1;
    uint64_t done_at = dnn1_done_at(process, task);
    bool is_out_of_step = false;

    array_for_each(other, &process->tasks) {
        is_out_of_step |= done_at && task_is_working(*other) && (*other)->task.asked &&
                          dnn1_done_at(process, *other) > done_at;
    }
    dnn1->results_out_of_step = is_out_of_step ? dnn1->results_out_of_step + 1 : 0;
    if (dnn1->results_out_of_step < SHIFT_EVIDENCE || task->works.items[task->works.count - 1]->pinned)
        return;
    dnn1->results_out_of_step = SHIFT_EVIDENCE / 2;
    while (task->works.count > 0 && !task->works.items[task->works.count - 1]->pinned)
        work_give(task->works.items[task->works.count - 1], NULL);
}

static bool is_exact(const struct live_task *task)
{
    return task->works.count > 0 && task->works.items[task->works.count - 1]->pairing == PAIRING_EXACT;
}

void dnn1_review(struct bpu_process *process, struct live_task *task, bool succeeded)
{
    struct dnn1 *dnn1 = process->dnn1;
    bool is_stranger = task->unseen || task->damaged;

    if (succeeded)
        transitions_note_result(&dnn1->transitions,
                                process->maybe_unseen || !is_exact(task) ? 0 : dnn1_sure_place(task));
    if (is_stranger && phantoms_account_for_one(process))
        return;
    if (succeeded && !is_stranger)
        undo_shift(process, task);
    if (succeeded && !dnn1_done_at(process, task))
        dnn1_trade_for(process, task, TASK_END, DEEPEST_TRADE);
    if (succeeded && !is_stranger && is_exact(task))
        doubt_if_unusual(process, task);
    shed_running_works(process, task, succeeded);
    if (!succeeded || is_stranger)
        return;
    dnn1->latest_finished_start = MAX(dnn1->latest_finished_start, task->task.start);
    if (process->maybe_unseen && !phantoms_are_expected(process))
        phantoms_end_all(process);
}
