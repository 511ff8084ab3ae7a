#include "sources/bpu/ucp/operators.h"

#include <string.h>

#include "sources/bpu/tasks.h"
#include "sources/bpu/works.h"

#define READY_LIMIT 256
#define OPERATORS_IN_EVENT 3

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

static struct work *find_running(const struct bpu_process *process, uint64_t address)
{
    array_for_each(work, &process->running) {
        if ((*work)->key == address)
            return *work;
    }
    return NULL;
}

static void hand_over(struct bpu_process *process, struct work *fc, uint64_t core_handle)
{
    work_hand_over(fc, ucp_find_core(&process->ucp->layout, core_handle, fc->core_guesses, fc->task));
}

void ucp_end_operator(struct bpu_process *process, struct work *work)
{
    if (work->step.kind == STEP_FC && work->step.core == NO_CORE)
        hand_over(process, work, 0);
    if (work->step.kind == STEP_OPERATOR)
        work->step.ready = 0;
    work_end(work, work_likely_end(work));
}

static void find_owner(struct bpu_process *process, struct work *work, const struct event *event,
                       uint64_t hint)
{
    struct ucp_owner owner = ucp_find_owner(&process->ucp->layout, process, event, hint);

    if (!owner.task && owner.handle && process->maybe_unseen &&
        !tasks_find_by_handle(process, owner.handle)) {
        owner.task = task_begin(process, NULL, false);
        owner.task->handle = owner.handle;
    }
    if (owner.task && !process->ucp->sees_operators_done)
        ucp_end_works(process, owner.task);
    /* After a loss, the handle may have gone to another task. */
    work->pairing = owner.handle && !(owner.task && owner.task->lost_at) ? PAIRING_EXACT : PAIRING_ORDER;
    work_give(work, owner.task);
}

static struct work *begin_operator(struct bpu_process *process, struct bpu_thread *thread,
                                   const struct event *event, uint64_t hint)
{
    const char *kind = address_name(process->base, NOTE_ADDRESS_NAME, event_word(event, 0));

    for (struct work *older; (older = find_running(process, event->value[0]));)
        work_abandon(older);

    struct work *work =
        work_begin(process, thread, kind && strstr(kind, "Bpu") ? STEP_FC : STEP_OPERATOR, event->value[0]);
    work->step.name = kind ? kind : UNNAMED_OPERATOR;
    struct ready_operator ready = take_ready(process->ucp, event->value[0]);
    work->step.ready = ready.since;
    ucp_favour_task(&process->ucp->layout, event, ready.submitted_task);
    find_owner(process, work, event, hint);
    ucp_read_core_guesses(&process->ucp->layout, event, work->core_guesses);
    thread->runs_operators = true;
    thread->operator_sp = event->entry_sp;
    return thread->inside = work;
}

static void leave_operator(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct work *work = thread->inside;

    thread->runs_operators = true;
    if (!work || event->entry_sp != thread->operator_sp)
        return;
    thread->inside = NULL;
    if (work->step.kind == STEP_OPERATOR)
        ucp_end_operator(process, work);
    else if (work->step.core == NO_CORE)
        hand_over(process, work, 0);
}

static void bind_to_bpu(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct work *work = find_running(process, event->value[0]);

    /* The callback's argument need not be the operator. */
    if (!work && thread->inside && thread->inside->step.core == NO_CORE) {
        thread->inside->step.kind = STEP_FC;
        return;
    }
    if (!work || work->step.core != NO_CORE)
        work = begin_operator(process, thread, event, 0);
    work->step.kind = STEP_FC;
    ucp_read_core_guesses(&process->ucp->layout, event, work->core_guesses);
}

static void take_hand_over(struct bpu_process *process, struct bpu_thread *thread, uint64_t core_handle)
{
    struct work *fc = thread->inside;

    if (!fc)
        return;
    if (fc->step.core != NO_CORE) { /* a model can hold several cores at once */
        struct work first = *fc;

        fc = thread->inside = work_begin(process, thread, STEP_FC, first.key);
        fc->pairing = first.pairing;
        fc->core_guesses[0] = fc->core_guesses[1] = NO_CORE;
        work_give(fc, first.task);
    }
    fc->step.kind = STEP_FC;
    fc->step.begin = fc->step.start = now_of(process);
    hand_over(process, fc, core_handle);
}

static bool was_seen(const struct bpu_process *process, uint64_t address)
{
    array_for_each(task, &process->tasks) {
        array_for_each(work, &(*task)->works) {
            if ((*work)->key == address)
                return true;
        }
    }
    return false;
}

/* It was handed over before we looked, but it kept the core from those that came after it. */
static void take_stray_completion(struct bpu_process *process, struct bpu_thread *thread, uint64_t address)
{
    bool has_one_core = process->ucp->layout.core_count <= 1;
    int core = thread->completes_core != NO_CORE ? thread->completes_core : has_one_core ? 0 : NO_CORE;

    if (thread->runs_operators || core == NO_CORE || !process->maybe_unseen || was_seen(process, address))
        return;

    struct work *fc = work_begin(process, thread, STEP_FC, 0);
    fc->step.begin = process->base->watched_since;
    work_set_core(fc, core);
    work_end(fc, now_of(process));
}

static void take_operator_done(struct bpu_process *process, struct bpu_thread *thread, uint64_t address)
{
    struct work *work = find_running(process, address);

    process->ucp->sees_operators_done = true;
    if (!work)
        take_stray_completion(process, thread, address);
    for (; work; work = find_running(process, address)) {
        thread->completes_core = work->step.core;
        ucp_end_operator(process, work);
    }
}

static void take_error(struct bpu_process *process, uint64_t address, int32_t error)
{
    for (size_t i = process->tasks.count; error && i-- > 0;) {
        struct live_task *task = process->tasks.items[i];

        if (task->works.count > 0 && task->works.items[task->works.count - 1]->key == address &&
            !task->done_at) {
            task->operator_error = error;
            return;
        }
    }
}

void ucp_take_operator_event(struct bpu_process *process, struct bpu_thread *thread,
                             const struct event *event)
{
    if (event->type == EVENT_UCP_OPS_READY)
        note_ready(process, thread, event);
    else if (event->type == EVENT_UCP_OP_START)
        begin_operator(process, thread, event, event->value[1]);
    else if (event->type == (EVENT_UCP_OP_START | EVENT_RETURN))
        leave_operator(process, thread, event);
    else if (event->type == EVENT_UCP_OP_BOUND)
        bind_to_bpu(process, thread, event);
    else if (event->type == EVENT_UCP_HAND_OVER)
        take_hand_over(process, thread, event->value[0]);
    else if (event->type == EVENT_UCP_OP_DONE)
        take_operator_done(process, thread, event->value[0]);
    else if (event->type == EVENT_UCP_OP_ERROR)
        take_error(process, event->value[0], (int32_t)event->value[1]);
}
