/*
 * Finds where to write without following a link that another user made. Our own links, root's and the sudo
 * user's are followed. Each step works on a descriptor, so nothing can be swapped in after it was checked.
 * Errors are negative errno values.
 */
#pragma once

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/common.h"

/* An error of our own: a link or FIFO that another user may have put there. */
#define EFOREIGN EKEYREJECTED

enum path_flags {
    PATH_FOLLOW_LAST = 1,  /* otherwise a link at the end of the path is itself the result */
    PATH_MAKE_FOLDERS = 2, /* those above the last name */
};

/* A name in an open folder, for the *at() calls. The file need not exist. */
struct path_location {
    int folder;
    char name[NAME_MAX + 1];
    bool is_proc_link; /* such as /proc/self/fd/1, which only the kernel can follow */
};

/* After an error, `folder` is -1. */
int path_locate(const char *path, enum path_flags flags, struct path_location *location);
void location_close(struct path_location *location);

/* Returns an O_PATH descriptor of the file that is there. */
int location_find(const struct path_location *location, struct stat *status);
/* The same, from a path. */
int path_find(const char *path, struct stat *status);
/* Makes a file to write, and fails if the name is taken. */
int location_create(const struct path_location *location, mode_t mode);
/* Removes the name, if it still belongs to that inode. */
void location_remove(const struct path_location *location, ino_t inode);

/* Puts a new file in the name's place, or changes nothing. `fill` closes `fd` and returns 0 or an error. */
int location_replace(const struct path_location *location, int (*fill)(const void *context, int fd),
                     const void *context);

/* A path that leads to an open file, whatever has happened to its name. */
struct descriptor_path {
    char text[32];
};
struct descriptor_path descriptor_path(int fd);

/* Opens the path that `format` gives, with O_CLOEXEC. */
int open_formatted(int flags, const char *format, ...) PRINTF_LIKE(2);

/* Like strerror(), for a positive errno. */
const char *path_strerror(int error);

/* After `sudo bputraced`, the user's own browser must be able to open the file. */
void give_to_sudo_user(int fd);
