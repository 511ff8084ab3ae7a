#include "sources/bpu/ucp/ucp.h"

#include <stdlib.h>
#include <string.h>

#include "sources/bpu/tasks.h"
#include "sources/bpu/ucp/operators.h"
#include "sources/bpu/works.h"

/* In hbUCPSchedParam. */
#define SCHED_PRIORITY 0
#define SCHED_CUSTOM_ID 8
#define SCHED_BACKEND 16
#define BACKEND_BPU_CORES 0xf

static struct live_task *find_unstarted(const struct bpu_process *process, uint64_t handle)
{
    struct live_task *task = tasks_find_by_handle(process, handle);

    return task && !task->task.start && !task->task.status && !(task->unseen && task->works.count) ? task
                                                                                                   : NULL;
}

static struct live_task *task_being_built(const struct bpu_process *process, const struct bpu_thread *thread)
{
    const struct open_call *call = call_around(thread->base, EVENT_UCP_BUILD);

    return call ? tasks_find_by_id(process, call->task_id) : NULL;
}

static void enter_build(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread->base, event, event->value[2]);
    struct live_task *task = find_unstarted(process, event->value[1]);

    if (call->is_inner)
        return;
    if (!task) {
        task = task_begin(process, thread, false);
        task->unseen = event->value[1] && process->maybe_unseen; /* it adds to one that we missed */
    }
    call->task_id = task->task.id;
    if (!task->unseen)
        task_add_model(process, task, event->value[2]);
    task->synchronous = event->value[0] == 0;
    if (task->synchronous)
        task_start(process, task, thread);
}

static void end_synchronous(struct bpu_process *process, struct bpu_thread *thread, struct live_task *task,
                            int32_t status)
{
    uint64_t result = task->task.release ? task->task.release : now_of(process);

    ucp_end_works(process, task);
    task_set_outcome(process, task, status, result, thread);
    task->task.release = result;
    task->task.submit_shown = true;
    task_close(process, task);
}

static void leave_build(struct bpu_process *process, struct bpu_thread *thread, const struct open_call *call,
                        const struct event *event)
{
    struct live_task *task = tasks_find_by_id(process, call->task_id);
    int32_t status = returned_status(event);

    if (!task)
        return;
    if (task->synchronous || status != 0)
        call_send(process, thread, call, CALL_SUBMIT, status, NULL);
    if (status != 0 && task->model_count <= 1 && task->works.count == 0 && !task->task.release) {
        task_refuse(task, status);
        task_close(process, task);
    } else if (task->synchronous) {
        end_synchronous(process, thread, task, status);
    } else if (status == 0) {
        task_take_handle(process, task, event->value[1]);
    }
}

static void add_model(struct bpu_process *process, struct bpu_thread *thread, uint64_t handle, uint64_t model)
{
    struct live_task *task = task_being_built(process, thread);

    if (!task) {
        task = find_unstarted(process, handle);
        /* After a loss, the handle may have gone to another task. */
        task = task && !task->damaged ? task : task_begin(process, thread, false);
        task_add_model(process, task, model);
    }
    task_take_handle(process, task, handle);
}

static void enter_submit(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread->base, event, event->value[0]);
    struct live_task *task = find_unstarted(process, event->value[0]);

    if (call->is_inner || !event->value[0])
        return;
    if (!task) {
        const struct live_task *older = tasks_find_by_handle(process, event->value[0]);

        task = task_begin(process, thread, false);
        if (older && older->task.refused) { /* another try */
            task->task.model = older->task.model;
            task->model_count = older->model_count;
        } else { /* unless it turns out to be no inference, it was built before we looked */
            task->unseen = elapsed(process->base->watched_since, now_of(process)) < NS_PER_S;
        }
        task_take_handle(process, task, event->value[0]);
    }
    call->task_id = task->task.id;
    if (event->value[1])
        task_set_request(process, task, event_int(event, SCHED_PRIORITY),
                         (int64_t)(event_word(event, SCHED_BACKEND) & BACKEND_BPU_CORES),
                         (int64_t)event_word(event, SCHED_CUSTOM_ID));
    task_start(process, task, thread);
}

