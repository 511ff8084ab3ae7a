#include "sources/bpu/dnn1/driver.h"

#include <string.h>

#include "sources/bpu/dnn1/dnn1.h"
#include "sources/bpu/dnn1/owner.h"
#include "sources/bpu/dnn1/phantoms.h"
#include "sources/bpu/works.h"

#define FIRST_INPUT_ADDRESS 16
#define PRIORITY_FLAG 0x80000000U
#define LONGEST_ESTIMATE_US 100000000
#define VOTE_LIMIT 64

static const uint64_t units[] = {1, NS_PER_US, NS_PER_MS};

static struct prepared_fc *find_prepared(struct dnn1 *dnn1, uint32_t id)
{
    for (size_t age = 1; age <= PREPARED_LIMIT; age++) {
        struct prepared_fc *prepared = &dnn1->prepared[(dnn1->next_prepared - age) % PREPARED_LIMIT];

        if (prepared->id == id)
            return prepared;
    }
    return NULL;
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
        older->id = 0;
    dnn1->prepared[dnn1->next_prepared++ % PREPARED_LIMIT] = prepared;
}

/* Of those with that id, the one on that core if there is one. */
static struct work *find_running(const struct bpu_process *process, uint32_t id, int core)
{
    struct work *found = NULL;

    array_for_each(work, &process->running) {
        if ((*work)->step.kind == STEP_FC && (*work)->key == id && (!found || (*work)->step.core == core))
            found = *work;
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
    struct work *same_id = find_running(process, record->id, core);
    /* One submit can write to several cores; otherwise we missed the older one's completion. */
    bool is_twin =
        same_id && !prepared && same_id->step.core != core && same_id->step.thread == thread->base->tid;
    struct clues clues = {.prepared = prepared,
                          .same_owner_as = is_twin ? same_id->task : NULL,
                          .nearby_task = prepared ? prepared->nearby_task : task_near(thread)};
    if (same_id && !is_twin)
        work_abandon(same_id);

    struct work *fc = work_begin(process, thread, STEP_FC, record->id);
    fc->step.estimate_ns = dnn1->leading_estimate_ns;
    fc->driver_priority = record->priority & ~PRIORITY_FLAG;
    fc->signature = mix(mix(STEP_FC, fc->step.estimate_ns), prepared ? prepared->hbrt_model : 0);
    fc->run_instance = prepared ? prepared->run_instance : NO_RUN_INSTANCE;
    dnn1->leading_estimate_ns = 0;
    work_hand_over(fc, core);
    dnn1_assign(process, fc, &clues);
    if (prepared)
        prepared->id = 0;
}

/* Boards differ in the unit of the process time. It is the largest that fits between the write and the read.
 */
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
static struct work *make_up_write(struct bpu_process *process, struct bpu_thread *thread,
                                  const struct driver_record *record)
{
    struct work *fc = work_begin(process, thread, STEP_FC, record->id);
    uint64_t now = now_of(process);

    fc->step.begin = now - process_time_of(process->dnn1, record, elapsed(process->base->watched_since, now));
    dnn1_note_stray(process);
    work_give(fc, phantom_begin(process));
    return fc;
}

/* A thread's write is over when it makes its next one. */
static uint64_t latest_write_time(const struct bpu_process *process, const struct work *fc)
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
static uint64_t end_of(const struct bpu_process *process, const struct work *fc, uint64_t process_time)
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
    struct work *fc = find_running(process, record->id, core);
    uint64_t now = now_of(process), process_time;

    if (fc) {
        vote_on_unit(dnn1, record->process_time, now - fc->step.begin);
        process_time = process_time_of(dnn1, record, now - fc->step.begin);
    } else {
        fc = make_up_write(process, thread, record);
        process_time = now - fc->step.begin;
    }
    if (core == NO_CORE)
        core = fc->step.core == NO_CORE ? 0 : fc->step.core;
    dnn1->cores_seen |= 1U << core;
    if (core != fc->step.core)
        work_set_core(fc, core);
    transitions_note_cause(&dnn1->transitions, (struct cause){fc->place, STEP_FC});
    dnn1->last_end[core] = end_of(process, fc, process_time);
    work_end(fc, dnn1->last_end[core]);
}

void dnn1_take_driver_event(struct bpu_process *process, struct bpu_thread *thread, const struct event *event)
{
    struct driver_record record = {0};

    if (event->data_size >= sizeof(record))
        memcpy(&record, event->data, sizeof(record));
    if (event->type == EVENT_RI_START || event->type == EVENT_RI_CONTINUE)
        prepare(process->dnn1, thread, event);
    else if (event->type == EVENT_DRIVER_WRITE)
        take_write(process, thread, &record);
    else if ((event->type & ~EVENT_RETURN) == EVENT_DRIVER_READ && record.id != 0)
        take_read(process, thread, &record);
}
