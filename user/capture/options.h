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
    const char *node; /* ROS 2 nodes of this name */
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

/* Whether each --pid exists and may be read; says why not. A thread's id is replaced by its process's. */
bool capture_check_pids(pid_array *pids);
/* `wanted` is --name: a comma list, or NULL. Only 15 bytes of each count, since the kernel keeps no more. */
bool capture_name_matches(const char *wanted, const char *name);
/* `wanted` is --node, or NULL. */
bool capture_node_matches(const char *wanted, pid_t pid);
/* For --all: whether it has mapped a file that is named like a library of the runtime. */
bool process_may_have_runtime(pid_t pid);
/* The same for any library that is probed in all processes, such as a camera's. */
bool process_may_have_probes(pid_t pid);
