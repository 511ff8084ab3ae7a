#include "sources/bpu/works.h"

#include <stdlib.h>

/* How long an FC waits to learn whether another process's ended before it. */
#define PATIENCE_NS (2 * NS_PER_S)
#define RUNNING_LIMIT 2048
#define ENDED_LIMIT 16384
#define STEP_LIMIT 4096

struct work *work_begin(struct bpu_process *process, const struct bpu_thread *thread, enum step_kind kind,
                        uint64_t key)
{
    struct work *work = reallocate(NULL, 1, sizeof(*work));
    uint64_t now = now_of(process);

    if (process->running.count == RUNNING_LIMIT)
        work_abandon(process->running.items[0]);
    *work = (struct work){
        .step = {kind, process->base->pid, thread->base->tid, NO_CORE, .begin = now, .start = now},
        .process = process,
        .key = key,
        .run_instance = NO_RUN_INSTANCE,
    };
    return *array_append(&process->running) = work;
}

void work_send_run(const struct work *fc)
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

void work_send_loose(const struct work *work)
{
    if (work->process->base->chosen && work->step.end > work->step.begin)
        sink_send(work->process->decoder->sink, ITEM_STEP, .step = &work->step);
}

static void free_if_done(struct work *work)
{
    if (work->task || work->state != WORK_SETTLED)
        return;
    work_send_loose(work);
    work_send_run(work);
    free(work);
}

void work_give(struct work *work, struct live_task *task)
{
    if (work->task)
        works_remove(&work->task->works, work);
    work->task = task && task->works.count < STEP_LIMIT ? task : NULL;
    if (work->task)
        *array_append(&task->works) = work;
    free_if_done(work);
}

static void count_in_queue(struct work *fc, bool is_in)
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

void work_set_core(struct work *fc, int core)
{
    count_in_queue(fc, false);
    fc->step.core = core;
}

void work_hand_over(struct work *fc, int core)
{
    work_set_core(fc, core);
    count_in_queue(fc, true);
    fc->process->makes_fcs = true;
    *array_append(&fc->process->device->unread_fcs) = fc;
}

static void stop_running(struct work *work)
{
    struct bpu_thread *thread = find_thread(work->process, work->step.thread);

    if (thread && thread->inside == work)
        thread->inside = NULL;
    works_remove(&work->process->running, work);
    works_remove(&work->process->device->unread_fcs, work);
    count_in_queue(work, false);
    work->step.noticed = now_of(work->process);
    work->state = WORK_SETTLED;
}

void work_abandon(struct work *work)
{
    stop_running(work);
    free_if_done(work);
}

uint64_t work_likely_end(const struct work *work)
{
    const struct bpu_device *device = work->process->device;

    array_for_each(slot, &device->ended) {
        const struct step *other = &(*slot)->step;

        if ((*slot)->process != work->process && other->core == work->step.core &&
            other->begin > work->step.begin &&
            elapsed(other->end, now_of(work->process)) < elapsed(other->begin, other->end) / 4) {
            uint64_t start = MAX(work->step.begin, core_free_since(&device->cores[other->core]));

            return start + elapsed(start, other->end) / 2;
        }
    }
    return now_of(work->process);
}

void work_end(struct work *work, uint64_t end)
{
    struct bpu_device *device = work->process->device;

    stop_running(work);
    work->step.end = end;
    if (work->step.kind == STEP_OPERATOR || work->step.core == NO_CORE) {
        free_if_done(work);
        return;
    }
    work->state = WORK_ENDED;

    struct work **place = array_append(&device->ended);
    for (; place > device->ended.items && place[-1]->step.end > end; place--)
        place[0] = place[-1];
    *place = work;
    works_settle(device, false);
}

/* Each process has its own reader, so one's completion can reach us before an earlier one of another. */
static bool may_have_ended_first(const struct work *other, const struct work *fc)
{
    return other->process != fc->process &&
           (other->step.core == fc->step.core || other->step.core == NO_CORE) &&
           other->step.begin <
               (other->driver_priority > fc->driver_priority ? fc->step.end : fc->step.begin) &&
           elapsed(MAX(other->step.begin, fc->step.end), now_of(fc->process)) < PATIENCE_NS;
}

static bool must_wait(const struct bpu_device *device, const struct work *fc)
{
    array_for_each(other, &device->unread_fcs) {
        if (may_have_ended_first(*other, fc))
            return true;
    }
    return false;
}

void works_settle(struct bpu_device *device, bool all)
{
    bool waits[CORE_LIMIT] = {0};
    size_t kept = 0;

    all |= device->ended.count >= ENDED_LIMIT;
    array_for_each(slot, &device->ended) {
        struct work *fc = *slot;
        int core = fc->step.core;

        waits[core] = !all && (waits[core] || must_wait(device, fc));
        if (waits[core]) {
            device->ended.items[kept++] = fc;
            continue;
        }
        /* It did run, so it keeps a slice even if the times that we have leave no room for one. */
        fc->step.end = MAX(fc->step.end, MAX(fc->step.begin, core_free_since(&device->cores[core])) + 1);
        core_serve(&device->cores[core], &fc->step);
        fc->state = WORK_SETTLED;
        free_if_done(fc);
    }
    device->ended.count = kept;
}
