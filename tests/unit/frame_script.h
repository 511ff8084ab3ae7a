/* Made-up stages, tasks and sleeps, sent to the joiner in the order of their ends. Times are milliseconds. */
#pragma once

#include "model/frame.h"
#include "model/stage.h"

#define SCRIPT_PID 100

/* A thread's process is the hundred in its id. As in: script_stage(STAGE_FLUSH, 101, 5, 6, .address = 4096)
 */
#define script_stage(role_, thread_, from_, to_, ...)                                                  \
    script_add((struct stage){role_, .track = script_track(thread_), script_ns(from_), script_ns(to_), \
                              __VA_ARGS__})

struct track script_track(uint32_t thread);
uint64_t script_ns(double ms);
void script_add(struct stage stage);
void script_task(const char *model, uint32_t thread, double from, double to, uint64_t input);
/* This thread waits for the task that was added last. */
void script_wait(uint32_t thread, double from);
void script_failed_wait(uint32_t thread, double from, double to);
/* The thread sleeps between these. */
void script_running(uint32_t thread, double from, double to);
void script_loss(double time);

/* Leaves out what began before `attached`, checks that the stages of each frame tile it, and clears the
 * script. */
void script_run(double attached);

struct script_result {
    size_t finished, abandoned, skipped, exact, queue_unseen, spans, spans_with_id;
    size_t pipelines; /* different names */
    size_t sent_before_end;
    uint64_t longest_ns;
    struct frame middle; /* of the finished */
};

extern struct script_result script_result;

double script_latency(void);
/* Of the middle frame. */
double script_stage_ms(enum stage_kind kind, const char *name);
