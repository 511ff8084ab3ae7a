/*
 * After a late attach or a loss, tasks that we never saw start go on taking steps. A phantom stands in for
 * each, so that its steps are not given to a task that we know.
 */
#pragma once

#include "sources/bpu/dnn1/dnn1.h"

/* Unseen tasks may remain, but once one that began after their last sign is over, guesses ignore them. */
static inline bool phantoms_are_expected(const struct bpu_process *process)
{
    return process->maybe_unseen && process->dnn1->latest_finished_start < process->unseen_at;
}

/* NULL if there are too many. */
struct live_task *phantom_begin(struct bpu_process *process);
/* An unseen task is over. False if no phantom seems to be that task. */
bool phantoms_account_for_one(struct bpu_process *process);
void phantoms_end_all(struct bpu_process *process);

/* A step ended that we did not see begin, or that no task can own: nothing recent is `exact` any more. */
void dnn1_note_stray(struct bpu_process *process);
