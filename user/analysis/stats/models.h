/* The statistics of each model. */
#pragma once

#include "analysis/stats/baseline.h"
#include "analysis/stats/counters.h"
#include "analysis/stats/coverage.h"
#include "analysis/stats/trend.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"

/* Further models, and further users of a core, are counted as OTHER_NAME. */
#define MODEL_LIMIT 256
#define STATUS_LIMIT 24
#define MODEL_STEP_LIMIT 256
#define ALL_STEPS_LIMIT 2048
#define BLOCKING_RELEASE_NS NS_PER_MS
#define LEAKED_AFTER_NS (500 * NS_PER_MS)

struct status_count {
    const char *status;
    uint64_t tasks;
};

/* A BPU segment or a CPU operator, at its place in the model. */
struct model_step {
    enum step_kind kind;
    const char *name;    /* NULL for a segment */
    unsigned occurrence; /* from 1, among the model's steps of that name */
    uint64_t estimate_ns;
    struct histogram time;
};

/* The evidence for trouble that lasts. */
struct steady_counts {
    uint64_t refused_as_full;     /* the runtime had too many tasks */
    uint64_t leaked;              /* done long before we stopped looking, and not released */
    uint64_t longest_hold_ns;     /* from the end of a task's work to its release */
    uint64_t unserved;            /* submitted, and ended without any work done */
    double unserved_ns;           /* their time in flight */
    uint64_t estimated, overlong; /* tasks with an estimate; of those, ones that took twice as long */
    double estimate_ns, estimated_bpu_ns;
};

struct model {
    const char *name;
    struct model_counters counters;
    ARRAY(struct status_count) statuses;
    uint64_t refused, never_released, blocking_releases, over_deadline;
    uint64_t by_pairing[PAIRING_EXACT + 1], split_partial, name_guessed;

    struct histogram late, between, cpu_wait;
    struct {
        double all_ns, running_ns, waiting_ns;
    } between_states; /* sums over the tasks whose thread states are known */
    ARRAY(struct model_step) steps;
    bool steps_left_out;

    struct span active;         /* from its first submit to its last result, in the current capture */
    uint64_t earlier_active_ns; /* the same, in the captures before, and before its program restarted */
    uint32_t highest_pid;
    struct coverage in_flight; /* while a task of it was not merely waiting for its caller */
    uint32_t pid, thread;      /* the caller that spends most time between tasks */
    int64_t thread_lead;

    struct trend trend; /* in the current capture */
    struct steady_counts steady;

    struct baseline baseline; /* of all its tasks, whatever the report selects */
    bool has_priority;        /* the same: of its latest task */
    int32_t priority;
};

/* All zeros is an empty set. */
struct models {
    ARRAY(struct model *) list;
    struct table by_name;
    size_t step_count;
};

/* The key for `name` in a table that has room for MODEL_LIMIT names. */
const char *bounded_name(const struct table *by_name, const char *name);

struct model *models_get(struct models *models, const char *name);
/* NULL unless a task of it was counted. */
const struct model *models_find(const struct models *models, const char *name);
void models_count_task(struct models *models, struct model *model, const struct task *task);
/* The next capture may be from any time, even another boot. */
void models_begin_capture(struct models *models);
/* Most tasks first. */
void models_sort(struct models *models);
void models_free(struct models *models);

static inline uint64_t model_time_in_use(const struct model *model)
{
    return model->earlier_active_ns + span_length(model->active);
}

/* Results a second, from its first submit to its last result; 0 without one. */
double model_rate_in_use(const struct model *model);

/* The parts in the order in which they usually come. */
extern const enum part parts_in_time[PART_COUNT];

/* A line of a model's table: its latency, each part, the time between tasks, and each step. */
struct model_row {
    const char *name; /* lasts only for the call */
    const struct histogram *time;
    uint64_t estimate_ns;
    bool is_part;
};

typedef void model_row_visitor(void *context, const struct model_row *row);
/* Leaves out what was never measured. */
void model_visit_rows(const struct model *model, model_row_visitor *visit, void *context);

/* The caller frees it. */
char *model_step_name(const struct model_step *step);
