/* The one cache of inspected files: which probes each gets, for the sources and for --probe. */
#pragma once

#include "capture/backend.h"
#include "capture/probes/patterns.h"
#include "lib/base/table.h"
#include "lib/system/target_file.h"

/* A copy counts against the memory limit of the service. */
#define LIBRARY_COPY_LIMIT (64 << 20)

struct probed_file {
    struct target_file source;
    const char *name;        /* without its folder; from base/names.h */
    struct library *library; /* its probes for all processes; NULL if it has no role */
    struct matches matches;  /* of --probe, for the chosen processes alone */
    uint64_t attached_at;    /* when the library's probes went live; 0 if the back end has no `attach` */
    int watch;
    unsigned users; /* mappings that point here, and bindings to one process */
    bool attach_failed;
    bool withdrawn; /* it changed on disk, or attaching failed */
};

struct files {
    struct backend *backend;
    struct stream *notes;
    struct plan_options plan;
    struct probe_patterns patterns;
    ARRAY(struct probed_file *) probed; /* oldest first */
    ARRAY(struct binding) bindings;     /* see bindings.h */
    struct table without_role, without_match;
    int changes; /* readable when a probed file is written to */
    bool has_failed;
};

/* Says why it fails. Call files_free() in either case. */
bool files_init(struct files *files, struct backend *backend, struct stream *notes,
                const struct capture_options *options);
void files_free(struct files *files);

enum file_use {
    FILE_AHEAD,    /* a library that may be loaded: --probe is not matched against it */
    FILE_LOADED,   /* a chosen process has it, or is expected to load it */
    FILE_CALLBACK, /* it has a callback, so it is kept even if nothing else in it is probed */
    /* Overlayfs may have copied it up since it was inspected. Only the ctime tells the copy apart. */
    FILE_COPIED_UP,
};

/*
 * Takes over `source`, inspects the file if it is new, and probes it in all processes if it has a role.
 * `pid` has it mapped, or is 0. NULL if there is nothing to probe in it.
 */
struct probed_file *files_probe(struct files *files, struct target_file *source, const char *path, pid_t pid,
                                enum file_use use);
bool files_are_alike(const struct target_file *a, const struct target_file *b);
bool files_have_same_ctime(const struct target_file *a, const struct target_file *b);
/* Takes the probes off files that were overwritten, and forgets some that nobody uses. */
void files_tidy(struct files *files);
