/* The tasks of a process that have not been sent on yet. */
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
/* Nothing more will be heard from its caller. It is sent on, and freed, once its works have settled. */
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

bool task_has_running_work(const struct live_task *task);

/* Whether it can still take steps, as far as its caller knows. */
static inline bool task_is_working(const struct live_task *task)
{
    return task->task.start && !task->task.status && !task->task.release && !task->closed && !task->damaged;
}
