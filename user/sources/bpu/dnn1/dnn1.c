#include "sources/bpu/dnn1/dnn1.h"

#include <stdlib.h>
#include <string.h>

#include "sources/bpu/dnn1/driver.h"
#include "sources/bpu/dnn1/owner.h"
#include "sources/bpu/dnn1/phantoms.h"
#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

/* In hbDNNInferCtrlParam. hbDNNResize's own has the core and then the priority. */
#define CTRL_CORE 0
#define CTRL_PRIORITY 8
#define CTRL_MORE 12
#define CTRL_CUSTOM_ID 16
#define RESIZE_CTRL_PRIORITY 4

#define RESIZE_NAME "resize"
#define NESTING_BYTES 65536

static void add_input(struct bpu_process *process, struct live_task *task, uint64_t address)
{
    if (!address || task->input_count == TASK_INPUT_LIMIT)
        return;
    array_for_each(other, &process->tasks) {
        if (*other == task || !task_is_working(*other) || !dnn1_has_input(*other, address))
            continue;
        process->dnn1->inputs_are_shared = true;
        if (process->maybe_unseen) /* which then probably reads it too */
            dnn1_doubt_inputs(*other);
    }
    task->inputs[task->input_count++] = address;
}

static void enter_submit(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct open_call *call = call_enter(thread->base, event, event->value[2]);
    struct live_task *task = tasks_find_by_handle(process, event->value[0]);
    bool is_resize = event->type == EVENT_RESIZE;

    if (call->is_inner)
        return;
    /* Programs leave old handles lying there; one counts only after `more`. */
    if (!task || task->task.start || task->unseen || task->task.status)
        task = task_begin(process, thread, false);
    call->task_id = task->task.id;
    task_add_model(process, task, event->value[1]);
    if (is_resize)
        task->task.model = RESIZE_NAME;
    add_input(process, task, event->value[2]);
    add_input(process, task, event->value[3]);
    if (event->value[4])
        task_set_request(process, task, event_int(event, is_resize ? RESIZE_CTRL_PRIORITY : CTRL_PRIORITY),
                         event_int(event, CTRL_CORE), (int64_t)event_word(event, CTRL_CUSTOM_ID));
    if (event_int(event, CTRL_MORE))
        return;
    task_start(process, task, thread);
    transitions_note_cause(&process->dnn1->transitions, (struct cause){task->models_key, NO_STEP});
}

static void leave_submit(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    int32_t status = returned_status(event);
    struct open_call call;

    if (!call_leave(thread->base, event, &call))
        return;
    call_send(process, thread, &call, CALL_SUBMIT, status, NULL);

    struct live_task *task = tasks_find_by_id(process, call.task_id);
    if (!task)
        return;
    task->task.submit_shown = !call.before_loss;
    if (status == 0) {
        task_take_handle(process, task, event->value[1]);
        return;
    }
    task_refuse(task, status);
    dnn1_reassign(process, task, 0);
    if (!task->handle)
        task_close(process, task);
}

static void enter_operator(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    const char *name = address_name(process->base, NOTE_ADDRESS_NAME, event->value[0]);

    if (thread->inside && event->entry_sp < thread->operator_sp &&
        thread->operator_sp - event->entry_sp < NESTING_BYTES)
        return;
    if (thread->inside) /* it threw */
        work_abandon(thread->inside);

    struct work *work = work_begin(process, thread, STEP_OPERATOR, 0);
    work->step.name = name ? name : UNNAMED_OPERATOR;
    work->signature = mix(STEP_OPERATOR, event->value[0]);
    thread->inside = work;
    thread->operator_sp = event->entry_sp;
    dnn1_assign(process, work,
                &(struct clues){.custom_id = (int64_t)event->value[1], .nearby_task = NO_TASK});
}

static void leave_operator(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct work *work = thread->inside;

    if (!work) {
        dnn1_note_stray(process);
        phantom_begin(process);
        transitions_note_cause(&process->dnn1->transitions, (struct cause){0, STEP_OPERATOR});
    } else if (event->entry_sp == thread->operator_sp) {
        thread->last_operator_task = work->task ? work->task->task.id : NO_TASK;
        transitions_note_cause(&process->dnn1->transitions, (struct cause){work->place, STEP_OPERATOR});
        work_end(work, now_of(process));
    }
}

void dnn1_take(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    if (!process->dnn1)
        process->dnn1 = allocate(sizeof(*process->dnn1));
    if (event->type == EVENT_INFER || event->type == EVENT_RESIZE)
        enter_submit(process, thread, event);
    else if (event->type == (EVENT_INFER | EVENT_RETURN) || event->type == (EVENT_RESIZE | EVENT_RETURN))
        leave_submit(process, thread, event);
    else if (event->type == EVENT_OPERATOR)
        enter_operator(process, thread, event);
    else if (event->type == (EVENT_OPERATOR | EVENT_RETURN))
        leave_operator(process, thread, event);
    else
        dnn1_take_driver_event(process, thread, event);
}

/* With nothing at work after a whole task has come and gone, an unseen one would have shown itself. */
void dnn1_note_release(struct bpu_process *process, const struct live_task *task)
{
    if (!process->maybe_unseen || process->running.count > 0 || !task->task.result || task->unseen ||
        task->task.start < process->unseen_at)
        return;
    array_for_each(other, &process->tasks) {
        if (task_is_working(*other) ||
            ((*other)->unseen && !(*other)->task.status && !(*other)->task.release && !(*other)->closed))
            return;
    }
    process->maybe_unseen = false;
}

void dnn1_note_loss(struct dnn1 *dnn1)
{
    memset(dnn1->prepared, 0, sizeof(dnn1->prepared));
    dnn1->leading_estimate_ns = 0;
    dnn1->transitions.cause_count = 0;
}

void dnn1_free(struct dnn1 *dnn1)
{
    if (dnn1)
        transitions_clear(&dnn1->transitions);
    free(dnn1);
}
