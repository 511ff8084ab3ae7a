/*
 * The events of DNN 1.x: submits, operators and FCs. An FC is built by libhbrt, then written to the driver
 * and read back, all under one interrupt id.
 */
#include "sources/bpu/dnn1/dnn1.h"

#include <stdlib.h>
#include <string.h>

#include "sources/bpu/dnn1/pairing.h"
#include "sources/bpu/tasks.h"

#define FIRST_INPUT_ADDRESS 16
#define PRIORITY_FLAG 0x80000000U
#define LONGEST_ESTIMATE_US 100000000
#define VOTE_LIMIT 64
/* In hbDNNInferCtrlParam. hbDNNResize's own has the core and then the priority. */
#define CTRL_CORE 0
#define CTRL_PRIORITY 8
#define CTRL_MORE 12
#define CTRL_CUSTOM_ID 16
#define RESIZE_CTRL_PRIORITY 4

#define RESIZE_NAME "resize"
#define NESTING_BYTES 65536

static const uint64_t units[] = {1, NS_PER_US, NS_PER_MS};

static struct prepared_fc *find_prepared(struct dnn1 *dnn1, uint32_t id)
{
    for (size_t age = 1; age <= dnn1->prepared_span; age++) {
        struct prepared_fc *prepared = &dnn1->prepared[(dnn1->next_prepared - age) % PREPARED_LIMIT];

        if (prepared->id == id)
            return prepared;
    }
    return NULL;
}

/* Most FCs are written at once, so this usually leaves nothing to search. */
static void forget_prepared(struct dnn1 *dnn1, struct prepared_fc *prepared)
{
    prepared->id = 0;
    while (dnn1->prepared_span > 0 &&
           dnn1->prepared[(dnn1->next_prepared - dnn1->prepared_span) % PREPARED_LIMIT].id == 0)
        dnn1->prepared_span--;
}

static int64_t task_near(struct bpu_thread *thread)
{
    const struct open_call *submit = call_around(thread->base, EVENT_INFER);
    int64_t after_operator = thread->last_operator_task;

    thread->last_operator_task = NO_TASK;
    return submit ? submit->task_id : after_operator;
}

static void prepare(struct dnn1 *dnn1, struct bpu_thread *thread, const struct event *event)
{
    struct prepared_fc prepared = {.id = event->value[1],
                                   .run_instance = (uint32_t)event->value[0],
                                   .continues = event->type == EVENT_RI_CONTINUE,
                                   .hbrt_model = event->value[2],
                                   .nearby_task = task_near(thread)};
    struct prepared_fc *older = find_prepared(dnn1, prepared.id);

    for (size_t i = 0; i < COUNT_OF(prepared.inputs); i++)
        prepared.inputs[i] = event_word(event, FIRST_INPUT_ADDRESS + i * sizeof(uint64_t));
    if (older)
        forget_prepared(dnn1, older);
    dnn1->prepared[dnn1->next_prepared++ % PREPARED_LIMIT] = prepared;
    dnn1->prepared_span = MIN(dnn1->prepared_span + 1, PREPARED_LIMIT);
}

/* Of those with that id, the one on that core if there is one. */
static struct pending_step *find_running(const struct bpu_process *process, uint32_t id, int core)
{
    struct pending_step *found = NULL;

    array_for_each(step, &process->running) {
        if ((*step)->step.kind == STEP_FC && (*step)->key == id && (!found || (*step)->step.core == core))
            found = *step;
    }
    return found;
}

static void take_write(struct bpu_process *process, struct bpu_thread *thread,
                       const struct driver_record *record)
{
    struct dnn1 *dnn1 = process->dnn1;
    int core = core_from_mask(record->run_core_mask ? record->run_core_mask : record->core_mask);

    dnn1->leading_estimate_ns +=
        record->process_time < LONGEST_ESTIMATE_US ? record->process_time * NS_PER_US : 0;
    if (record->id == 0)
        return;

    if (core == NO_CORE) /* it may go to any, so if only one has ever served, to that one */
        core = core_from_mask(dnn1->cores_seen);

    struct prepared_fc *prepared = find_prepared(dnn1, record->id);
    struct pending_step *same_id = find_running(process, record->id, core);
    /* One submit can write to several cores; otherwise we missed the older one's completion. */
    bool is_copy =
        same_id && !prepared && same_id->step.core != core && same_id->step.thread == thread->base->tid;
    struct owner_hints hints = {.prepared = prepared,
                                .same_owner_as = is_copy ? same_id->task : NULL,
                                .nearby_task = prepared ? prepared->nearby_task : task_near(thread)};
    if (same_id && !is_copy)
        step_abandon(same_id);

    struct pending_step *fc = step_begin(process, thread, STEP_FC, record->id);
    fc->step.estimate_ns = dnn1->leading_estimate_ns;
    fc->driver_priority = record->priority & ~PRIORITY_FLAG;
    fc->signature = mix(mix(STEP_FC, fc->step.estimate_ns), prepared ? prepared->hbrt_model : 0);
    fc->run_instance = prepared ? prepared->run_instance : NO_RUN_INSTANCE;
    dnn1->leading_estimate_ns = 0;
    step_hand_over(fc, core);
    dnn1_assign(process, fc, &hints);
    if (prepared)
        forget_prepared(dnn1, prepared);
}

