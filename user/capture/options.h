/* What to trace, and how. All zeros are the defaults. */
#pragma once

#include "lib/system/proc.h"

enum backend_kind {
    BACKEND_AUTO,
    BACKEND_RINGBUF,
    BACKEND_PERFBUF,
    BACKEND_AGENT,
};

extern const char *const backend_names[BACKEND_AGENT + 1];

enum thread_states_kind {
    THREAD_STATES_AUTO, /* unless the program switches threads very often */
    THREAD_STATES_ALWAYS,
    THREAD_STATES_OFF,
};

struct capture_options {
    pid_array pids;
    const char *name; /* processes of this name */
    bool all;
    char **command;        /* the argv of `-- CMD` */
    const char *user;      /* to run it as */
    bool output_to_stderr; /* the command's */

    enum backend_kind backend;
    bool inject;
    bool no_return_probes;
    uint64_t buffer_size;
    enum thread_states_kind thread_states;
    ARRAY(const char *) probes; /* LIB:FUNCTION */
    bool quiet;                 /* does not say "tracing" or "waiting" */
};
