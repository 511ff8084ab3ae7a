/* Who held each core, and why it was idle. */
#pragma once

#include "analysis/stats/models.h"
#include "model/item.h"

#define RUNS_KEPT 16384

/* A model, or a process whose model is unknown. */
struct core_user {
    const char *name;
    uint32_t pid; /* the latest */
    uint64_t busy_ns[CORE_LIMIT];
    struct span seen; /* these two: whatever the report selects */
    struct histogram run_lengths;
};

struct core_use {
    bool seen;
    uint64_t busy_ns;
    struct span active; /* in the current capture */
    uint64_t earlier_active_ns;
    struct coverage wanted; /* busy, or idle although a submitted task still had work for it */
};

struct past_run {
    struct span span;
    const struct core_user *core_user;
    int64_t task_id;
    uint32_t pid;
    int core;
};

/* All zeros has seen nothing. */
struct cores {
    struct core_use use[CORE_LIMIT];
    ARRAY(struct core_user *) core_users;
    struct table by_name;
    uint64_t run_count;
    struct past_run runs[RUNS_KEPT];
};

/* Only the time within `selected` is counted. */
void cores_count_run(struct cores *cores, const struct run *run, struct span selected);
void cores_count_task(struct cores *cores, const struct task *task, struct span selected);
/* The next capture may be from any time, even another boot. */
void cores_begin_capture(struct cores *cores);
/* Busiest first. */
void cores_sort(struct cores *cores);
void cores_free(struct cores *cores);

const struct core_user *cores_find_user(const struct cores *cores, const char *name);
uint64_t core_user_busy_ns(const struct core_user *core_user);
uint64_t core_idle_with_work_ns(const struct core_use *use);

/* Visits the remembered runs that overlap `span`. `near` is what `run_count` was when it ended. */
typedef void run_visitor(void *context, const struct past_run *run);
void cores_visit_runs(const struct cores *cores, struct span span, uint64_t near, run_visitor *visit,
                      void *context);
