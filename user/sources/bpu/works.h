/* The life of FCs and operators, and the order in which FCs get their time on a core. */
#pragma once

#include "sources/bpu/state.h"

/* It begins now, and has no task yet. */
struct work *work_begin(struct bpu_process *process, const struct bpu_thread *thread, enum step_kind kind,
                        uint64_t key);
/* Moves it to the end of a task's works, or with NULL to no task. A settled one without a task is freed. */
void work_give(struct work *work, struct live_task *task);
/* The FC is now in the driver's queue, and may end some time before we hear of it. */
void work_hand_over(struct work *fc, int core);
/* For one that is about to end. */
void work_set_core(struct work *fc, int core);

/*
 * For a work that is known only to have ended by now. If another process's FC was handed over later and was
 * noticed only just before, then this one ran first and its own thread was slow to wake. Nothing tells
 * when one ended and the other began, so they get equal shares.
 */
uint64_t work_likely_end(const struct work *work);

/* After these two, a work without a task may be gone. */
void work_end(struct work *work, uint64_t end);
void work_abandon(struct work *work);

/* Applies the queue rule to the FCs whose turn has come; with `all`, to every one that has ended. */
void works_settle(struct bpu_device *device, bool all);
void work_send_loose(const struct work *work);
void work_send_run(const struct work *fc);

static inline bool work_is_running(const struct work *work)
{
    return work->state == WORK_RUNNING;
}