static void leave_submit(struct bpu_process *process, struct bpu_thread *thread, const struct open_call *call,
                         int32_t status)
{
    struct live_task *task = tasks_find_by_id(process, call->task_id);

    call_send(process, thread, call, CALL_SUBMIT, status, NULL);
    if (!task)
        return;
    task->task.submit_shown = !call->before_loss;
    if (status != 0)
        task_refuse(task, status);
}

/* The runtime's own submit, which the calls that wait and release inside also pass through. */
static void schedule(struct bpu_process *process, struct bpu_thread *thread, uint64_t handle,
                     const char *kind)
{
    const struct open_call *submit = call_around(thread->base, EVENT_UCP_SUBMIT);
    struct live_task *task =
        submit ? tasks_find_by_id(process, submit->task_id) : task_being_built(process, thread);

    if (!task) {
        bool is_housekeeping =
            call_around(thread->base, EVENT_MODEL_LOAD) || (kind && strstr(kind, "DNNModel"));

        task = find_unstarted(process, handle);
        task = task ? task : task_begin(process, thread, is_housekeeping);
        task_start(process, task, thread);
    }
    if (!submit)
        task_take_handle(process, task, handle);
    if (task->model_count > 0 || !kind)
        return;
    task->unseen = strcmp(kind, "DNNTask") == 0;
    if (!task->unseen)
        task->task.model = kind;
}

static void take_task_done(struct bpu_process *process, uint64_t handle)
{
    struct live_task *task = ucp_find_started(process, handle);

    process->ucp->sees_tasks_done = true;
    if (!task)
        return;
    ucp_end_works(process, task);
    task->done_at = now_of(process);
    if (task->callback_set_at && !task->task.release)
        ucp_presume_callback(process, task);
}

void ucp_presume_callback(struct bpu_process *process, struct live_task *task)
{
    task->outcome_presumed = !task->task.status;
    task_set_outcome(process, task, task->operator_error, now_of(process), NULL);
}

static void release_inside(struct bpu_process *process, const struct bpu_thread *thread, uint64_t handle)
{
    struct live_task *task =
        call_around(thread->base, EVENT_RELEASE) ? NULL : tasks_find_by_handle(process, handle);

    if (!task)
        return;
    task->task.release = now_of(process);
    if (task->synchronous)
        return;
    if (task->done_at || !task_has_running_work(task))
        task_set_outcome(process, task, task->operator_error, now_of(process), NULL);
    task_close(process, task);
}

void ucp_end_works(struct bpu_process *process, struct live_task *task)
{
    array_for_each(work, &task->works) {
        if (work_is_running(*work))
            ucp_end_operator(process, *work);
    }
}

static void take_return(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct open_call call;

    if (!call_leave(thread->base, event, &call))
        return;
    if (call.type == EVENT_UCP_BUILD)
        leave_build(process, thread, &call, event);
    else
        leave_submit(process, thread, &call, returned_status(event));
}

void ucp_take(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    if (!process->ucp)
        process->ucp = allocate(sizeof(*process->ucp));
    switch (event->type) {
    case EVENT_UCP_BUILD:
        enter_build(process, thread, event);
        break;
    case EVENT_UCP_ADD_MODEL:
        add_model(process, thread, event->value[0], event->value[1]);
        break;
    case EVENT_UCP_SUBMIT:
        enter_submit(process, thread, event);
        break;
    case EVENT_UCP_BUILD | EVENT_RETURN:
    case EVENT_UCP_SUBMIT | EVENT_RETURN:
        take_return(process, thread, event);
        break;
    case EVENT_UCP_SCHEDULE:
        schedule(process, thread, event->value[0],
                 address_name(process->base, NOTE_ADDRESS_NAME, event->value[1]));
        break;
    case EVENT_UCP_TASK_DONE:
        take_task_done(process, event->value[0]);
        break;
    case EVENT_UCP_RELEASE:
        release_inside(process, thread, event->value[0]);
        break;
    default:
        ucp_take_operator_event(process, thread, event);
    }
}

void ucp_note_model_load(struct ucp *ucp)
{
    ucp->layout.core_count = 0;
}

void ucp_note_loss(struct ucp *ucp)
{
    ucp->ready.count = 0;
}

void ucp_free(struct ucp *ucp)
{
    if (ucp)
        free(ucp->ready.items);
    free(ucp);
}
