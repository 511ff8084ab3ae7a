#include "lib/base/path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/units.h"

#define LINK_LIMIT 40 /* as in the kernel */
#define HANDLE (O_PATH | O_CLOEXEC)

struct path_walk {
    struct path_location *at;
    enum path_flags flags;
    char rest[PATH_MAX]; /* what comes after at->name */
    int links;
};

static bool get_sudo_id(const char *variable, int64_t *id)
{
    const char *text = getenv(variable);

    return geteuid() == 0 && text && parse_integer(text, 0, UINT32_MAX, id);
}

void give_to_sudo_user(int fd)
{
    int64_t uid, gid;

    if (get_sudo_id("SUDO_UID", &uid) && get_sudo_id("SUDO_GID", &gid) && fchown(fd, uid, gid) != 0)
        say_debug("cannot give the output to user %" PRId64 ": %m", uid);
}

static bool is_trusted(uid_t owner)
{
    int64_t uid;

    return owner == 0 || owner == geteuid() || (get_sudo_id("SUDO_UID", &uid) && owner == uid);
}

/* Many systems give each user a group of their own, and let it write to all their folders. */
static bool others_can_write(int folder)
{
    struct stat status;
    int64_t gid;

    if (fstat(folder, &status) != 0 || !is_trusted(status.st_uid) || (status.st_mode & S_IWOTH))
        return true;
    return (status.st_mode & S_IWGRP) && status.st_gid != getegid() &&
           !(get_sudo_id("SUDO_GID", &gid) && status.st_gid == gid);
}

/* A hard link does not show who made it, so its folder decides. */
static bool is_foreign(const struct path_location *at, const struct stat *status)
{
    struct stat again;

    if ((S_ISLNK(status->st_mode) || S_ISFIFO(status->st_mode)) && !is_trusted(status->st_uid))
        return true;
    if (S_ISDIR(status->st_mode) || !others_can_write(at->folder))
        return false;
    /* A hard link that was removed just after we opened it would not be counted. */
    return status->st_nlink > 1 || fstatat(at->folder, at->name, &again, AT_SYMLINK_NOFOLLOW) != 0 ||
           again.st_ino != status->st_ino || again.st_nlink > 1;
}

int location_find(const struct path_location *location, struct stat *status)
{
    int fd = openat(location->folder, location->name, HANDLE | (location->is_proc_link ? 0 : O_NOFOLLOW));

    if (fd < 0)
        return -errno;

    int error = fstat(fd, status) != 0 ? -errno : 0;
    if (!error && !location->is_proc_link && is_foreign(location, status))
        error = -EFOREIGN;
    if (error)
        close(fd);
    return error ? error : fd;
}

static int enter(struct path_location *at, const char *name, int flags)
{
    int fd = openat(at->folder, name, HANDLE | O_DIRECTORY | flags);

    if (fd < 0)
        return -errno;
    location_close(at);
    at->folder = fd;
    return 0;
}

/* Moves the first name of the rest to at->name. A path that ends in a slash has "." as its last name. */
static int take_name(struct path_walk *walk)
{
    const char *name = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(name, "/");

    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    snprintf(walk->at->name, sizeof(walk->at->name), "%.*s", (int)MAX(length, 1), length ? name : ".");
    memmove(walk->rest, name + length, strlen(name + length) + 1);
    return 0;
}

/* These return 1 if the walk goes on, 0 at its end, or an error. */
static int follow(struct path_walk *walk, int link)
{
    char target[PATH_MAX];
    struct statfs system;

    if (++walk->links > LINK_LIMIT)
        return -ELOOP;
    if (fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
        walk->at->is_proc_link = !*walk->rest;
        return *walk->rest ? enter(walk->at, walk->at->name, 0) ?: 1 : 0;
    }

    ssize_t length = readlinkat(link, "", target, sizeof(target));
    if (length < 0)
        return -errno;
    if (length + strlen(walk->rest) >= sizeof(target))
        return -ENAMETOOLONG;
    memcpy(target + length, walk->rest, strlen(walk->rest) + 1);
    memcpy(walk->rest, target, strlen(target) + 1);
    return *target == '/' ? enter(walk->at, "/", 0) ?: 1 : 1;
}

static int step(struct path_walk *walk)
{
    struct path_location *at = walk->at;
    int error = take_name(walk);
    bool is_last = !*walk->rest;
    struct stat status = {0};

    if (error)
        return error;
    if (!is_last) {
        error = enter(at, at->name, O_NOFOLLOW);
        if (error == -ENOENT && (walk->flags & PATH_MAKE_FOLDERS))
            error = mkdirat(at->folder, at->name, 0755) == 0 || errno == EEXIST
                        ? enter(at, at->name, O_NOFOLLOW)
                        : -errno;
        if (error != -ENOTDIR)
            return error ?: 1;
    }

    int fd = location_find(at, &status);
    if (fd < 0)
        return is_last && fd == -ENOENT ? 0 : fd;
    if (S_ISLNK(status.st_mode) && (!is_last || (walk->flags & PATH_FOLLOW_LAST)))
        error = follow(walk, fd);
    close(fd);
    return error;
}

int path_locate(const char *path, enum path_flags flags, struct path_location *location)
{
    struct path_walk walk = {.at = location, .flags = flags};
    int result = !*path ? -ENOENT : memccpy(walk.rest, path, 0, sizeof(walk.rest)) ? 1 : -ENAMETOOLONG;

    *location = (struct path_location){.folder = AT_FDCWD};
    if (result > 0)
        result = enter(location, *path == '/' ? "/" : ".", 0) ?: 1;
    while (result > 0)
        result = step(&walk);
    if (result < 0)
        location_close(location);
    return result;
}

void location_close(struct path_location *location)
{
    if (location->folder >= 0)
        close(location->folder);
    location->folder = -1;
}

int path_find(const char *path, struct stat *status)
{
    struct path_location location;
    int result = path_locate(path, PATH_FOLLOW_LAST, &location) ?: location_find(&location, status);

    location_close(&location);
    return result;
}

int location_create(const struct path_location *location, mode_t mode)
{
    int fd = openat(location->folder, location->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    return fd < 0 ? -errno : fd;
}

void location_remove(const struct path_location *location, ino_t inode)
{
    struct stat status;

    if (fstatat(location->folder, location->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_ino == inode)
        unlinkat(location->folder, location->name, 0);
}

int location_replace(const struct path_location *location, int (*fill)(const void *context, int fd),
                     const void *context)
{
    struct path_location draft = {.folder = location->folder};

    /* It has another ending, so that a reader of *.prom or *.gz never sees it. */
    snprintf(draft.name, sizeof(draft.name), "%.200s.%d-%" PRIu64, location->name, getpid(), monotonic_ns());

    int fd = location_create(&draft, 0600);
    if (fd < 0)
        return fd;

    int error = fill(context, fd);
    if (!error && renameat(draft.folder, draft.name, location->folder, location->name) != 0)
        error = -errno;
    if (error)
        unlinkat(draft.folder, draft.name, 0);
    return error;
}

struct descriptor_path descriptor_path(int fd)
{
    struct descriptor_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

int open_formatted(int flags, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        return -ENAMETOOLONG;

    int fd = open(path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

const char *path_strerror(int error)
{
    return error == EFOREIGN ? "the path has a link or FIFO that another user may have put there"
                             : strerror(error);
}