/* Boards differ in the unit of the process time. It is the largest that fits between write and read. */
static void vote_on_unit(struct dnn1 *dnn1, uint64_t process_time, uint64_t interval)
{
    size_t fitting = COUNT_OF(units);

    while (fitting > 0 && process_time > interval / units[fitting - 1] + (fitting == 2))
        fitting--;
    if (fitting == 0 || process_time == 0 || ++dnn1->unit_votes[fitting - 1] < VOTE_LIMIT)
        return;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        dnn1->unit_votes[i] /= 2;
}

/* In ns, but no more than `most`; that is also the answer while the unit is unknown. */
static uint64_t process_time_of(const struct dnn1 *dnn1, const struct driver_record *record, uint64_t most)
{
    size_t best = 0;

    for (size_t i = 1; i < COUNT_OF(units); i++)
        best = dnn1->unit_votes[i] > dnn1->unit_votes[best] ? i : best;
    if (dnn1->unit_votes[best] == 0 || record->process_time > most / units[best])
        return most;
    return record->process_time * units[best];
}

/* It was written before we looked, but it kept the core from those that came after it. */
static struct pending_step *infer_write(struct bpu_process *process, struct bpu_thread *thread,
                                        const struct driver_record *record)
{
    struct pending_step *fc = step_begin(process, thread, STEP_FC, record->id);
    uint64_t now = now_of(process);

    fc->step.begin = now - process_time_of(process->dnn1, record, elapsed(process->base->watched_since, now));
    dnn1_note_unowned_step(process);
    step_give(fc, placeholder_begin(process));
    return fc;
}

/* A thread's write is over when it makes its next one. */
static uint64_t latest_write_time(const struct bpu_process *process, const struct pending_step *fc)
{
    array_for_each(other, &process->running) {
        const struct step *step = &(*other)->step;

        if (step->kind == STEP_FC && step->thread == fc->step.thread && step->begin > fc->step.begin)
            return step->begin;
    }
    return now_of(process);
}

/*
 * Our stamp comes before the write, and the thread can lose its CPU between the two. That shows when the FC
 * seems to end before the previous one on its core. It then gets its process time from that one's end, as far
 * as the latest possible write and the read allow.
 */
static uint64_t end_of(const struct bpu_process *process, const struct pending_step *fc,
                       uint64_t process_time)
{
    int core = fc->step.core;
    uint64_t previous = MAX(process->dnn1->last_end[core], core_free_since(&process->device->cores[core]));

    if (fc->step.begin + process_time > previous)
        return fc->step.begin + process_time;

    uint64_t written = MIN(previous, latest_write_time(process, fc));
    return MAX(previous, MIN(written + process_time, now_of(process)));
}

static void take_read(struct bpu_process *process, struct bpu_thread *thread,
                      const struct driver_record *record)
{
    struct dnn1 *dnn1 = process->dnn1;
    int core = core_from_mask(record->run_core_mask);
    struct pending_step *fc = find_running(process, record->id, core);
    uint64_t now = now_of(process), process_time;

    if (fc) {
        vote_on_unit(dnn1, record->process_time, now - fc->step.begin);
        process_time = process_time_of(dnn1, record, now - fc->step.begin);
    } else {
        fc = infer_write(process, thread, record);
        process_time = now - fc->step.begin;
    }
    if (core == NO_CORE)
        core = fc->step.core == NO_CORE ? 0 : fc->step.core;
    dnn1->cores_seen |= 1U << core;
    if (core != fc->step.core)
        step_set_core(fc, core);
    transitions_note_cause(&dnn1->transitions, (struct cause){fc->place, STEP_FC});
    dnn1->last_end[core] = end_of(process, fc, process_time);
    step_end(fc, dnn1->last_end[core]);
}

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
    task_note_input(task, event->value[2], event->value[3]);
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
        step_abandon(thread->inside);

    struct pending_step *step = step_begin(process, thread, STEP_OPERATOR, 0);
    step->step.name = name ? name : UNNAMED_OPERATOR;
    step->signature = mix(STEP_OPERATOR, event->value[0]);
    thread->inside = step;
    thread->operator_sp = event->entry_sp;
    dnn1_assign(process, step,
                &(struct owner_hints){.custom_id = (int64_t)event->value[1], .nearby_task = NO_TASK});
}

static void leave_operator(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct pending_step *step = thread->inside;

    if (!step) {
        dnn1_note_unowned_step(process);
        placeholder_begin(process);
        transitions_note_cause(&process->dnn1->transitions, (struct cause){0, STEP_OPERATOR});
    } else if (event->entry_sp == thread->operator_sp) {
        thread->last_operator_task = step->task ? step->task->task.id : NO_TASK;
        transitions_note_cause(&process->dnn1->transitions, (struct cause){step->place, STEP_OPERATOR});
        step_end(step, now_of(process));
    }
}

void dnn1_take(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct driver_record record = {0};

    if (event->data_size >= sizeof(record))
        memcpy(&record, event->data, sizeof(record));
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
    else if (event->type == EVENT_RI_START || event->type == EVENT_RI_CONTINUE)
        prepare(process->dnn1, thread, event);
    else if (event->type == EVENT_DRIVER_WRITE)
        take_write(process, thread, &record);
    else if ((event->type & ~EVENT_RETURN) == EVENT_DRIVER_READ && record.id != 0)
        take_read(process, thread, &record);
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
    dnn1->prepared_span = 0;
    dnn1->leading_estimate_ns = 0;
    dnn1->transitions.cause_count = 0;
}

void dnn1_free(struct dnn1 *dnn1)
{
    if (dnn1)
        transitions_clear(&dnn1->transitions);
    free(dnn1);
}
