/* The BPU as a source, and the calls that both runtimes share: waits, releases, callbacks and models. */
#include "sources/bpu/bpu.h"

#include <stdlib.h>

#include "sources/bpu/dnn1/dnn1.h"
#include "sources/bpu/errors.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/ucp/ucp.h"

/* The return of its submit was lost, so this is the first that we hear of its handle. */
static struct live_task *find_without_handle(const struct bpu_process *process,
                                             const struct bpu_thread *thread)
{
    array_for_each(task, &process->tasks) {
        if (!(*task)->handle && (*task)->damaged && !(*task)->closed &&
            (*task)->task.thread == thread->base->tid)
            return *task;
    }
    return NULL;
}

static struct live_task *find_or_begin(struct bpu_process *process, const struct bpu_thread *thread,
                                       uint64_t handle)
{
    struct live_task *task = tasks_find_by_handle(process, handle);

    if (task || !handle)
        return task;
    task = find_without_handle(process, thread);
    task = task ? task : task_begin(process, NULL, false);
    task->handle = handle;
    return task;
}

static void finish(struct bpu_process *process, struct live_task *task, int32_t status,
                   struct bpu_thread *waiter)
{
    if (task->task.status)
        return;
    if (process->dnn1)
        dnn1_check_result(process, task, status == 0);
    if (process->ucp)
        ucp_end_steps(process, task);
    task_set_outcome(process, task, status, now_of(process), waiter);
}

static void enter_wait(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread->base, event, event->value[0]);
    struct live_task *task = find_or_begin(process, thread, event->value[0]);

    if (!task)
        return;
    call->task_id = task->task.id;
    if (!task->task.asked)
        task->task.asked = now_of(process);
}

/* It is being released, and no wait or callback has told us how it went. */
static void finish_without_wait(struct bpu_process *process, struct live_task *task)
{
    if (process->dnn1 && (task->callback_set_at || task->unseen))
        dnn1_check_result(process, task, task->unseen || !task->timed_out);

    uint64_t done_at = process->dnn1 ? dnn1_done_at(process, task) : task->done_at;
    if (!done_at)
        suspect_unseen_task(process);
    else if (task->callback_set_at)
        task_set_outcome(process, task, 0, MAX(done_at, task->callback_set_at), NULL);
    else if (!task->timed_out)
        task->task.status = STATUS_OK;
    /* That it was done is itself a guess. */
    if (process->dnn1 && !task->callback_set_at)
        suspect_unseen_task(process);
}

static void enter_release(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread->base, event, event->value[0]);
    struct live_task *task = call->is_inner ? NULL : find_or_begin(process, thread, event->value[0]);

    if (!task)
        return;
    call->task_id = task->task.id;
    if (!task->task.status && (task->task.start || task->unseen))
        finish_without_wait(process, task);
    task->task.release = now_of(process);
    if (process->dnn1)
        dnn1_note_release(process, task);
}

static void leave_wait_or_release(struct bpu_process *process, struct bpu_thread *thread,
                                  const struct event *event)
{
    int32_t status = returned_status(event);
    struct open_call call;

    if (!call_leave(thread->base, event, &call))
        return;

    struct live_task *task = tasks_find_by_id(process, call.task_id);
    /* If the runtime rejects a handle that we never saw, it was not a task. */
    if (task && task->unseen && task->steps.count == 0 && error_is_misuse(status)) {
        task_close(process, task);
        task->hidden = true;
        call.task_id = NO_TASK;
    }
    call_send(process, thread, &call, call.type == EVENT_WAIT ? CALL_WAIT : CALL_RELEASE, status, NULL);
    if (task && call.type == EVENT_RELEASE) {
        task_close(process, task);
    } else if (task && !error_is_misuse(status)) {
        /* A wait that failed was time in the task, and not between tasks. */
        if (status && !task->hidden)
            thread->last_result = now_of(process);
        task->timed_out = error_is_timeout(status);
        if (!task->timed_out)
            finish(process, task, status, thread);
    }
}

static void set_callback(struct bpu_process *process, struct bpu_thread *thread, uint64_t handle)
{
    struct live_task *task = find_or_begin(process, thread, handle);

    if (!task)
        return;
    task->callback_set_at = now_of(process);
    if (task->done_at)
        ucp_presume_callback(process, task);
}

/* A task that is also waited for can be released, and its handle used again, before its callback runs. */
static bool may_call_back(const struct bpu_process *process, const struct live_task *task)
{
    if (task->unseen || task->damaged)
        return true;
    return task->callback_set_at && task->task.start &&
           (task->done_at || !process->ucp || !process->ucp->sees_tasks_done);
}

static void take_callback(struct bpu_process *process, uint64_t handle, int32_t status)
{
    struct live_task *task = tasks_find_by_handle(process, handle);

    if (!task || !may_call_back(process, task))
        return;
    if (task->outcome_presumed) {
        task->outcome_presumed = false;
        task->task.status = NULL;
        task->task.result = 0;
    }
    finish(process, task, status, NULL);
}

