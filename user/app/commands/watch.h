/* The course of a measurement: it starts the command, if any, and lasts until time, a signal or an exit. */
#pragma once

#include "capture/session.h"
#include "lib/perf/selection.h"
#include "model/decoder/decoder.h"

enum tracing {
    TRACING_NONE,
    TRACING_IF_POSSIBLE,
    TRACING_REQUIRED
};

struct watch {
    struct selection selection;
    uint64_t duration_ns;           /* 0: no limit */
    struct capture_options capture; /* `user`, `backend` and `inject` are the caller's to set */
    enum tracing tracing;           /* of tasks, meanwhile */

    struct session *session; /* NULL unless they are traced */
    struct decoder *decoder;
    struct child own_child, *child; /* a session has its own */
    int signals;
    uint64_t started;
    bool has_run, interrupted, ended_by_itself;
};

/* Checks the selection, and forks a command but holds it. This and the next say why they fail. */
bool watch_prepare(struct watch *watch, bool results_on_stdout);
/*
 * Call it once the events are open. `manner` ends the line "sampling process 7", as in " at 499 Hz". With a
 * session, `tasks` gets the items until watch_stop().
 */
bool watch_begin(struct watch *watch, const char *manner, struct sink *tasks);
/* Sleeps for a moment, or until `descriptor`, which may be -1, is readable. False when it is time to stop. */
bool watch_continue(struct watch *watch, int descriptor);
void watch_stop(struct watch *watch);
/* Stops a command, or after a failure lets it run to its end. Returns our exit status. */
int watch_end(struct watch *watch, bool succeeded);
