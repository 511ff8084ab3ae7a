/* The one place where the probes of a file are put into all processes, or into one. */
#pragma once

#include "capture/probes/files.h"

enum binding_kind {
    BINDING_LIBRARY,  /* the sources' rows, in all processes or, for a common library, in one */
    BINDING_MATCHES,  /* the functions of --probe; these outlast an exec */
    BINDING_CALLBACK, /* a function that the program gave to a library */
};

struct binding {
    enum binding_kind kind;
    struct probed_file *file;
    pid_t pid;           /* 0: all */
    pid_t thread;        /* the kernel binds a probe to one thread, and drops it when that exits */
    site_array callback; /* the other kinds have their sites in the file */
    void *attachment;    /* NULL if it failed or was withdrawn */
};

void bindings_add_library(struct files *files, struct probed_file *file);
/* Does nothing unless it is a common library, whose probes the process lacks. They outlast an exec. */
void bindings_add_common(struct files *files, struct probed_file *file, pid_t pid);
/* Does nothing if the process has them, in this file or in one that is alike. */
void bindings_add_matches(struct files *files, struct probed_file *file, pid_t pid);
/* Probes the function at `address`, if one starts there. */
void bindings_add_callback(struct files *files, pid_t pid, const struct probe_row *row, uint64_t address);

/* A file whose matches are bound to the process, and that the mapping's numbers fit; or NULL. */
struct probed_file *bindings_guess_file(const struct files *files, pid_t pid, const struct mapping *mapping);
/*
 * Whether a probe on the file is not in the code of a process that maps it; false if we cannot tell. After
 * overlayfs copies a file up, every way to open it gives the copy, while a process that loaded it earlier
 * still runs the original.
 */
bool bindings_miss_process(const struct files *files, const struct probed_file *file, pid_t pid,
                           const struct mapping *mapping);

/*
 * Moves the probes of a process to a thread that lives, if theirs has exited. Returns a time at which neither
 * the old nor the new probes were in place, or 0 if none moved.
 */
uint64_t bindings_follow_thread(struct files *files, pid_t pid);
/* Takes all probes off the file, for good. */
void bindings_withdraw(struct files *files, struct probed_file *file);
void bindings_remove_matches(struct files *files, const struct probed_file *file, pid_t pid);
/* For the end of a process or, with `is_exec`, of its program. */
void bindings_remove_process(struct files *files, pid_t pid, bool is_exec);
void bindings_remove_file(struct files *files, const struct probed_file *file);
