/* Finds the vendor's runtime: in running processes, and in files. */
#pragma once

#include "capture/probes/library.h"
#include "lib/stacks/image.h"
#include "lib/system/proc.h"

struct runtime_file {
    struct library *library;
    char *path;
    char build_id[BUILD_ID_TEXT_SIZE];
    uint32_t crc; /* most of the vendor's libraries have no build id */
};

/* The files that one process has loaded, or that lie together. */
struct runtime {
    pid_t pid; /* or 0 */
    role_set roles;
    ARRAY(struct runtime_file) files;
};

typedef ARRAY(struct runtime) runtime_array;

/* Each adds what it finds. These two say why they fail. */
bool inventory_add_process(runtime_array *runtimes, pid_t pid);
/* Files, and folders of files, up to a NULL. */
bool inventory_add_paths(runtime_array *runtimes, char *const *paths);

void inventory_add_running(runtime_array *runtimes);
/* The boards' folders, and LD_LIBRARY_PATH. */
void inventory_add_installed(runtime_array *runtimes);

void inventory_free(runtime_array *runtimes);
