#include "sources/bpu/works.h"

#include <stdlib.h>

#include "sources/bpu/program.h"

/* How long an FC waits to learn whether another process's ended before it. */
#define PATIENCE_NS (2 * NS_PER_S)
#define RUNNING_LIMIT 2048
#define ENDED_LIMIT 16384
#define STEP_LIMIT 4096

struct work *work_begin(struct program *program, const struct thread *thread, enum step_kind kind,
                        uint64_t key)
{
    struct work *work = reallocate(NULL, 1, sizeof(*work));
    uint64_t now = now_of(program);

    if (program->running.count == RUNNING_LIMIT)
        work_abandon(program->running.items[0]);
    *work = (struct work){
        .step = {kind, program->pid, thread->tid, NO_CORE, .begin = now, .start = now},
        .program = program,
        .key = key,
        .run_instance = NO_RUN_INSTANCE,
    };
    return *array_append(&program->running) = work;
}

void work_send_run(const struct work *fc)
{
    const struct program *program = fc->program;
    const struct task *task = fc->task && !fc->task->hidden ? &fc->task->task : NULL;
    const char *model = task && task->model ? task->model : program->name;

    if (fc->step.kind != STEP_FC || fc->step.core == NO_CORE || fc->step.end <= fc->step.start)
        return;
    sink_send(program->decoder->sink, ITEM_RUN,
              .run =
                  &(struct run){fc->step.core, program->pid & FOREIGN_PID ? 0 : program->pid,
                                task && program->chosen ? task->id : NO_TASK, model ? model : UNKNOWN_MODEL,
                                fc->step.start, fc->step.end, fc->step.start - fc->step.begin});
}

void work_send_loose(const struct work *work)
{
    if (work->program->chosen && work->step.end > work->step.begin)
        sink_send(work->program->decoder->sink, ITEM_STEP, .step = &work->step);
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
    struct decoder *decoder = fc->program->decoder;
    int core = fc->step.core;

    if (core == NO_CORE || fc->in_core_queue == is_in)
        return;
    fc->in_core_queue = is_in;
    decoder->core_queue[core] += is_in ? 1 : -1;
    sink_send(decoder->sink, ITEM_COUNTER,
              .counter = &(struct counter){COUNTER_CORE_QUEUE, core, NULL, decoder->now,
                                           decoder->core_queue[core] * 1000LL});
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
    fc->program->makes_fcs = true;
    *array_append(&fc->program->decoder->unread_fcs) = fc;
}

static void stop_running(struct work *work)
{
    struct thread *thread = program_find_thread(work->program, work->step.thread);

    if (thread && thread->inside == work)
        thread->inside = NULL;
    works_remove(&work->program->running, work);
    works_remove(&work->program->decoder->unread_fcs, work);
    count_in_queue(work, false);
    work->step.noticed = now_of(work->program);
    work->state = WORK_SETTLED;
}

void work_abandon(struct work *work)
{
    stop_running(work);
    free_if_done(work);
}

uint64_t work_likely_end(const struct work *work)
{
    const struct decoder *decoder = work->program->decoder;

    array_for_each(slot, &decoder->ended) {
        const struct step *other = &(*slot)->step;

        if ((*slot)->program != work->program && other->core == work->step.core &&
            other->begin > work->step.begin &&
            elapsed(other->end, decoder->now) < elapsed(other->begin, other->end) / 4) {
            uint64_t start = MAX(work->step.begin, core_free_since(&decoder->cores[other->core]));

            return start + elapsed(start, other->end) / 2;
        }
    }
    return decoder->now;
}

void work_end(struct work *work, uint64_t end)
{
    struct decoder *decoder = work->program->decoder;

    stop_running(work);
    work->step.end = end;
    if (work->step.kind == STEP_OPERATOR || work->step.core == NO_CORE) {
        free_if_done(work);
        return;
    }
    work->state = WORK_ENDED;

    struct work **place = array_append(&decoder->ended);
    for (; place > decoder->ended.items && place[-1]->step.end > end; place--)
        place[0] = place[-1];
    *place = work;
    works_settle(decoder, false);
}

/* Each process has its own reader, so one's completion can reach us before an earlier one of another. */
static bool may_have_ended_first(const struct work *other, const struct work *fc)
{
    return other->program != fc->program &&
           (other->step.core == fc->step.core || other->step.core == NO_CORE) &&
           other->step.begin <
               (other->driver_priority > fc->driver_priority ? fc->step.end : fc->step.begin) &&
           elapsed(MAX(other->step.begin, fc->step.end), now_of(fc->program)) < PATIENCE_NS;
}

static bool must_wait(const struct decoder *decoder, const struct work *fc)
{
    array_for_each(other, &decoder->unread_fcs) {
        if (may_have_ended_first(*other, fc))
            return true;
    }
    return false;
}

void works_settle(struct decoder *decoder, bool all)
{
    bool waits[CORE_LIMIT] = {0};
    size_t kept = 0;

    all |= decoder->ended.count >= ENDED_LIMIT;
    array_for_each(slot, &decoder->ended) {
        struct work *fc = *slot;
        int core = fc->step.core;

        waits[core] = !all && (waits[core] || must_wait(decoder, fc));
        if (waits[core]) {
            decoder->ended.items[kept++] = fc;
            continue;
        }
        /* It did run, so it keeps a slice even if the times that we have leave no room for one. */
        fc->step.end = MAX(fc->step.end, MAX(fc->step.begin, core_free_since(&decoder->cores[core])) + 1);
        core_serve(&decoder->cores[core], &fc->step);
        fc->state = WORK_SETTLED;
        free_if_done(fc);
    }
    decoder->ended.count = kept;
}
