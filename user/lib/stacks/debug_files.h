/* Finds the file that has a stripped binary's symbols. It must have the right build id or CRC. */
#pragma once

#include <sys/types.h>

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/stacks/image.h"

/* All zeros knows only the system's places. */
struct debug_files {
    struct table paths;       /* of the users' files, by their build id's kept name */
    ARRAY(char *) without_id; /* the paths of the others */
};

/* Notes every file with symbols in a folder and below. Says why it fails. */
bool debug_files_add_folder(struct debug_files *files, const char *folder);
void debug_files_clear(struct debug_files *files);

/* `path` is where `stripped` was loaded from. NULL if there is none. */
struct image *debug_files_open(const struct debug_files *files, struct image *stripped, const char *path);
/* The same, among the files that process `pid` sees. NULL too if those are ours, or `pid` is 0. */
struct image *debug_files_open_in_container(struct image *stripped, const char *path, pid_t pid);