static void take_shared_call(struct bpu_process *process, struct bpu_thread *thread,
                             const struct event *event)
{
    struct open_call call;

    if (event->type == EVENT_WAIT)
        enter_wait(process, thread, event);
    else if (event->type == EVENT_RELEASE)
        enter_release(process, thread, event);
    else if (event->type == (EVENT_WAIT | EVENT_RETURN) || event->type == (EVENT_RELEASE | EVENT_RETURN))
        leave_wait_or_release(process, thread, event);
    else if (event->type == EVENT_SET_CALLBACK)
        set_callback(process, thread, event->value[0]);
    else if (event->type == EVENT_CALLBACK)
        take_callback(process, event->value[0], (int32_t)event->value[1]);
    else if (event->type == EVENT_MODEL_LOAD)
        call_enter(thread->base, event, event->value[0]);
    else if (event->type == (EVENT_MODEL_LOAD | EVENT_RETURN) && call_leave(thread->base, event, &call))
        call_send(process, thread, &call, CALL_MODEL_LOAD, returned_status(event), event_text(event));
    else if (event->type == (EVENT_MODEL_HANDLE | EVENT_RETURN) && !returned_status(event) &&
             event_text(event))
        address_name_set(process->base, TOLD_MODELS, event->value[1], event_text(event));
}

static void take_event(struct live_process *base, struct live_thread *base_thread, const struct event *event)
{
    struct bpu_process *process = state_of(base, &bpu_source);
    struct bpu_thread *thread = state_of(base_thread, &bpu_source);
    int type = event->type & ~EVENT_RETURN;

    /* Until all probes are live, the events show only pieces of tasks. */
    if (now_of(process) < base->attached_at && type != EVENT_MODEL_HANDLE)
        return;
    if (!thread->base) {
        thread->base = base_thread;
        thread->last_operator_task = NO_TASK;
        thread->completes_core = NO_CORE;
    }
    if (type == EVENT_MODEL_LOAD && process->ucp)
        ucp_note_model_load(process->ucp);
    if (type < EVENT_INFER)
        take_shared_call(process, thread, event);
    else if (type < EVENT_UCP_BUILD)
        dnn1_take(process, thread, event);
    else
        ucp_take(process, thread, event);
    tasks_send_finished(process);
}

static void take_note(struct decoder *decoder, const struct event *event)
{
    struct bpu_device *device = state_of(decoder, &bpu_source);
    struct live_process *base;

    if (event->type == NOTE_CORES_UNSURE)
        device->cores_unsure_until = decoder->now + event->value[0];
    else if ((base = decoder_get_process(decoder, event->pid, false)))
        address_name_set(base, event->value[1] ? GUESSED_MODELS : TOLD_MODELS, event->value[0],
                         event_text(event));
}

static void begin_process(struct live_process *base, bool seen_from_start)
{
    struct bpu_process *process = state_of(base, &bpu_source);

    *process = (struct bpu_process){
        .base = base, .decoder = base->decoder, .device = state_of(base->decoder, &bpu_source)};
    if (!seen_from_start)
        suspect_unseen_task(process);
}

static uint32_t end_process(struct live_process *base, uint64_t time)
{
    struct bpu_process *process = state_of(base, &bpu_source);
    uint32_t unfinished = tasks_end_all(process, time);

    dnn1_free(process->dnn1);
    ucp_free(process->ucp);
    free(process->tasks.items);
    free(process->running.items);
    return unfinished;
}

static void note_gap(struct live_process *base)
{
    struct bpu_process *process = state_of(base, &bpu_source);

    tasks_note_loss(process);
    if (process->dnn1)
        dnn1_note_loss(process->dnn1);
    if (process->ucp)
        ucp_note_loss(process->ucp);
}

static void tick(struct decoder *decoder)
{
    steps_settle(state_of(decoder, &bpu_source), false);
}

static void tick_process(struct live_process *base, bool expires)
{
    if (expires)
        tasks_expire(state_of(base, &bpu_source));
    tasks_send_finished(state_of(base, &bpu_source));
}

static void show_live(struct live_process *base, struct sink *sink)
{
    struct bpu_process *process = state_of(base, &bpu_source);

    array_for_each(task, &process->tasks)
        task_send(process, *task, sink);
}

static void end_decoder(struct decoder *decoder)
{
    struct bpu_device *device = state_of(decoder, &bpu_source);

    free(device->ended.items);
    free(device->unread_fcs.items);
    free(device->steps.items);
}

const struct source bpu_source = {
    .probes = &bpu_probes,
    .look_up = bpu_look_up,
    .lookup_state_size = sizeof(struct name_place),
    .types = {{EVENT_MODEL_LOAD, EVENT_CALLBACK},
              {EVENT_INFER, EVENT_DRIVER_READ},
              {EVENT_UCP_BUILD, EVENT_UCP_RELEASE},
              {NOTE_MODEL_NAME, NOTE_MODEL_NAME},
              {NOTE_CORES_UNSURE, NOTE_CORES_UNSURE}},
    .decoder_state_size = sizeof(struct bpu_device),
    .process_state_size = sizeof(struct bpu_process),
    .thread_state_size = sizeof(struct bpu_thread),
    .take_event = take_event,
    .take_note = take_note,
    .begin_process = begin_process,
    .end_process = end_process,
    .note_gap = note_gap,
    .tick = tick,
    .tick_process = tick_process,
    .show_live = show_live,
    .end_decoder = end_decoder,
};
