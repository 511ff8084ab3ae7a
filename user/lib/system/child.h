/* The program of `-- CMD`. It is forked first and held, so that we are watching before it runs. */
#pragma once

#include <sys/types.h>

#include "lib/system/proc.h"
#include "lib/system/signals.h"

struct child_options {
    char **argv;
    const char *user;       /* a name or number; NULL: ours */
    bool output_to_stderr;  /* because our own results go to standard output */
    char **extra_variables; /* NAME=VALUE, up to a NULL; may be NULL */
};

struct child {
    pid_t pid;
    const char *name;
    int gate;
    bool ended;
    int status; /* once ended: its exit status, or 128 + the signal */

    sigset_t kept_signals; /* those that mean something to us, and are not passed on */
    bool is_stopping;
    pid_array interrupted; /* the processes that have had their SIGINT */
};

/* These two say why they fail. Call signals_catch() first. */
bool child_prepare(struct child *child, const struct child_options *options);
bool child_run(struct child *child);

bool child_has_ended(struct child *child);
/* Ends a child that was never told to run. */
void child_cancel(struct child *child);

/*
 * A signal that means stop becomes SIGINT for all that the command started, as with Ctrl-C;
 * call child_stop() later. Other signals go to the command itself.
 */
void child_forward(struct child *child, const struct caught_signal *caught);
/* Sends that SIGINT unless it was sent, waits for a while, and names each process that is left. */
void child_stop(struct child *child, int signal_fd);
/* After a failure of ours: waits for the end. Only a signal or `deadline`, if not 0, stops the command. */
void child_let_run(struct child *child, int signal_fd, uint64_t deadline);

/* Where exec would find `name`, or NULL. Free the result. */
char *find_program(const char *name);
