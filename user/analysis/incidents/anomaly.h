/* An anomaly is what is wrong with one task: it was slow, came after a gap, or failed. */
#pragma once

#include "analysis/incidents/history.h"
#include "analysis/stats/cores.h"

#define LEAST_GAP_EXCESS_NS (20 * NS_PER_MS)

/* The five parts come first. */
enum cause {
    CAUSE_BPU = PART_BPU,
    CAUSE_CPU = PART_CPU,
    CAUSE_QUEUE = PART_QUEUE,
    CAUSE_PICKUP = PART_PICKUP,
    CAUSE_SCHEDULE = PART_SCHEDULE,
    CAUSE_GAP,
    CAUSE_ERROR
};

struct anomaly {
    struct past_task task;
    enum cause cause;
    struct span window;              /* when it went wrong */
    uint64_t time;                   /* the task's start, or the gap's */
    uint64_t value_ns, usual_ns;     /* the latency, or the gap's length */
    uint64_t part_ns, usual_part_ns; /* the cause's share of those */
    uint64_t excess_ns;
    int core;
    const char *operator_name;
    unsigned segment;          /* from 1; 0 unless there are several */
    struct past_run core_user; /* the longest unusual run that made it or another task wait; or zeros */
    bool warm_up, over_deadline;
    bool routine; /* part of the workload: it may join an incident, but opens none */
};

const char *cause_name(enum cause cause);

/* Each returns whether the task has that anomaly. `previous` is its model's last start and last finish. */
bool anomaly_of_gap(struct anomaly *anomaly, const struct past_task *task, struct span previous);
bool anomaly_of_task(struct anomaly *anomaly, const struct past_task *task, const struct history *history,
                     uint64_t deadline_ns);

/* For a wait in the queue: finds who had the core, or that the wait was routine. `seen_ns` is the time
 * captured. */
void anomaly_find_core_user(struct anomaly *anomaly, const struct cores *cores, uint64_t seen_ns);
/* Turns a wait in the queue into the anomaly of the task that held the core. */
void anomaly_blame(struct anomaly *anomaly, const struct past_task *culprit);
bool run_is_regular(const struct past_run *run, uint64_t seen_ns);

/* How far the task's latency, or a part of it, lies above its median; 0 if within the usual spread. */
uint64_t task_excess(const struct past_task *task, int measure);
