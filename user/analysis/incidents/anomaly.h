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
    CAUSE_ERROR,
    CAUSE_DRIFT,
    CAUSE_FRAME /* its `task` is one of the frame's; without one, the model is NULL */
};

struct anomaly {
    struct past_task task;
    enum cause cause;
    struct span window;              /* when it went wrong */
    uint64_t time;                   /* the task's start, or the gap's */
    uint64_t value_ns, usual_ns;     /* the latency, or the gap's length */
    uint64_t part_ns, usual_part_ns; /* the cause's share of those */
    uint64_t excess_ns;
    uint64_t bytes; /* of a failed allocation, whose caller is in `operator_name` */
    int core;
    const char *operator_name;
    unsigned segment;          /* from 1; 0 unless there are several */
    struct past_run core_user; /* the longest unusual run that made it or another task wait; or zeros */
    int drift_value;           /* these two: as in struct drift */
    uint64_t drift_length_ns;
    bool warm_up, over_deadline;
    bool noticed_late; /* what was measured as BPU time is probably a wait for a CPU */
    bool routine;      /* part of the workload: it may join an incident, but opens none */
};

const char *cause_name(enum cause cause);

/* Each returns whether the task has that anomaly. `previous` is its model's last start and last finish. */
bool anomaly_of_gap(struct anomaly *anomaly, const struct past_task *task, struct span previous);
bool anomaly_of_task(struct anomaly *anomaly, const struct past_task *task, const struct history *history,
                     uint64_t deadline_ns);

/*
 * A model's first tasks are compared with those that follow, so a lasting rise among them would hide itself.
 * If one begins at `task`, the one being checked, only the BPU times before it stay in the baseline.
 */
void anomaly_forget_early_rise(const struct past_task *task, const struct history *history);

/* For a wait in the queue: finds who had the core, or that the wait was routine. `seen_ns` is the time
 * captured. */
void anomaly_find_core_user(struct anomaly *anomaly, const struct cores *cores, uint64_t seen_ns);
/* Turns a wait in the queue into the anomaly of the task that held the core. */
void anomaly_blame(struct anomaly *anomaly, const struct past_task *culprit, const struct history *history);
bool run_is_regular(const struct past_run *run, uint64_t seen_ns);

/* How far the task's latency, or a part of it, lies above its median; 0 if within the usual spread. */
uint64_t task_excess(const struct past_task *task, int measure);
