/*
 * The main loop of every command that measures. It starts the program of `-- CMD`, if there is one, and runs
 * until the targets exit, the time is over or a signal comes.
 */
#pragma once

#include "app/service/service.h"
#include "capture/session.h"
#include "formats/saved_events.h"
#include "lib/perf/selection.h"
#include "model/decoder/decoder.h"

enum tracing {
    TRACING_REQUIRED,
    TRACING_IF_POSSIBLE,
    TRACING_NONE
};

enum end_reason {
    END_NOT_YET,
    END_EXIT,
    END_DURATION,
    END_SIGNAL,
    END_ERROR /* the caller sets this one */
};

struct run_loop {
    /* The caller sets these. All zeros are the defaults. */
    struct capture_options capture;
    struct selection selection; /* what to sample or count; if set, it also chooses what to trace */
    enum tracing tracing;       /* of BPU tasks, while sampling */
    uint64_t duration_ns;
    struct service *service;
    struct output *saved_events;

    struct session *session; /* NULL unless tasks are traced */
    struct decoder *decoder;
    struct sink *joiner; /* between the decoder and the command's sink */
    struct saver saver;
    struct child own_child, *child; /* a session has its own */
    int signals, command_status;
    uint64_t started, deadline;
    bool must_stop_command;
    enum end_reason end;
};

/* Attaches to the targets. A command is forked, but does not run yet. Says why it fails. */
bool run_loop_open(struct run_loop *loop, bool results_on_stdout);
/*
 * With a session, `sink` gets the items until run_loop_stop(). `manner` ends the line "sampling process 7",
 * as in " at 499 Hz". Says why it fails.
 */
bool run_loop_start(struct run_loop *loop, struct sink *sink, const char *manner);
/* Waits for a moment, or until `fd` (may be -1) is readable. Returns false when it is time to stop. */
bool run_loop_step(struct run_loop *loop, int fd);
void run_loop_stop(struct run_loop *loop);

/* run_loop_finish() does these two, if the caller has not. */
void run_loop_stop_command(struct run_loop *loop);
void run_loop_detach(struct run_loop *loop);
/* Stops the command or, if we have failed, lets it run to its end. Returns our exit status. */
int run_loop_finish(struct run_loop *loop, bool succeeded);
void run_loop_free(struct run_loop *loop);
