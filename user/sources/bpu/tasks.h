/* The tasks of a process, and their steps (FCs and operators), that have not been sent on yet. */
#pragma once

#include "sources/bpu/state.h"

/* It begins now. `thread` is NULL if it really began before we saw it. */
struct live_task *task_begin(struct bpu_process *process, const struct bpu_thread *thread, bool hidden);
void task_add_model(struct bpu_process *process, struct live_task *task, uint64_t model);
/* An older task that had this handle must have been released unseen. */
void task_take_handle(struct bpu_process *process, struct live_task *task, uint64_t handle);
void task_set_request(struct bpu_process *process, struct live_task *task, int32_t priority, int64_t core_id,
                      int64_t custom_id);
/* The latency runs from now. */
void task_start(struct bpu_process *process, struct live_task *task, const struct bpu_thread *thread);
/* Takes the first outcome only. `waiter` is NULL if no call returned it. */
void task_set_outcome(struct bpu_process *process, struct live_task *task, int32_t status, uint64_t time,
                      struct bpu_thread *waiter);
/* The submit failed. */
void task_refuse(struct live_task *task, int32_t status);
/* Nothing more will be heard from its caller. It is sent on, and freed, once its steps have settled. */
void task_close(struct bpu_process *process, struct live_task *task);
/* Sends it as it stands. */
void task_send(struct bpu_process *process, const struct live_task *live, struct sink *sink);
/* Sends a call of the runtime as an ITEM_CALL that ends now, if the process is chosen. */
void call_send(const struct bpu_process *process, const struct bpu_thread *thread,
               const struct open_call *call, enum call_kind kind, int32_t status, const char *detail);

/* These return NULL if there is none. A handle no longer counts once its release has begun. */
struct live_task *tasks_find_by_handle(const struct bpu_process *process, uint64_t handle);
struct live_task *tasks_find_by_id(const struct bpu_process *process, int64_t id);

void tasks_send_finished(struct bpu_process *process);
void tasks_note_loss(struct bpu_process *process);
/* Gives up on those whose end has probably been missed. */
void tasks_expire(struct bpu_process *process);
/* At an exit or the capture's end, which was at `time`. Returns how many had no outcome. */
uint32_t tasks_end_all(struct bpu_process *process, uint64_t time);

bool task_has_running_step(const struct live_task *task);

/* Whether it can still take steps, as far as its caller knows. */
static inline bool task_is_working(const struct live_task *task)
{
    return task->task.start && !task->task.status && !task->task.release && !task->closed && !task->damaged;
}

/* It begins now, and has no task yet. */
struct pending_step *step_begin(struct bpu_process *process, const struct bpu_thread *thread,
                                enum step_kind kind, uint64_t key);
/* Moves it to the end of a task's steps, or with NULL to no task. A settled one without a task is freed. */
void step_give(struct pending_step *step, struct live_task *task);
/* The FC is now in the driver's queue, and may end some time before we hear of it. */
void step_hand_over(struct pending_step *fc, int core);
/* For one that is about to end. */
void step_set_core(struct pending_step *fc, int core);

/*
 * For a step that is known only to have ended by now. If another process's FC was handed over later and was
 * noticed only just before, then this one ran first and its own thread was slow to wake. Nothing tells
 * when one ended and the other began, so they get equal shares.
 */
uint64_t step_likely_end(const struct pending_step *step);

/* After these two, a step without a task may be gone. */
void step_end(struct pending_step *step, uint64_t end);
void step_abandon(struct pending_step *step);

/* Applies the queue rule to the FCs whose turn has come; with `all`, to every one that has ended. */
void steps_settle(struct bpu_device *device, bool all);
void step_send_unowned(const struct pending_step *step);
void step_send_run(const struct pending_step *fc);

static inline bool step_is_running(const struct pending_step *step)
{
    return step->state == STEP_RUNNING;
}
