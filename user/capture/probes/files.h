/* The files that we have looked at, and the probes on those of the runtime. Each is probed once, for all. */
#pragma once

#include "capture/backend.h"
#include "lib/base/table.h"
#include "lib/system/target_file.h"

/* A copy counts against the memory limit of the service. */
#define LIBRARY_COPY_LIMIT (64 << 20)

struct probed_file {
    struct target_file source;
    struct library *library; /* its descriptor is closed */
    void *attachment;        /* NULL if the back end does not work on files */
    uint64_t attached_at;    /* 0 likewise */
    int watch;
    unsigned users; /* mappings that point here */
    bool attach_failed;
    bool withdrawn; /* it changed on disk, or attaching failed */
};

struct files {
    struct backend *backend;
    struct plan_options plan;
    ARRAY(struct probed_file *) probed; /* oldest first */
    struct table irrelevant;
    int changes; /* readable when a probed file is written to */
    bool has_failed;
};

void files_init(struct files *files, struct backend *backend, bool no_return_probes);
void files_free(struct files *files);

/* Takes over `source`, and probes the file if it is new. NULL if it is no part of a runtime. */
struct probed_file *files_probe(struct files *files, struct target_file *source, const char *path);
/*
 * The same for a file that overlayfs may have copied up since `known` was probed: the copy looks like the
 * original, but for its ctime. NULL if that is the same too.
 */
struct probed_file *files_probe_copy(struct files *files, const struct probed_file *known,
                                     struct target_file *source, const char *path);
void files_withdraw(struct files *files, struct probed_file *file);
/* Takes the probes off files that were overwritten, and forgets some that nobody uses. */
void files_tidy(struct files *files);
