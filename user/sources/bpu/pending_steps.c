/* The life of FCs and operators, and the order in which FCs get their time on a core. */
#include <stdlib.h>

#include "sources/bpu/tasks.h"

/* The longest that an FC waits to learn whether another process's ended before it. */
#define ORDER_WAIT_NS (2 * NS_PER_S)
#define RUNNING_LIMIT 2048
#define ENDED_LIMIT 16384
#define STEP_LIMIT 4096

struct pending_step *step_begin(struct bpu_process *process, const struct bpu_thread *thread,
                                enum step_kind kind, uint64_t key)
{
    struct pending_step *step = reallocate(NULL, 1, sizeof(*step));
    uint64_t now = now_of(process);

    if (process->running.count == RUNNING_LIMIT)
        step_abandon(process->running.items[0]);
    *step = (struct pending_step){
        .step = {kind, process->base->pid, thread->base->tid, NO_CORE, .begin = now, .start = now},
        .process = process,
        .key = key,
        .run_instance = NO_RUN_INSTANCE,
    };
    return *array_append(&process->running) = step;
}

void step_send_run(const struct pending_step *fc)
{
    const struct bpu_process *process = fc->process;
    const struct task *task = fc->task && !fc->task->hidden ? &fc->task->task : NULL;
    const char *model = task && task->model ? task->model : process->base->name;

    if (fc->step.kind != STEP_FC || fc->step.core == NO_CORE || fc->step.end <= fc->step.start)
        return;
    sink_send(process->decoder->sink, ITEM_RUN,
              .run = &(struct run){fc->step.core, process->base->pid & FOREIGN_PID ? 0 : process->base->pid,
                                   task && process->base->chosen ? task->id : NO_TASK,
                                   model ? model : UNKNOWN_MODEL, fc->step.start, fc->step.end,
                                   fc->step.start - fc->step.begin});
}

void step_send_unowned(const struct pending_step *step)
{
    if (step->process->base->chosen && step->step.end > step->step.begin)
        sink_send(step->process->decoder->sink, ITEM_STEP, .step = &step->step);
}

static void free_if_done(struct pending_step *step)
{
    if (step->task || step->state != STEP_SETTLED)
        return;
    step_send_unowned(step);
    step_send_run(step);
    free(step);
}

void step_give(struct pending_step *step, struct live_task *task)
{
    if (step->task)
        steps_remove(&step->task->steps, step);
    step->task = task && task->steps.count < STEP_LIMIT ? task : NULL;
    if (step->task)
        *array_append(&task->steps) = step;
    free_if_done(step);
}

static void count_in_queue(struct pending_step *fc, bool is_in)
{
    struct bpu_device *device = fc->process->device;
    int core = fc->step.core;

    if (core == NO_CORE || fc->in_core_queue == is_in)
        return;
    fc->in_core_queue = is_in;
    device->core_queue[core] += is_in ? 1 : -1;
    sink_send(fc->process->decoder->sink, ITEM_COUNTER,
              .counter = &(struct counter){COUNTER_CORE_QUEUE, core, NULL, now_of(fc->process),
                                           device->core_queue[core] * 1000LL});
}

void step_set_core(struct pending_step *fc, int core)
{
    count_in_queue(fc, false);
    fc->step.core = core;
}

void step_hand_over(struct pending_step *fc, int core)
{
    step_set_core(fc, core);
    count_in_queue(fc, true);
    fc->process->makes_fcs = true;
    *array_append(&fc->process->device->unread_fcs) = fc;
}

static void stop_running(struct pending_step *step)
{
    struct bpu_thread *thread = find_thread(step->process, step->step.thread);

    if (thread && thread->inside == step)
        thread->inside = NULL;
    steps_remove(&step->process->running, step);
    steps_remove(&step->process->device->unread_fcs, step);
    count_in_queue(step, false);
    step->step.noticed = now_of(step->process);
    step->state = STEP_SETTLED;
}

void step_abandon(struct pending_step *step)
{
    stop_running(step);
    free_if_done(step);
}

uint64_t step_likely_end(const struct pending_step *step)
{
    const struct bpu_device *device = step->process->device;

    array_for_each(slot, &device->ended) {
        const struct step *other = &(*slot)->step;

        if ((*slot)->process != step->process && other->core == step->step.core &&
            other->begin > step->step.begin &&
            elapsed(other->end, now_of(step->process)) < elapsed(other->begin, other->end) / 4) {
            uint64_t start = MAX(step->step.begin, core_free_since(&device->cores[other->core]));

            return start + elapsed(start, other->end) / 2;
        }
    }
    return now_of(step->process);
}

void step_end(struct pending_step *step, uint64_t end)
{
    struct bpu_device *device = step->process->device;

    stop_running(step);
    step->step.end = end;
    if (step->step.kind == STEP_OPERATOR || step->step.core == NO_CORE) {
        free_if_done(step);
        return;
    }
    step->state = STEP_ENDED;

    struct pending_step **place = array_append(&device->ended);
    for (; place > device->ended.items && place[-1]->step.end > end; place--)
        place[0] = place[-1];
    *place = step;
    steps_settle(device, false);
}

/* Each process has its own reader, so one's completion can reach us before an earlier one of another. */
static bool may_have_ended_first(const struct pending_step *other, const struct pending_step *fc)
{
    return other->process != fc->process &&
           (other->step.core == fc->step.core || other->step.core == NO_CORE) &&
           other->step.begin <
               (other->driver_priority > fc->driver_priority ? fc->step.end : fc->step.begin) &&
           elapsed(MAX(other->step.begin, fc->step.end), now_of(fc->process)) < ORDER_WAIT_NS;
}

static bool must_wait(const struct bpu_device *device, const struct pending_step *fc)
{
    array_for_each(other, &device->unread_fcs) {
        if (may_have_ended_first(*other, fc))
            return true;
    }
    return false;
}

void steps_settle(struct bpu_device *device, bool all)
{
    bool waits[CORE_LIMIT] = {0};
    size_t kept = 0;

    all |= device->ended.count >= ENDED_LIMIT;
    array_for_each(slot, &device->ended) {
        struct pending_step *fc = *slot;
        int core = fc->step.core;

        waits[core] = !all && (waits[core] || must_wait(device, fc));
        if (waits[core]) {
            device->ended.items[kept++] = fc;
            continue;
        }
        /* It did run, so it keeps a slice even if the times that we have leave no room for one. */
        fc->step.end = MAX(fc->step.end, MAX(fc->step.begin, core_free_since(&device->cores[core])) + 1);
        core_serve(&device->cores[core], &fc->step);
        fc->state = STEP_SETTLED;
        free_if_done(fc);
    }
    device->ended.count = kept;
}
