/* The events of UCP. A BPU operator's call covers only its hand-over; a CPU operator's covers its work. */
#include "sources/bpu/ucp/ucp.h"

#include <stdlib.h>
#include <string.h>

#include "sources/bpu/tasks.h"

#define READY_LIMIT 256
#define OPERATORS_IN_EVENT 3
/* In hbUCPSchedParam. */
#define SCHED_PRIORITY 0
#define SCHED_CUSTOM_ID 8
#define SCHED_BACKEND 16
#define BACKEND_BPU_CORES 0xf

/* All zeros if it was not seen to become ready. */
static struct ready_operator take_ready(struct ucp *ucp, uint64_t address)
{
    array_for_each(ready, &ucp->ready) {
        if (ready->address == address) {
            struct ready_operator found = *ready;

            *ready = ucp->ready.items[--ucp->ready.count];
            return found;
        }
    }
    return (struct ready_operator){0};
}

static void note_ready(struct bpu_process *process, const struct bpu_thread *thread,
                       const struct event *event)
{
    const struct open_call *submit = call_around(thread->base, EVENT_UCP_SUBMIT);
    struct ucp *ucp = process->ucp;
    uint64_t count = elapsed(event->value[0], event->value[1]) / sizeof(uint64_t);

    for (size_t i = 0; i < MIN(count, OPERATORS_IN_EVENT); i++) {
        take_ready(ucp, event->value[2 + i]);
        if (ucp->ready.count == READY_LIMIT)
            ucp->ready.count = 0;
        *array_append(&ucp->ready) =
            (struct ready_operator){event->value[2 + i], now_of(process), submit ? submit->subject : 0};
    }
}

static struct pending_step *find_running(const struct bpu_process *process, uint64_t address)
{
    array_for_each(step, &process->running) {
        if ((*step)->key == address)
            return *step;
    }
    return NULL;
}

static void hand_over(struct bpu_process *process, struct pending_step *fc, uint64_t core_handle)
{
    step_hand_over(fc, ucp_find_core(&process->ucp->layout, core_handle, fc->core_guesses, fc->task));
}

static void end_operator(struct bpu_process *process, struct pending_step *step)
{
    if (step->step.kind == STEP_FC && step->step.core == NO_CORE)
        hand_over(process, step, 0);
    if (step->step.kind == STEP_OPERATOR)
        step->step.ready = 0;
    step_end(step, step_likely_end(step));
}

static void find_owner(struct bpu_process *process, struct pending_step *step, const struct event *event,
                       uint64_t hint)
{
    struct ucp_owner owner = ucp_find_owner(&process->ucp->layout, process, event, hint);

    if (!owner.task && owner.handle && process->maybe_unseen &&
        !tasks_find_by_handle(process, owner.handle)) {
        owner.task = task_begin(process, NULL, false);
        owner.task->handle = owner.handle;
    }
    if (owner.task && !process->ucp->sees_operators_done)
        ucp_end_steps(process, owner.task);
    /* After a loss, the handle may have gone to another task. */
    step->pairing = owner.handle && !(owner.task && owner.task->lost_at) ? PAIRING_EXACT : PAIRING_ORDER;
    step_give(step, owner.task);
}

static struct pending_step *begin_operator(struct bpu_process *process, struct bpu_thread *thread,
                                           const struct event *event, uint64_t hint)
{
    const char *kind = address_name(process->base, NOTE_ADDRESS_NAME, event_word(event, 0));

    for (struct pending_step *older; (older = find_running(process, event->value[0]));)
        step_abandon(older);

    struct pending_step *step =
        step_begin(process, thread, kind && strstr(kind, "Bpu") ? STEP_FC : STEP_OPERATOR, event->value[0]);
    step->step.name = kind ? kind : UNNAMED_OPERATOR;
    struct ready_operator ready = take_ready(process->ucp, event->value[0]);
    step->step.ready = ready.since;
    ucp_vote_for_task(&process->ucp->layout, event, ready.submitted_task);
    find_owner(process, step, event, hint);
    ucp_read_core_guesses(&process->ucp->layout, event, step->core_guesses);
    thread->runs_operators = true;
    thread->operator_sp = event->entry_sp;
    return thread->inside = step;
}

static void leave_operator(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct pending_step *step = thread->inside;

    thread->runs_operators = true;
    if (!step || event->entry_sp != thread->operator_sp)
        return;
    thread->inside = NULL;
    if (step->step.kind == STEP_OPERATOR)
        end_operator(process, step);
    else if (step->step.core == NO_CORE)
        hand_over(process, step, 0);
}

static void bind_to_bpu(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct pending_step *step = find_running(process, event->value[0]);

    /* The callback's argument need not be the operator. */
    if (!step && thread->inside && thread->inside->step.core == NO_CORE) {
        thread->inside->step.kind = STEP_FC;
        return;
    }
    if (!step || step->step.core != NO_CORE)
        step = begin_operator(process, thread, event, 0);
    step->step.kind = STEP_FC;
    ucp_read_core_guesses(&process->ucp->layout, event, step->core_guesses);
}

static void take_hand_over(struct bpu_process *process, struct bpu_thread *thread, uint64_t core_handle)
{
    struct pending_step *fc = thread->inside;

    if (!fc)
        return;
    if (fc->step.core != NO_CORE) { /* a model can hold several cores at once */
        struct pending_step first = *fc;

        fc = thread->inside = step_begin(process, thread, STEP_FC, first.key);
        fc->pairing = first.pairing;
        fc->core_guesses[0] = fc->core_guesses[1] = NO_CORE;
        step_give(fc, first.task);
    }
    fc->step.kind = STEP_FC;
    fc->step.begin = fc->step.start = now_of(process);
    hand_over(process, fc, core_handle);
}

