/* Counts since the start, for the metrics and the status, under a bounded set of labels. */
#pragma once

#include "analysis/stats/counters.h"
#include "analysis/stats/memory.h"
#include "analysis/stats/topics.h"
#include "app/service/alarm.h"
#include "app/service/frame_totals.h"
#include "lib/base/table.h"
#include "model/item.h"

#define LABEL_LIMIT 64

struct model_totals {
    char label[LABEL_SIZE];         /* valid UTF-8 with no control character, and unlike any other */
    struct model_counters counters; /* with the fixed buckets above */
    uint64_t latest, incidents[TRIGGER_COUNT];
    uint64_t tasks_before; /* these two: for the rate of the last seconds */
    double per_second;
};

struct shared_memory {
    uint64_t live_bytes, allocations, failures;
};

/* All zeros has seen nothing. */
struct totals {
    struct model_totals *models[LABEL_LIMIT + 1]; /* the last place is for all that found no other */
    size_t model_count;
    struct table by_name, processes;
    uint64_t tasks, incidents, core_busy_ns[CORE_LIMIT];
    uint64_t other_incidents[TRIGGER_COUNT]; /* those that are not about a model */
    struct frame_totals frames;
    struct topics topics;
    struct memory_stats memory; /* of the processes that run */
    struct shared_memory ended; /* of those that have ended */
    uint64_t now, rates_from;
};

void totals_take(struct totals *totals, const struct item *item);
void totals_count_alarm(struct totals *totals, const struct alarm *alarm);
/* Summed over all processes. */
struct shared_memory totals_shared_memory(const struct totals *totals);
void totals_free(struct totals *totals);
