#include "model/parts.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"

/* Where a part begins or ceases to apply. */
struct edge {
    uint64_t time;
    enum part part;
    int change;
};

/* Kept between tasks, to spare each an allocation. */
static ARRAY(struct edge) edges;
static bool edges_sorted;

static void add_span(const struct task *task, enum part part, uint64_t from, uint64_t to)
{
    from = MAX(from, task->start);
    to = MIN(to, task->result);
    if (from >= to)
        return;
    if (edges.count > 0 && from < edges.items[edges.count - 1].time)
        edges_sorted = false;
    *array_append(&edges) = (struct edge){from, part, 1};
    *array_append(&edges) = (struct edge){to, part, -1};
}

/* Time that the runtime held an FC back is queueing only while its core was busy. */
static void add_held_time(const struct task *task, const struct step *fc, const struct core *core)
{
    const struct span *busy;

    for (size_t age = 0; (busy = core_busy_span(core, age)) && busy->to > fc->ready; age++)
        add_span(task, PART_QUEUE, MAX(busy->from, fc->ready), MIN(busy->to, fc->begin));
}

static void add_step(const struct task *task, const struct step *step, const struct core *cores)
{
    if (step->kind == STEP_OPERATOR) {
        add_span(task, PART_CPU, step->begin, step->end);
        return;
    }
    if (step->ready && step->core != NO_CORE)
        add_held_time(task, step, &cores[step->core]);
    add_span(task, PART_QUEUE, step->begin, step->start);
    add_span(task, PART_BPU, step->start, step->end);
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return (a->time > b->time) - (a->time < b->time);
}

static void sweep(struct task *task)
{
    int depth[PART_COUNT] = {[PART_SCHEDULE] = 1};
    uint64_t now = task->start;

    if (!edges_sorted)
        qsort(edges.items, edges.count, sizeof(struct edge), compare_edges);
    array_for_each(edge, &edges) {
        enum part part = 0;

        while (part < PART_SCHEDULE && depth[part] <= 0)
            part++;
        task->part_ns[part] += edge->time - now;
        now = edge->time;
        depth[edge->part] += edge->change;
    }
    task->part_ns[PART_SCHEDULE] += task->result - now;
}

void task_split_latency(struct task *task, const struct core cores[CORE_LIMIT])
{
    uint64_t work_end = 0;

    memset(task->part_ns, 0, sizeof(task->part_ns));
    task->late_ns = 0;
    if (!task_has_parts(task))
        return;

    edges.count = 0;
    edges_sorted = true;
    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        if (step->end)
            add_step(task, step, cores);
        /* A step whose end was not seen may have run until the result. */
        work_end = MAX(work_end, step->end ? step->end : step->begin);
        if (!step->end && step == task->steps + task->step_count - 1)
            work_end = task->result;
    }
    work_end = work_end ? MAX(work_end, task->start) : task->result;
    add_span(task, PART_PICKUP, work_end, task->result);
    sweep(task);
    task->late_ns = MIN(elapsed(work_end, task->asked), task->part_ns[PART_PICKUP]);
}
