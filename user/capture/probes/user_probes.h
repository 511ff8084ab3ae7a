/* Keeps the functions of --probe probed, in the chosen processes alone. */
#pragma once

#include "capture/backend.h"
#include "capture/probes/patterns.h"
#include "lib/base/table.h"

/* Without wishes, nothing here does anything. */
struct user_probes {
    struct wishes wishes;
    struct backend *backend;
    struct stream *notes;
    struct table processes;
    pid_t command;
    bool has_failed;
};

/* `command` is the held child's pid, or 0. Says why it fails. */
bool user_probes_init(struct user_probes *probes, const struct capture_options *options,
                      struct backend *backend, struct stream *notes, pid_t command);
/* Once the first processes have been tended: says what is wrong with the patterns. */
bool user_probes_check(struct user_probes *probes, const struct capture_options *options);
void user_probes_clear(struct user_probes *probes);

/* Probes a file that the command has not loaded yet, so that its first call is seen. */
void user_probes_foresee(struct user_probes *probes, const char *path);
void user_probes_take_mapping(struct user_probes *probes, pid_t pid, const struct mapping *mapping,
                              uint64_t time);
/* Looks through the mappings of a new process, or of any with `rescan`. Call it now and then. */
void user_probes_tend(struct user_probes *probes, pid_t pid, bool rescan);
/* Moves the probes to a thread that lives, if theirs has exited. */
void user_probes_rebind(struct user_probes *probes, pid_t pid);
/* The probes outlast an exec, so this is for the process's end. */
void user_probes_forget(struct user_probes *probes, pid_t pid);
