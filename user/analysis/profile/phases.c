#include "analysis/profile/phases.h"

#include <stdlib.h>

#define SLOW_TIMES_MEDIAN 2
#define MODEL_COUNT_LIMIT 256

static void send(struct phases *phases, enum phase phase, uint32_t pid, uint32_t thread, uint64_t from,
                 uint64_t to)
{
    struct profile_record record = {
        .kind = RECORD_PHASE, .time = from, .pid = pid, .thread = thread, .phase = {phase, to}};

    if (from && from < to)
        collector_take(phases->collector, &record, NULL);
}

static void take_step(struct phases *phases, const struct step *step)
{
    if (step->kind == STEP_OPERATOR)
        send(phases, PHASE_OPERATOR, step->pid, step->thread, step->begin, step->end);
}

/* False while its model has no median. */
static bool send_if_slow(struct phases *phases, const struct timed_task *task)
{
    const struct sample_window *latencies = baseline_get(task->baseline, MEASURE_LATENCY, BASELINE_CACHED);

    if (slow_excess(latencies, (struct slow_rule){.times = phases->slow.times}, task->result - task->start))
        send(phases, PHASE_SLOW_TASK, task->pid, 0, task->start, task->result);
    return latencies;
}

static struct baseline *baseline_of(struct phases *phases, const char *model)
{
    struct baseline *baseline = table_get(&phases->baselines, 0, (uintptr_t)model);

    if (!baseline && table_count(&phases->baselines) < MODEL_COUNT_LIMIT)
        table_put(&phases->baselines, 0, (uintptr_t)model, baseline = allocate(sizeof(*baseline)));
    return baseline;
}

static void take_latency(struct phases *phases, const struct task *task)
{
    /* A task that timed out has no result, and is the slowest of all. */
    uint64_t end = task_has_latency(task) ? task->result : task->release;
    struct timed_task timed = {baseline_of(phases, task->model), task->pid, task->start, end};

    if (!task->start || end < task->start)
        return;
    if (phases->slow.ns && end - task->start > phases->slow.ns)
        send(phases, PHASE_SLOW_TASK, task->pid, 0, task->start, end);
    if (phases->slow.ns || !timed.baseline)
        return;
    baseline_add(timed.baseline, MEASURE_LATENCY, end - task->start);
    if (!send_if_slow(phases, &timed))
        *array_append(&phases->early) = timed;
}

static void take_task(struct phases *phases, const struct task *task)
{
    phases->tasks++;
    if (task->has_between)
        send(phases, PHASE_BETWEEN, task->pid, task->thread, elapsed(task->between_ns, task->start),
             task->start);
    for (size_t i = 0; i < task->step_count; i++)
        take_step(phases, &task->steps[i]);
    take_latency(phases, task);
}

static void take(struct sink *sink, const struct item *item)
{
    struct phases *phases = CONTAINER_OF(sink, struct phases, sink);

    if (item->kind == ITEM_TASK)
        take_task(phases, item->task);
    else if (item->kind == ITEM_STEP)
        take_step(phases, item->step);
    for (size_t i = 0; item->kind == ITEM_END && i < phases->early.count; i++)
        send_if_slow(phases, &phases->early.items[i]);
}

void phases_init(struct phases *phases, struct collector *collector, struct limit slow)
{
    *phases = (struct phases){.sink.take = take, .collector = collector, .slow = slow};
    if (!slow.times)
        phases->slow.times = SLOW_TIMES_MEDIAN;
    collector->source.sampling.has_phases = true;
}

void phases_clear(struct phases *phases)
{
    table_clear(&phases->baselines, free);
    free(phases->early.items);
}
