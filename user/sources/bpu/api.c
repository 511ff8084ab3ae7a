#include "sources/bpu/api.h"

#include "sources/bpu/calls.h"
#include "sources/bpu/dnn1/dnn1.h"
#include "sources/bpu/errors.h"
#include "sources/bpu/program.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/ucp/ucp.h"

/* The return of its submit was lost, so this is the first that we hear of its handle. */
static struct live_task *find_without_handle(const struct program *program, const struct thread *thread)
{
    array_for_each(task, &program->tasks) {
        if (!(*task)->handle && (*task)->damaged && !(*task)->closed && (*task)->task.thread == thread->tid)
            return *task;
    }
    return NULL;
}

static struct live_task *find_or_meet(struct program *program, const struct thread *thread, uint64_t handle)
{
    struct live_task *task = tasks_find_by_handle(program, handle);

    if (task || !handle)
        return task;
    task = find_without_handle(program, thread);
    task = task ? task : task_begin(program, NULL, false);
    task->handle = handle;
    return task;
}

/* An unknown handle that the runtime does not know either was no task. */
static bool drop_if_imagined(struct program *program, struct live_task *task, int32_t status)
{
    if (!task->unseen || task->works.count > 0 || !error_is_misuse(status))
        return false;
    task_close(program, task);
    task->hidden = true;
    return true;
}

static void conclude(struct program *program, struct live_task *task, int32_t status, struct thread *waiter)
{
    if (task->task.status)
        return;
    if (program->dnn1)
        dnn1_review(program, task, status == 0);
    if (program->ucp)
        ucp_end_works(program, task);
    task_set_outcome(program, task, status, now_of(program), waiter);
}

static void enter_wait(struct program *program, struct thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread, event, now_of(program), event->value[0]);
    struct live_task *task = find_or_meet(program, thread, event->value[0]);

    if (!task)
        return;
    call->task_id = task->task.id;
    if (!task->task.asked)
        task->task.asked = now_of(program);
}

static void leave_wait(struct program *program, struct thread *thread, struct open_call *call, int32_t status)
{
    struct live_task *task = tasks_find_by_id(program, call->task_id);

    if (task && drop_if_imagined(program, task, status))
        call->task_id = NO_TASK;
    call_send(program, thread, call, CALL_WAIT, status, NULL);
    if (!task || error_is_misuse(status))
        return;
    task->timed_out = error_is_timeout(status);
    if (!task->timed_out)
        conclude(program, task, status, thread);
}

/* It is being released, and no wait or callback has told us how it went. */
static void conclude_unasked(struct program *program, struct live_task *task)
{
    if (program->dnn1 && (task->callback_set_at || task->unseen))
        dnn1_review(program, task, task->unseen || !task->timed_out);

    uint64_t done_at = program->dnn1 ? dnn1_done_at(program, task) : task->done_at;
    if (!done_at)
        program_suspect_unseen(program);
    else if (task->callback_set_at)
        task_set_outcome(program, task, 0, MAX(done_at, task->callback_set_at), NULL);
    else if (!task->timed_out)
        task->task.status = STATUS_OK;
    /* That it was done is itself a guess. */
    if (program->dnn1 && !task->callback_set_at)
        program_suspect_unseen(program);
}

static void enter_release(struct program *program, struct thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread, event, now_of(program), event->value[0]);
    struct live_task *task = call->is_inner ? NULL : find_or_meet(program, thread, event->value[0]);

    if (!task)
        return;
    call->task_id = task->task.id;
    if (!task->task.status && (task->task.start || task->unseen))
        conclude_unasked(program, task);
    task->task.release = now_of(program);
    if (program->dnn1)
        dnn1_note_release(program, task);
}

static void leave_release(struct program *program, struct thread *thread, struct open_call *call,
                          int32_t status)
{
    struct live_task *task = tasks_find_by_id(program, call->task_id);

    if (task && drop_if_imagined(program, task, status))
        call->task_id = NO_TASK;
    call_send(program, thread, call, CALL_RELEASE, status, NULL);
    if (task)
        task_close(program, task);
}

static void set_callback(struct program *program, struct thread *thread, uint64_t handle)
{
    struct live_task *task = find_or_meet(program, thread, handle);

    if (!task)
        return;
    task->callback_set_at = now_of(program);
    if (task->done_at)
        ucp_presume_callback(program, task);
}

/* A task that is also waited for can be released, and its handle used again, before its callback runs. */
static bool may_call_back(const struct program *program, const struct live_task *task)
{
    if (task->unseen || task->damaged)
        return true;
    return task->callback_set_at && task->task.start &&
           (task->done_at || !program->ucp || !program->ucp->sees_tasks_done);
}

static void take_callback(struct program *program, uint64_t handle, int32_t status)
{
    struct live_task *task = tasks_find_by_handle(program, handle);

    if (!task || !may_call_back(program, task))
        return;
    if (task->outcome_presumed) {
        task->outcome_presumed = false;
        task->task.status = NULL;
        task->task.result = 0;
    }
    conclude(program, task, status, NULL);
}

static void take_return(struct program *program, struct thread *thread, const struct event *event)
{
    int32_t status = returned_status(event);
    struct open_call call;

    if (event->type == (EVENT_MODEL_HANDLE | EVENT_RETURN) && status == 0 && event_text(event))
        program_name_model(program, event->value[1], event_text(event), false);
    if (!call_leave(thread, event, &call))
        return;
    if (call.type == EVENT_WAIT)
        leave_wait(program, thread, &call, status);
    else if (call.type == EVENT_RELEASE)
        leave_release(program, thread, &call, status);
    else if (call.type == EVENT_MODEL_LOAD)
        call_send(program, thread, &call, CALL_MODEL_LOAD, status, event_text(event));
}

/* After tail calls, one return ends several functions. */
static void leave_probed(struct program *program, struct thread *thread, const struct event *event)
{
    for (struct open_call call; call_leave(thread, event, &call);) {
        const char *name = program_address_name(program, call.subject);

        if (name)
            call_send(program, thread, &call, CALL_PROBE, 0, name);
    }
}

void api_take(struct program *program, struct thread *thread, const struct event *event)
{
    if (event->type == (EVENT_PROBE | EVENT_RETURN))
        leave_probed(program, thread, event);
    else if (event->type & EVENT_RETURN)
        take_return(program, thread, event);
    else if (event->type == EVENT_WAIT)
        enter_wait(program, thread, event);
    else if (event->type == EVENT_RELEASE)
        enter_release(program, thread, event);
    else if (event->type == EVENT_SET_CALLBACK)
        set_callback(program, thread, event->value[0]);
    else if (event->type == EVENT_CALLBACK)
        take_callback(program, event->value[0], (int32_t)event->value[1]);
    else if (event->type == EVENT_MODEL_LOAD || event->type == EVENT_PROBE)
        call_enter(thread, event, now_of(program), event->value[0]);
}
