#include "sources/bpu/tasks.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/names.h"
#include "model/parts.h"
#include "sources/bpu/errors.h"

/* The runtimes allow 32. */
#define TASK_LIMIT 4096
#define OPEN_TASK_LIMIT 512
#define EXPIRY_NS (10 * NS_PER_S)
/* A task that is submitted within this time spent it in the calls that built it. */
#define BUILDING_NS (100 * NS_PER_US)
#define PREEMPTING_PRIORITY 254

static void count_in_flight(struct bpu_process *process, const struct live_task *task, int change)
{
    if (task->hidden)
        return;
    process->in_flight += change;
    if (process->base->chosen)
        sink_send(process->decoder->sink, ITEM_COUNTER,
                  .counter = &(struct counter){COUNTER_IN_FLIGHT, process->base->pid, NULL, now_of(process),
                                               process->in_flight * 1000LL});
}

static void abandon_running_steps(struct live_task *task)
{
    for (size_t i = task->steps.count; i-- > 0;) {
        if (step_is_running(task->steps.items[i]))
            step_abandon(task->steps.items[i]);
    }
}

/* They are only closed here, since the caller may hold one. */
static void make_room(struct bpu_process *process)
{
    size_t open = 0;

    for (size_t i = process->tasks.count; process->tasks.count >= OPEN_TASK_LIMIT && i-- > 0;) {
        struct live_task *task = process->tasks.items[i];

        if (!task->closed && ++open >= OPEN_TASK_LIMIT)
            task_close(process, task);
        if (process->tasks.count - i >= TASK_LIMIT) {
            abandon_running_steps(task);
            steps_settle(process->device, true);
        }
    }
}

static void set_caller(const struct bpu_process *process, struct live_task *task,
                       const struct bpu_thread *thread)
{
    task->task.thread = thread->base->tid;
    /* A gap may hide a later result. */
    task->task.has_between = thread->last_result > process->base->watched_since;
    task->task.between_ns = task->task.has_between ? elapsed(thread->last_result, now_of(process)) : 0;
}

struct live_task *task_begin(struct bpu_process *process, const struct bpu_thread *thread, bool hidden)
{
    struct live_task *task = allocate(sizeof(*task));
    int64_t id = hidden ? --process->last_hidden_id + NO_TASK : ++process->base->last_task_id;

    make_room(process);
    task->task = (struct task){.pid = process->base->pid, .id = id, .begin = now_of(process)};
    task->unseen = !thread;
    task->hidden = hidden;
    if (thread)
        set_caller(process, task, thread);
    else
        suspect_unseen_task(process);
    count_in_flight(process, task, 1);
    return *array_append(&process->tasks) = task;
}

static const char *model_name(const struct bpu_process *process, uint64_t model, bool *is_guess)
{
    const char *told = address_name(process->base, TOLD_MODELS, model);
    const char *name = told ? told : address_name(process->base, GUESSED_MODELS, model);

    *is_guess |= name && !told;
    return name;
}

void task_add_model(struct bpu_process *process, struct live_task *task, uint64_t model)
{
    const char *name = model_name(process, model, &task->task.model_guessed);
    char joined[NAME_LENGTH_LIMIT + 1];

    task->models_key = mix(mix(task->models_key, model), (uintptr_t)name);
    if (task->model_count++ == 0) {
        task->first_model = model;
        task->task.model = name;
        return;
    }
    snprintf(joined, sizeof(joined), "%s+%s", task_name(&task->task), name ? name : UNKNOWN_MODEL);
    task->task.model = name_from(joined);
}

void task_take_handle(struct bpu_process *process, struct live_task *task, uint64_t handle)
{
    struct live_task *older = handle == task->handle ? NULL : tasks_find_by_handle(process, handle);

    if (older)
        task_close(process, older);
    task->handle = handle;
}

