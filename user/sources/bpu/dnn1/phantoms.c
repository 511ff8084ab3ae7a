#include "sources/bpu/dnn1/phantoms.h"

#include "sources/bpu/dnn1/guess.h"
#include "sources/bpu/program.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

struct live_task *phantom_begin(struct program *program)
{
    struct thread nobody = {0};
    size_t count = 0;

    array_for_each(task, &program->tasks)
        count += (*task)->is_phantom && !(*task)->closed;
    if (count >= LIVE_TASK_LIMIT)
        return NULL;

    struct live_task *phantom = task_begin(program, &nobody, true);
    phantom->is_phantom = true;
    phantom->task.start = program->watched_since;
    return phantom;
}

static void end_phantom(struct program *program, struct live_task *phantom)
{
    while (phantom->works.count > 0)
        work_give(phantom->works.items[0], NULL);
    task_close(program, phantom);
}

/* Of those with no running step, the one that was done last; if none seems done, the oldest. */
bool phantoms_account_for_one(struct program *program)
{
    struct live_task *best = NULL;

    array_for_each(task, &program->tasks) {
        if (!(*task)->is_phantom || (*task)->closed || task_has_running_work(*task))
            continue;
        if (!best || dnn1_done_at(program, *task) > dnn1_done_at(program, best))
            best = *task;
    }
    if (best)
        end_phantom(program, best);
    return best != NULL;
}

void phantoms_end_all(struct program *program)
{
    array_for_each(task, &program->tasks) {
        if ((*task)->is_phantom)
            end_phantom(program, *task);
    }
}

void dnn1_note_stray(struct program *program)
{
    array_for_each(task, &program->tasks) {
        array_for_each(work, &(*task)->works) {
            if ((*work)->pairing == PAIRING_EXACT && !(*task)->task.status) {
                (*work)->pinned = (*work)->by_input;
                (*work)->pairing = (*work)->by_input ? PAIRING_INPUT : PAIRING_ORDER;
            }
        }
    }
    program_suspect_unseen(program);
}
