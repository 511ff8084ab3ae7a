/* A way to get events out of other processes. Whatever fails here says why. */
#pragma once

#include "capture/missed.h"
#include "capture/options.h"
#include "capture/probes/library.h"
#include "model/stream.h"

struct backend {
    const char *name;
    const char *why;        /* `auto` took it; or NULL */
    int wake_fd;            /* readable when it should be drained early; or -1 */
    char **child_variables; /* NAME=VALUE for `-- CMD`, up to a NULL; may be NULL */
    struct missed missed;   /* the back end and its caller both add to it */

    /*
     * The caller's, for `drain` to ask about a process that has just got the runtime and offers itself under
     * `name`. With --probe, also about one that has new libraries. It may call `enter` and `hook_functions`.
     */
    bool (*admit)(void *context, pid_t pid, const char *name);
    void *admit_context;

    /*
     * For a back end that works on files; else NULL. Probes the sites of an open file, in the one process
     * `pid` or, if that is 0, in all. The result, NULL on failure, is for `detach`.
     */
    void *(*attach)(struct backend *backend, int fd, const site_array *sites, pid_t pid, const char *name);
    void (*detach)(struct backend *backend, void *attachment);
    /* Detached probes go at the next attach or drain, or at this call. */
    void (*close_detached)(struct backend *backend);

    /*
     * For one that works on processes; else NULL. `enter` is called when a chosen process is found to have
     * a probed library, and again if it gets the runtime later. `leave` is called when it has ended or become
     * another program.
     */
    bool (*enter)(struct backend *backend, pid_t pid, bool has_runtime);
    void (*leave)(struct backend *backend, pid_t pid);
    /* For --probe, by function_key(). It does nothing in a process that the back end has not reached yet. */
    bool (*hook_functions)(struct backend *backend, pid_t pid, const uint64_t *keys, size_t count);

    /* No event is made before this switches them on. */
    void (*enable)(struct backend *backend, bool on);
    /*
     * Sends all that has come, in any order. Losses are told by a NOTE_LOSS, or by a rise in the events'
     * `lost`. Events of processes that are not chosen are welcome: they show who else held a core.
     */
    void (*drain)(struct backend *backend, struct stream *stream);
    void (*free)(struct backend *backend);
};

/* Opens the one that was asked for or, for `auto`, the first that the kernel and our rights allow. */
struct backend *backend_open(const struct capture_options *options);