void task_set_request(struct bpu_process *process, struct live_task *task, int32_t priority, int64_t core_id,
                      int64_t custom_id)
{
    task->task.has_request = true;
    task->task.priority = priority;
    task->task.core_id = core_id;
    task->task.custom_id = custom_id;
    if (priority >= PREEMPTING_PRIORITY)
        process->device->cores_unsure_until = MAX(process->device->cores_unsure_until, now_of(process));
}

void task_start(struct bpu_process *process, struct live_task *task, const struct bpu_thread *thread)
{
    task->task.start = now_of(process);
    /* What the thread did since it built the task is time between tasks too. */
    if (task->task.thread != thread->base->tid || elapsed(task->task.begin, task->task.start) > BUILDING_NS)
        set_caller(process, task, thread);
}

void task_set_outcome(struct bpu_process *process, struct live_task *task, int32_t status, uint64_t time,
                      struct bpu_thread *waiter)
{
    if (task->task.status)
        return;
    task->task.status = status ? error_name(status) : STATUS_OK;
    if (status != 0 || task->damaged)
        return;

    struct bpu_thread *submitter = find_thread(process, task->task.thread);
    task->task.result = time;
    if (submitter && !task->hidden)
        submitter->last_result = MAX(submitter->last_result, time);
    if (waiter) {
        task->task.result_thread = waiter->base->tid;
        waiter->last_result = time;
    }
}

void task_refuse(struct live_task *task, int32_t status)
{
    task->task.refused = true;
    task->task.status = error_name(status);
    task->task.result = 0;
}

void task_close(struct bpu_process *process, struct live_task *task)
{
    if (task->closed)
        return;
    task->closed = true;
    task->task.end = now_of(process);
    process->closed_count++;
    count_in_flight(process, task, -1);
}

void call_send(const struct bpu_process *process, const struct bpu_thread *thread,
               const struct open_call *call, enum call_kind kind, int32_t status, const char *detail)
{
    /* After a loss, the return may be that of a later call. */
    if (process->base->chosen && !call->before_loss)
        sink_send(process->decoder->sink, ITEM_CALL,
                  .call = &(struct call){kind, process->base->pid, thread->base->tid, call->begin,
                                         now_of(process), call->task_id, error_name(status), detail});
}

struct live_task *tasks_find_by_handle(const struct bpu_process *process, uint64_t handle)
{
    for (size_t i = process->tasks.count; handle && i-- > 0;) {
        struct live_task *task = process->tasks.items[i];

        if (task->handle == handle && !task->task.release && !task->closed)
            return task;
    }
    return NULL;
}

struct live_task *tasks_find_by_id(const struct bpu_process *process, int64_t id)
{
    for (size_t i = process->tasks.count; i-- > 0;) {
        struct live_task *task = process->tasks.items[i];

        if (task->task.id == id)
            return task->closed ? NULL : task;
    }
    return NULL;
}

bool task_has_running_step(const struct live_task *task)
{
    array_for_each(step, &task->steps) {
        if (step_is_running(*step))
            return true;
    }
    return false;
}

static bool is_settled(const struct live_task *task)
{
    array_for_each(step, &task->steps) {
        if ((*step)->state != STEP_SETTLED)
            return false;
    }
    return true;
}

static enum pairing weakest_pairing(const struct bpu_process *process, const struct live_task *task)
{
    enum pairing of_fcs = PAIRING_EXACT, of_all = PAIRING_EXACT;
    bool has_fcs = false, all_by_input = true;

    array_for_each(slot, &task->steps) {
        const struct pending_step *step = *slot;

        of_all = MIN(of_all, step->pairing);
        if (step->step.kind == STEP_FC) {
            of_fcs = MIN(of_fcs, step->pairing);
            has_fcs = true;
            all_by_input &= step->by_input;
        }
    }
    if (task->steps.count == 0 || (!process->ucp && !process->makes_fcs))
        return PAIRING_NONE;
    /* The label is about FCs, but `exact` must not cover an operator that was guessed. */
    if (of_all == PAIRING_EXACT || !has_fcs)
        return of_all;
    return of_fcs != PAIRING_EXACT ? of_fcs : all_by_input ? PAIRING_INPUT : PAIRING_ORDER;
}

