/* What the samples of a capture add to a loop: what it sleeps in, and which thread feeds it. */
#pragma once

#include "analysis/report/loop.h"

/* Some threads of a loop, or the one that feeds it. */
struct thread_set {
    const struct report *report;
    const struct track *tracks;
    size_t count;
    bool with_tasks; /* count all of their time, and not only that outside of tasks */
};

struct thread_set loop_threads(const struct loop *loop, const struct report *report);
struct thread_set loop_feeder(const struct loop *loop, const struct report *report);
bool thread_set_has(const struct thread_set *set, struct track track);
/* 0 unless the hotspot is of one of those threads, in that state. */
double thread_set_time(const struct thread_set *set, const struct hotspot *hotspot, enum hotspot_state state);
double thread_set_total(const struct thread_set *set, enum hotspot_state state);

/* Gives a loop that has no thread states those of the samples, and finds waits for a CPU that were hidden. */
void loop_sample_states(struct loop *loop, const struct report *report);
/* Divides its sleep into input and the rest. `loop->sleep` must say what the lengths of all sleeps tell. */
void loop_divide_sleep(struct loop *loop, const struct report *report);
