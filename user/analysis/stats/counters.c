#include "analysis/stats/counters.h"

#include <string.h>

enum status_kind task_status_kind(const struct task *task)
{
    if (strcmp(task->status, STATUS_OK) == 0)
        return KIND_OK;
    if (strcmp(task->status, STATUS_PARTIAL) == 0)
        return KIND_PARTIAL;
    if (strcmp(task->status, STATUS_TIMEOUT) == 0)
        return KIND_TIMEOUT;
    return strcmp(task->status, STATUS_CANCELLED) == 0 ? KIND_CANCELLED : KIND_ERROR;
}

static void add_time(struct histogram *histogram, const struct bucket_bound *bounds, uint64_t ns)
{
    if (bounds)
        histogram_add_fixed(histogram, bounds, ns);
    else
        histogram_add(histogram, ns);
}

void counters_add(struct model_counters *counters, const struct task *task, const struct bucket_bound *bounds)
{
    counters->tasks++;
    counters->by_status[task_status_kind(task)]++;
    if (task_has_latency(task))
        add_time(&counters->latency, bounds, task->result - task->start);
    for (enum part part = 0; task_has_parts(task) && part < PART_COUNT; part++)
        add_time(&counters->parts[part], bounds, task->part_ns[part]);
}

void counters_free(struct model_counters *counters)
{
    histogram_free(&counters->latency);
    for (enum part part = 0; part < PART_COUNT; part++)
        histogram_free(&counters->parts[part]);
}