static const char *status_of(const struct live_task *task)
{
    if (task->unseen || task->damaged)
        return STATUS_PARTIAL;
    if (task->task.status)
        return task->task.status;
    if (task->timed_out)
        return STATUS_TIMEOUT;
    return task->task.release ? STATUS_CANCELLED : STATUS_PARTIAL;
}

static void gather_steps(struct bpu_device *device, const struct live_task *live, struct task *task)
{
    device->steps.count = 0;
    array_for_each(step, &live->steps) {
        struct step *place = array_append(&device->steps);

        for (; place > device->steps.items && place[-1].begin > (*step)->step.begin; place--)
            place[0] = place[-1];
        *place = (*step)->step;
    }
    task_set_steps(task, device->steps.items, device->steps.count);
}

void task_send(struct bpu_process *process, const struct live_task *live, struct sink *sink)
{
    struct decoder *decoder = process->decoder;
    struct task task = live->task;

    if (!process->base->chosen || live->hidden)
        return;
    if (!task.model && live->model_count == 1)
        task.model = model_name(process, live->first_model, &task.model_guessed);
    task.end = live->closed ? task.end : decoder->now;
    task.status = status_of(live);
    task.pairing = weakest_pairing(process, live);
    task.split_partial = !decoder->sees_all_processes || process->device->cores_unsure_until >= task.begin;
    gather_steps(process->device, live, &task);
    task_split_latency(&task, process->device->cores);
    thread_states_describe(&decoder->thread_states, &task);
    sink_send(sink, ITEM_TASK, .task = &task);
}

static void send_with_runs(struct bpu_process *process, const struct live_task *task)
{
    process->decoder->tasks += process->base->chosen && !task->hidden;
    task_send(process, task, process->decoder->sink);
    array_for_each(step, &task->steps) {
        if (task->is_placeholder)
            step_send_unowned(*step);
        step_send_run(*step);
    }
}

void tasks_send_finished(struct bpu_process *process)
{
    size_t kept = 0;

    if (process->closed_count == 0)
        return;
    array_for_each(slot, &process->tasks) {
        struct live_task *task = *slot;

        if (!task->closed || !is_settled(task)) {
            process->tasks.items[kept++] = task;
            continue;
        }
        send_with_runs(process, task);
        array_for_each(step, &task->steps)
            free(*step);
        free(task->steps.items);
        free(task);
        process->closed_count--;
    }
    process->tasks.count = kept;
}

static void abandon_all_steps(struct bpu_process *process)
{
    while (process->running.count > 0)
        step_abandon(process->running.items[process->running.count - 1]);
}

void tasks_note_loss(struct bpu_process *process)
{
    array_for_each(task, &process->tasks) {
        (*task)->damaged |= !(*task)->closed && !(*task)->task.status;
        (*task)->lost_at = now_of(process);
    }
    abandon_all_steps(process);
    suspect_unseen_task(process);
}

void tasks_expire(struct bpu_process *process)
{
    uint64_t now = now_of(process);

    array_for_each(slot, &process->tasks) {
        struct live_task *task = *slot;

        if (task->closed && elapsed(task->task.end, now) > EXPIRY_NS)
            abandon_running_steps(task);
        else if (task->lost_at && elapsed(task->lost_at, now) > EXPIRY_NS)
            task_close(process, task);
    }
}

uint32_t tasks_end_all(struct bpu_process *process, uint64_t time)
{
    uint32_t unfinished = 0;

    array_for_each(task, &process->tasks) {
        unfinished += task_is_working(*task) && !(*task)->hidden;
        task_close(process, *task);
        (*task)->task.end = MIN((*task)->task.end, time);
    }
    abandon_all_steps(process);
    array_for_each(fc, &process->device->ended) {
        if ((*fc)->process == process) {
            steps_settle(process->device, true);
            break;
        }
    }
    tasks_send_finished(process);
    return unfinished;
}
