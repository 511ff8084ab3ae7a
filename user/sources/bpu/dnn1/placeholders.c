/*
 * After a late attach or a loss, tasks that we never saw start go on taking steps. A placeholder stands in
 * for each, so that its steps are not given to a task that we know.
 */
#include "sources/bpu/dnn1/pairing.h"
#include "sources/bpu/tasks.h"

struct live_task *placeholder_begin(struct bpu_process *process)
{
    struct bpu_thread nobody = {.base = &(struct live_thread){0}};
    size_t count = 0;

    array_for_each(task, &process->tasks)
        count += (*task)->is_placeholder && !(*task)->closed;
    if (count >= LIVE_TASK_LIMIT)
        return NULL;

    struct live_task *placeholder = task_begin(process, &nobody, true);
    placeholder->is_placeholder = true;
    placeholder->task.start = process->base->watched_since;
    return placeholder;
}

static void end_placeholder(struct bpu_process *process, struct live_task *placeholder)
{
    while (placeholder->steps.count > 0)
        step_give(placeholder->steps.items[0], NULL);
    task_close(process, placeholder);
}

/* Of those with no running step, the one that was done last; if none seems done, the oldest. */
bool placeholders_end_one(struct bpu_process *process)
{
    struct live_task *best = NULL;

    array_for_each(task, &process->tasks) {
        if (!(*task)->is_placeholder || (*task)->closed || task_has_running_step(*task))
            continue;
        if (!best || dnn1_done_at(process, *task) > dnn1_done_at(process, best))
            best = *task;
    }
    if (best)
        end_placeholder(process, best);
    return best != NULL;
}

void placeholders_end_all(struct bpu_process *process)
{
    array_for_each(task, &process->tasks) {
        if ((*task)->is_placeholder)
            end_placeholder(process, *task);
    }
}

void dnn1_note_unowned_step(struct bpu_process *process)
{
    array_for_each(task, &process->tasks) {
        array_for_each(step, &(*task)->steps) {
            if ((*step)->pairing == PAIRING_EXACT && !(*task)->task.status) {
                (*step)->pinned = (*step)->by_input;
                (*step)->pairing = (*step)->by_input ? PAIRING_INPUT : PAIRING_ORDER;
            }
        }
    }
    suspect_unseen_task(process);
}
