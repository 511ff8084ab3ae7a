/*
 * A file that another process uses. On a FUSE or network file system even fstat() and close() can wait for
 * ever, so we hold such a file only by O_PATH, and read a copy of it.
 */
#pragma once

#include <sys/stat.h>

#include "lib/system/proc.h"

#define COPY_SIZE_LIMIT (512 << 20)

enum file_system {
    FILE_SYSTEM_PLAIN,
    FILE_SYSTEM_OVERLAY,
    FILE_SYSTEM_BTRFS,
    FILE_SYSTEM_REMOTE, /* a server answers for it */
};

struct target_file {
    int handle; /* O_PATH, which is enough to attach probes; -1 if it was not found */
    struct stat status;
    enum file_system file_system;
};

/*
 * These find regular files only, and return 0 or a negative errno. Unless `pid` is 0, the path and its links
 * are resolved inside that process's root.
 */
int target_file_find(struct target_file *file, pid_t pid, const char *path);
/* The very file that is mapped, even if it was deleted or is in a container. */
int target_file_find_mapped(struct target_file *file, pid_t pid, const struct mapping *mapping);
void target_file_close(struct target_file *file);

/* A descriptor whose reads cannot stall, or a negative errno. `path` is for messages. */
int target_file_read(const struct target_file *file, const char *path, off_t copy_limit);
/* Finds and reads. */
int target_file_open(pid_t pid, const char *path);
/* Its status as it is now. */
int target_file_stat(const struct target_file *file, const char *path, struct stat *status);

/* Whether the numbers allow that it is the mapped file. On overlayfs and btrfs, the devices cannot tell. */
bool target_file_may_be(const struct target_file *file, const struct mapping *mapping);
/* For jobs of system/reader.h: brings a part of a mapped file into the page cache. */
int target_file_prefetch(pid_t thread, const struct mapping *mapping, uint64_t start, uint64_t end);

/* Whether a process has other mounts or another root than we have, as in a container. */
bool root_path_differs(pid_t pid);
/* The maps of a process under chroot start with the path of its root. Returns `path` without that. */
const char *root_path_inside(pid_t pid, const char *path);
