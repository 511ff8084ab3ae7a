#include "sources/bpu/ucp/ucp.h"

#include <stdlib.h>
#include <string.h>

#include "sources/bpu/calls.h"
#include "sources/bpu/program.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/ucp/operators.h"
#include "sources/bpu/works.h"

/* In hbUCPSchedParam. */
#define SCHED_PRIORITY 0
#define SCHED_CUSTOM_ID 8
#define SCHED_BACKEND 16
#define BACKEND_BPU_CORES 0xf

static struct live_task *find_unstarted(const struct program *program, uint64_t handle)
{
    struct live_task *task = tasks_find_by_handle(program, handle);

    return task && !task->task.start && !task->task.status && !(task->unseen && task->works.count) ? task
                                                                                                   : NULL;
}

static struct live_task *task_being_built(const struct program *program, const struct thread *thread)
{
    const struct open_call *call = call_around(thread, EVENT_UCP_BUILD);

    return call ? tasks_find_by_id(program, call->task_id) : NULL;
}

static void enter_build(struct program *program, struct thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread, event, now_of(program), event->value[2]);
    struct live_task *task = find_unstarted(program, event->value[1]);

    if (call->is_inner)
        return;
    if (!task) {
        task = task_begin(program, thread, false);
        task->unseen = event->value[1] && program->maybe_unseen; /* it adds to one that we missed */
    }
    call->task_id = task->task.id;
    if (!task->unseen)
        task_add_model(program, task, event->value[2]);
    task->synchronous = event->value[0] == 0;
    if (task->synchronous)
        task_start(program, task, thread);
}

static void end_synchronous(struct program *program, struct thread *thread, struct live_task *task,
                            int32_t status)
{
    uint64_t result = task->task.release ? task->task.release : now_of(program);

    ucp_end_works(program, task);
    task_set_outcome(program, task, status, result, thread);
    task->task.release = result;
    task->task.submit_shown = true;
    task_close(program, task);
}

static void leave_build(struct program *program, struct thread *thread, const struct open_call *call,
                        const struct event *event)
{
    struct live_task *task = tasks_find_by_id(program, call->task_id);
    int32_t status = returned_status(event);

    if (!task)
        return;
    if (task->synchronous || status != 0)
        call_send(program, thread, call, CALL_SUBMIT, status, NULL);
    if (status != 0 && task->model_count <= 1 && task->works.count == 0 && !task->task.release) {
        task_refuse(task, status);
        task_close(program, task);
    } else if (task->synchronous) {
        end_synchronous(program, thread, task, status);
    } else if (status == 0) {
        task_take_handle(program, task, event->value[1]);
    }
}

static void add_model(struct program *program, struct thread *thread, uint64_t handle, uint64_t model)
{
    struct live_task *task = task_being_built(program, thread);

    if (!task) {
        task = find_unstarted(program, handle);
        /* After a loss, the handle may have gone to another task. */
        task = task && !task->damaged ? task : task_begin(program, thread, false);
        task_add_model(program, task, model);
    }
    task_take_handle(program, task, handle);
}

static void enter_submit(struct program *program, struct thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread, event, now_of(program), event->value[0]);
    struct live_task *task = find_unstarted(program, event->value[0]);

    if (call->is_inner || !event->value[0])
        return;
    if (!task) {
        const struct live_task *older = tasks_find_by_handle(program, event->value[0]);

        task = task_begin(program, thread, false);
        if (older && older->task.refused) { /* another try */
            task->task.model = older->task.model;
            task->model_count = older->model_count;
        } else { /* unless it turns out to be no inference, it was built before we looked */
            task->unseen = elapsed(program->watched_since, now_of(program)) < NS_PER_S;
        }
        task_take_handle(program, task, event->value[0]);
    }
    call->task_id = task->task.id;
    if (event->value[1])
        task_set_request(program, task, event_int(event, SCHED_PRIORITY),
                         (int64_t)(event_word(event, SCHED_BACKEND) & BACKEND_BPU_CORES),
                         (int64_t)event_word(event, SCHED_CUSTOM_ID));
    task_start(program, task, thread);
}

