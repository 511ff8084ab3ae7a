/* An incident is the anomalies that have one cause. Its culprit is the one that explains the others. */
#pragma once

#include "analysis/incidents/anomaly.h"
#include "analysis/incidents/late_frames.h"
#include "analysis/stats/sensors.h"

#define INCIDENT_LIMIT 1000
#define RESERVE_LIMIT 20
#define DELAYED_LIMIT 64
#define OPEN_INCIDENT_LIMIT 16

struct delayed_task {
    const struct model *model;
    int64_t id;
    uint32_t pid;
    struct span span;
    uint64_t delay_ns; /* how much longer than usual it took, or came after the task before it */
    bool is_repeat;    /* it counts among the incident's `repeats` */
};

struct incident {
    uint64_t number; /* from 1 */
    struct anomaly culprit;
    struct span extent; /* until the last task that it delayed had finished */
    uint64_t repeats;   /* later tasks with the culprit's own anomaly */
    uint64_t delayed_count;
    ARRAY(struct delayed_task) delayed; /* the first DELAYED_LIMIT */
    const char *where;                  /* its thread was, as the flight recorder saw it; or NULL */
    bool selected;                      /* it touches the model that the report is about */

    uint64_t frame_count;    /* the late frames that belong to it */
    struct late_frame frame; /* the worst of those */
    uint64_t last_frame_number;
    struct anomaly gap;         /* that a late frame made, if its `value_ns` is not 0 */
    char frame_thread_name[32]; /* from the `got_frame` callback */

    /* The rest is filled in by the `blamed` callback. */
    uint64_t wall_clock_ns; /* of `culprit.time`; 0 if unknown */
    struct clock_fall clock_fall;
    char thread_name[32];
    char waiter_name[32];      /* of the thread in the culprit's `states` */
    uint64_t place;            /* these two: for charts; on their axis */
    struct timeline *timeline; /* from malloc */
};

typedef ARRAY(struct incident *) incident_list;

struct incidents {
    /* Called once an incident can grow no more; returns whether to keep it. */
    bool (*closing)(struct incidents *incidents, struct incident *incident);
    /* Called when an incident has a new culprit, while the tasks around that are still remembered. */
    void (*blamed)(struct incidents *incidents, struct incident *incident);
    /* Called when an incident has a new worst frame. */
    void (*got_frame)(struct incidents *incidents, struct incident *incident);
    const char *selected_model; /* NULL: all */

    struct incident *open[OPEN_INCIDENT_LIMIT];
    size_t open_count;
    incident_list kept; /* the worst INCIDENT_LIMIT, worst first */
    /* The worst of those left out that are not errors, since errors alone can fill `kept`. */
    incident_list reserve;
    uint64_t opened, left_out;
};

/* The open incident that explains the anomaly, or NULL. `previous` is that of its model's last task, or 0. */
struct incident *incidents_match(struct incidents *incidents, const struct anomaly *anomaly,
                                 uint64_t previous);
struct incident *incidents_open(struct incidents *incidents, const struct anomaly *anomaly);
/* Adds a complete incident that no task can join. It lasted until `end`. */
void incidents_add_alone(struct incidents *incidents, const struct anomaly *anomaly, uint64_t repeats,
                         uint64_t end);
void incidents_join(struct incidents *incidents, struct incident *incident, const struct anomaly *anomaly);
/* Lists a task with no anomaly of its own as delayed, if the incident did delay it. */
bool incidents_offer(struct incidents *incidents, struct incident *incident, const struct past_task *task);

/* Closes those that a task that starts at `time` could not belong to. */
void incidents_close_before(struct incidents *incidents, uint64_t time);
/* Removes the incidents, open or kept, that later tasks showed to be normal. */
typedef bool incident_test(const struct incident *incident, const void *context);
void incidents_retract(struct incidents *incidents, incident_test *is_none, const void *context);
void incidents_free(struct incidents *incidents);

static inline uint64_t incidents_count(const struct incidents *incidents)
{
    return incidents->kept.count + incidents->left_out;
}

/*
 * Checks the tasks in order of their starts, some way behind the latest, and finds the incidents.
 * Zero it, then set `cores`, `deadline_ns` and the callbacks of `incidents`.
 */
struct detector {
    const struct cores *cores;
    uint64_t deadline_ns;
    struct incidents incidents;

    struct span seen;
    struct table callers; /* by process and model */
    uint64_t losses[64], loss_count;
    struct history history;
    struct waiting_frames frames;
};

void detector_take_task(struct detector *detector, const struct task *task, struct model *model);
/* Call it after each run that `cores` has taken. */
void detector_make_room(struct detector *detector);
/* Events were lost, so a gap around this time may not be real. */
void detector_take_loss(struct detector *detector, uint64_t time);
/* Checks the tasks that start before `time`, and the frames that waited for them. */
void detector_check_until(struct detector *detector, uint64_t time);
/* Checks the tasks that ended a while before `now`, without waiting for many more to come. */
void detector_catch_up(struct detector *detector, uint64_t now);
/* At the end of a capture. Another may follow, and the time between them is no gap. */
void detector_finish(struct detector *detector);
void detector_free(struct detector *detector);

/* One sentence without the time of day. The caller frees it. */
char *incident_text(const struct incident *incident);