static bool was_seen(const struct bpu_process *process, uint64_t address)
{
    array_for_each(task, &process->tasks) {
        array_for_each(step, &(*task)->steps) {
            if ((*step)->key == address)
                return true;
        }
    }
    return false;
}

/* It was handed over before we looked, but it kept the core from those that came after it. */
static void take_unmatched_completion(struct bpu_process *process, struct bpu_thread *thread,
                                      uint64_t address)
{
    bool has_one_core = process->ucp->layout.core_count <= 1;
    int core = thread->completes_core != NO_CORE ? thread->completes_core : has_one_core ? 0 : NO_CORE;

    if (thread->runs_operators || core == NO_CORE || !process->maybe_unseen || was_seen(process, address))
        return;

    struct pending_step *fc = step_begin(process, thread, STEP_FC, 0);
    fc->step.begin = process->base->watched_since;
    step_set_core(fc, core);
    step_end(fc, now_of(process));
}

/*
 * UCP gives no time for the end of an FC. But that end is what wakes the thread that reports it, so the
 * thread's wait for a CPU is no part of the FC. Returns 0 if no such wait is known.
 */
static uint64_t end_before_cpu_wait(const struct bpu_process *process, const struct bpu_thread *thread,
                                    const struct step *fc)
{
    if (fc->kind != STEP_FC || fc->core == NO_CORE || !thread->base || thread->runs_operators)
        return 0;

    uint64_t woken_at =
        thread_states_woken_at(&process->decoder->thread_states, process->base->pid, thread->base->tid);
    uint64_t start = MAX(fc->begin, core_free_since(&process->device->cores[fc->core]));
    return woken_at > MAX(start, thread->last_completion) ? woken_at : 0;
}

static void take_operator_done(struct bpu_process *process, struct bpu_thread *thread, uint64_t address)
{
    struct pending_step *step = find_running(process, address);

    process->ucp->sees_operators_done = true;
    if (!step)
        take_unmatched_completion(process, thread, address);
    for (; step; step = find_running(process, address)) {
        uint64_t end = end_before_cpu_wait(process, thread, &step->step);

        thread->completes_core = step->step.core;
        if (end)
            step_end(step, end);
        else
            end_operator(process, step);
    }
    thread->last_completion = now_of(process);
}

static void take_error(struct bpu_process *process, uint64_t address, int32_t error)
{
    for (size_t i = process->tasks.count; error && i-- > 0;) {
        struct live_task *task = process->tasks.items[i];

        if (task->steps.count > 0 && task->steps.items[task->steps.count - 1]->key == address &&
            !task->done_at) {
            task->operator_error = error;
            return;
        }
    }
}

static struct live_task *find_unstarted(const struct bpu_process *process, uint64_t handle)
{
    struct live_task *task = tasks_find_by_handle(process, handle);

    return task && !task->task.start && !task->task.status && !(task->unseen && task->steps.count) ? task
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
    task_note_input(task, event->value[3], event->value[4]);
    task->synchronous = event->value[0] == 0;
    if (task->synchronous)
        task_start(process, task, thread);
}

static void end_synchronous(struct bpu_process *process, struct bpu_thread *thread, struct live_task *task,
                            int32_t status)
{
    uint64_t result = task->task.release ? task->task.release : now_of(process);

    ucp_end_steps(process, task);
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
    if (status != 0 && task->model_count <= 1 && task->steps.count == 0 && !task->task.release) {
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
        bool is_internal = call_around(thread->base, EVENT_MODEL_LOAD) || (kind && strstr(kind, "DNNModel"));

        task = find_unstarted(process, handle);
        task = task ? task : task_begin(process, thread, is_internal);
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
    ucp_end_steps(process, task);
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
    if (task->done_at || !task_has_running_step(task))
        task_set_outcome(process, task, task->operator_error, now_of(process), NULL);
    task_close(process, task);
}

void ucp_end_steps(struct bpu_process *process, struct live_task *task)
{
    array_for_each(step, &task->steps) {
        if (step_is_running(*step))
            end_operator(process, *step);
    }
}

void ucp_take(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct open_call call;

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
        if (call_leave(thread->base, event, &call))
            leave_build(process, thread, &call, event);
        break;
    case EVENT_UCP_SUBMIT | EVENT_RETURN:
        if (call_leave(thread->base, event, &call))
            leave_submit(process, thread, &call, returned_status(event));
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
    case EVENT_UCP_OPS_READY:
        note_ready(process, thread, event);
        break;
    case EVENT_UCP_OP_START:
        begin_operator(process, thread, event, event->value[1]);
        break;
    case EVENT_UCP_OP_START | EVENT_RETURN:
        leave_operator(process, thread, event);
        break;
    case EVENT_UCP_OP_BOUND:
        bind_to_bpu(process, thread, event);
        break;
    case EVENT_UCP_HAND_OVER:
        take_hand_over(process, thread, event->value[0]);
        break;
    case EVENT_UCP_OP_DONE:
        take_operator_done(process, thread, event->value[0]);
        break;
    case EVENT_UCP_OP_ERROR:
        take_error(process, event->value[0], (int32_t)event->value[1]);
        break;
    default:
        break;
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
