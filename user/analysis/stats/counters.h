/* What both the report and the service count for a model. */
#pragma once

#include "analysis/stats/histogram.h"
#include "model/task.h"

/* Models past a limit share this name. */
#define OTHER_NAME "(other)"

/* The failures come first. */
enum status_kind {
    KIND_ERROR,
    KIND_TIMEOUT,
    KIND_CANCELLED,
    KIND_OK,
    KIND_PARTIAL,
    STATUS_KIND_COUNT
};

/* All zeros has counted nothing. */
struct model_counters {
    uint64_t tasks, by_status[STATUS_KIND_COUNT];
    struct histogram latency, parts[PART_COUNT];
};

enum status_kind task_status_kind(const struct task *task);

/* `bounds` is NULL, or the fixed buckets of the histograms: see histogram_add_fixed(). */
void counters_add(struct model_counters *counters, const struct task *task,
                  const struct bucket_bound *bounds);
void counters_free(struct model_counters *counters);

static inline uint64_t counters_failed(const struct model_counters *counters)
{
    return counters->tasks - counters->by_status[KIND_OK] - counters->by_status[KIND_PARTIAL];
}

/* Its submit, or its first call if we saw no submit. */
static inline uint64_t task_start_or_begin(const struct task *task)
{
    return task->start ? task->start : task->begin;
}