static void leave_submit(struct program *program, struct thread *thread, const struct open_call *call,
                         int32_t status)
{
    struct live_task *task = tasks_find_by_id(program, call->task_id);

    call_send(program, thread, call, CALL_SUBMIT, status, NULL);
    if (!task)
        return;
    task->task.submit_shown = !call->before_loss;
    if (status != 0)
        task_refuse(task, status);
}

/* The runtime's own submit, which the calls that wait and release inside also pass through. */
static void schedule(struct program *program, struct thread *thread, uint64_t handle, const char *kind)
{
    const struct open_call *submit = call_around(thread, EVENT_UCP_SUBMIT);
    struct live_task *task =
        submit ? tasks_find_by_id(program, submit->task_id) : task_being_built(program, thread);

    if (!task) {
        bool is_housekeeping = call_around(thread, EVENT_MODEL_LOAD) || (kind && strstr(kind, "DNNModel"));

        task = find_unstarted(program, handle);
        task = task ? task : task_begin(program, thread, is_housekeeping);
        task_start(program, task, thread);
    }
    if (!submit)
        task_take_handle(program, task, handle);
    if (task->model_count > 0 || !kind)
        return;
    task->unseen = strcmp(kind, "DNNTask") == 0;
    if (!task->unseen)
        task->task.model = kind;
}

static void take_task_done(struct program *program, uint64_t handle)
{
    struct live_task *task = ucp_find_started(program, handle);

    program->ucp->sees_tasks_done = true;
    if (!task)
        return;
    ucp_end_works(program, task);
    task->done_at = now_of(program);
    if (task->callback_set_at && !task->task.release)
        ucp_presume_callback(program, task);
}

void ucp_presume_callback(struct program *program, struct live_task *task)
{
    task->outcome_presumed = !task->task.status;
    task_set_outcome(program, task, task->operator_error, now_of(program), NULL);
}

static void release_inside(struct program *program, const struct thread *thread, uint64_t handle)
{
    struct live_task *task =
        call_around(thread, EVENT_RELEASE) ? NULL : tasks_find_by_handle(program, handle);

    if (!task)
        return;
    task->task.release = now_of(program);
    if (task->synchronous)
        return;
    if (task->done_at || !task_has_running_work(task))
        task_set_outcome(program, task, task->operator_error, now_of(program), NULL);
    task_close(program, task);
}

void ucp_end_works(struct program *program, struct live_task *task)
{
    array_for_each(work, &task->works) {
        if (work_is_running(*work))
            ucp_end_operator(program, *work);
    }
}

static void take_return(struct program *program, struct thread *thread, const struct event *event)
{
    struct open_call call;

    if (!call_leave(thread, event, &call))
        return;
    if (call.type == EVENT_UCP_BUILD)
        leave_build(program, thread, &call, event);
    else
        leave_submit(program, thread, &call, returned_status(event));
}

void ucp_take(struct program *program, struct thread *thread, const struct event *event)
{
    if (!program->ucp)
        program->ucp = allocate(sizeof(*program->ucp));
    switch (event->type) {
    case EVENT_UCP_BUILD:
        enter_build(program, thread, event);
        break;
    case EVENT_UCP_ADD_MODEL:
        add_model(program, thread, event->value[0], event->value[1]);
        break;
    case EVENT_UCP_SUBMIT:
        enter_submit(program, thread, event);
        break;
    case EVENT_UCP_BUILD | EVENT_RETURN:
    case EVENT_UCP_SUBMIT | EVENT_RETURN:
        take_return(program, thread, event);
        break;
    case EVENT_UCP_SCHEDULE:
        schedule(program, thread, event->value[0], program_address_name(program, event->value[1]));
        break;
    case EVENT_UCP_TASK_DONE:
        take_task_done(program, event->value[0]);
        break;
    case EVENT_UCP_RELEASE:
        release_inside(program, thread, event->value[0]);
        break;
    default:
        ucp_take_operator_event(program, thread, event);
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
