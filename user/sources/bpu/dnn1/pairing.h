/* How the files of this folder find the task that owns a step. */
#pragma once

#include "sources/bpu/dnn1/dnn1.h"

#define SWAP_DEPTH_LIMIT 16

struct owner_hints {
    const struct prepared_fc *prepared; /* these two may be NULL */
    struct live_task *same_owner_as;
    int64_t custom_id;   /* in an operator's last argument, which may be unrelated */
    int64_t nearby_task; /* whose submit the thread is in, or whose operator it has just run; or NO_TASK */
};

void dnn1_assign(struct bpu_process *process, struct pending_step *step, const struct owner_hints *hints);
/* The task's steps from `first` on are not its own: guesses again. */
void dnn1_reassign(struct bpu_process *process, struct live_task *task, size_t first);
/* The steps that it got by its input become guesses. */
void dnn1_doubt_inputs(struct live_task *task);

/* Whether the step is an FC on one core, and the task asked for another. Requests count cores from 1. */
static inline bool is_on_other_core(const struct live_task *task, const struct pending_step *step)
{
    return step->step.core != NO_CORE && task->task.core_id > 0 && task->task.core_id != step->step.core + 1;
}

bool dnn1_has_input(const struct live_task *task, uint64_t address);

/* Where it stands in its model if none of its steps was guessed; else 0. */
uint64_t dnn1_sure_place(const struct live_task *task);
/* Since when the task's first `count` steps have all been known to be over; UINT64_MAX if they are not. */
uint64_t dnn1_ready_at(const struct live_task *task, size_t count);

/*
 * Fixes a wrong guess by swapping two tasks' latest steps, where either could have taken the other's. It
 * takes the smallest swap, of at most `depth` steps each way, that makes `task` ready for a step of that
 * signature or for TASK_END. False if there is none.
 */
bool dnn1_swap_steps(struct bpu_process *process, struct live_task *task, uint64_t signature, size_t depth);

/* Unseen tasks may remain, but once one that began after their last sign is over, guesses ignore them. */
static inline bool placeholders_are_expected(const struct bpu_process *process)
{
    return process->maybe_unseen && process->dnn1->latest_finished_start < process->unseen_at;
}

/* NULL if there are too many. */
struct live_task *placeholder_begin(struct bpu_process *process);
/* An unseen task is over. False if no placeholder seems to be that task. */
bool placeholders_end_one(struct bpu_process *process);
void placeholders_end_all(struct bpu_process *process);

/* A step ended that we did not see begin, or that no task can own: nothing recent is `exact` any more. */
void dnn1_note_unowned_step(struct bpu_process *process);
