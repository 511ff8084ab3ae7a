#include "sources/bpu/dnn1/phantoms.h"

#include "sources/bpu/dnn1/guess.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

struct live_task *phantom_begin(struct bpu_process *process)
{
    struct bpu_thread nobody = {.base = &(struct live_thread){0}};
    size_t count = 0;

    array_for_each(task, &process->tasks)
        count += (*task)->is_phantom && !(*task)->closed;
    if (count >= LIVE_TASK_LIMIT)
        return NULL;

    struct live_task *phantom = task_begin(process, &nobody, true);
    phantom->is_phantom = true;
    phantom->task.start = process->base->watched_since;
    return phantom;
}

static void end_phantom(struct bpu_process *process, struct live_task *phantom)
{
    while (phantom->works.count > 0)
        work_give(phantom->works.items[0], NULL);
    task_close(process, phantom);
}

/* Of those with no running step, the one that was done last; if none seems done, the oldest. */
bool phantoms_account_for_one(struct bpu_process *process)
{
    struct live_task *best = NULL;

    array_for_each(task, &process->tasks) {
        if (!(*task)->is_phantom || (*task)->closed || task_has_running_work(*task))
            continue;
        if (!best || dnn1_done_at(process, *task) > dnn1_done_at(process, best))
            best = *task;
    }
    if (best)
        end_phantom(process, best);
    return best != NULL;
}

void phantoms_end_all(struct bpu_process *process)
{
    array_for_each(task, &process->tasks) {
        if ((*task)->is_phantom)
            end_phantom(process, *task);
    }
}

void dnn1_note_stray(struct bpu_process *process)
{
    array_for_each(task, &process->tasks) {
        array_for_each(work, &(*task)->works) {
            if ((*work)->pairing == PAIRING_EXACT && !(*task)->task.status) {
                (*work)->pinned = (*work)->by_input;
                (*work)->pairing = (*work)->by_input ? PAIRING_INPUT : PAIRING_ORDER;
            }
        }
    }
    suspect_unseen_task(process);
}
