#include "analysis/profile/phase_profile.h"

#include <stdlib.h>

#include "analysis/profile/bars.h"
#include "analysis/profile/collector.h"
#include "analysis/profile/sampler.h"

#define SLOW_TIMES_MEDIAN 2
#define MODEL_COUNT_LIMIT 256

static void send_phase(struct phases *phases, enum phase phase, uint32_t pid, uint32_t thread, uint64_t from,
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
        send_phase(phases, PHASE_OPERATOR, step->pid, step->thread, step->begin, step->end);
}

/* False while its model has no median. */
static bool send_if_slow(struct phases *phases, const struct timed_task *task)
{
    const struct sample_window *latencies = baseline_get(task->baseline, MEASURE_LATENCY, BASELINE_CACHED);

    if (slow_excess(latencies, (struct slow_rule){.times = phases->slow.times}, task->result - task->start))
        send_phase(phases, PHASE_SLOW_TASK, task->pid, 0, task->start, task->result);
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
        send_phase(phases, PHASE_SLOW_TASK, task->pid, 0, task->start, end);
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
        send_phase(phases, PHASE_BETWEEN, task->pid, task->thread, elapsed(task->between_ns, task->start),
                   task->start);
    for (size_t i = 0; i < task->step_count; i++)
        take_step(phases, &task->steps[i]);
    take_latency(phases, task);
}

static void find_phases(struct sink *sink, const struct item *item)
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
    *phases = (struct phases){.sink.take = find_phases, .collector = collector, .slow = slow};
    if (!slow.times)
        phases->slow.times = SLOW_TIMES_MEDIAN;
    collector->source.sampling.has_phases = true;
}

void phases_clear(struct phases *phases)
{
    table_clear(&phases->baselines, free);
    free(phases->early.items);
}

struct phase_profile {
    struct sink sink, *next;
    struct selection selection;
    struct sampler *sampler;
    struct collector collector;
    struct phases phases;
    uint64_t start;
};

static void finish(struct phase_profile *stage, uint64_t end)
{
    sampler_stop(stage->sampler);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        bars_send(&stage->collector.phases[phase], phase, (struct span){stage->start, end}, stage->next);
    collector_warn(&stage->collector);
}

static void take(struct sink *sink, const struct item *item)
{
    struct phase_profile *stage = CONTAINER_OF(sink, struct phase_profile, sink);

    if (item->kind == ITEM_START) {
        stage->start = item->start->time;
        sampler_start(stage->sampler, collector_take, &stage->collector);
    }
    stage->phases.sink.take(&stage->phases.sink, item);
    if (item->kind == ITEM_TICK)
        sampler_drain(stage->sampler);
    if (item->kind == ITEM_END)
        finish(stage, item->end->time);
    stage->next->take(stage->next, item);
}

struct sink *phase_profile_open(struct selection selection, struct sink *next)
{
    struct phase_profile *stage = allocate(sizeof(*stage));

    stage->sink.take = take;
    stage->next = next;
    stage->selection = selection;
    if (selection_resolve(&stage->selection))
        stage->sampler =
            sampler_open(&stage->selection, &(struct sampler_options){0}, &stage->collector.source);
    if (!stage->sampler) {
        phase_profile_close(&stage->sink);
        return NULL;
    }
    phases_init(&stage->phases, &stage->collector, (struct limit){0});
    return &stage->sink;
}

void phase_profile_close(struct sink *sink)
{
    if (!sink)
        return;

    struct phase_profile *stage = CONTAINER_OF(sink, struct phase_profile, sink);
    sampler_close(stage->sampler);
    phases_clear(&stage->phases);
    collector_clear(&stage->collector);
    free(stage->selection.ids.items);
    free(stage);
}
