#include "lib/system/target_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/reader.h"

#define LINK_LIMIT 40
#define DEPTH_LIMIT 64

/* Linux 4.14 has no RESOLVE_IN_ROOT, so each step is taken here, and the kernel follows no link. */
struct root_walk {
    int steps[DEPTH_LIMIT]; /* the first is the root */
    int depth, links;
    char *rest;
};

static bool link_differs(pid_t thread, const char *name)
{
    char path[64], ours[64] = "", theirs[64] = "";

    snprintf(path, sizeof(path), "/proc/self/%s", name);
    if (readlink(path, ours, sizeof(ours) - 1) < 0)
        return false;
    snprintf(path, sizeof(path), "/proc/%d/%s", thread, name);
    return readlink(path, theirs, sizeof(theirs) - 1) > 0 && strcmp(ours, theirs) != 0;
}

bool root_path_differs(pid_t pid)
{
    pid_t thread = proc_live_thread(pid);

    return link_differs(thread, "ns/mnt") || link_differs(thread, "root");
}

const char *root_path_inside(pid_t pid, const char *path)
{
    char link[40], root[PATH_MAX];

    snprintf(link, sizeof(link), "/proc/%d/root", proc_live_thread(pid));
    ssize_t length = readlink(link, root, sizeof(root));
    return length > 1 && strncmp(path, root, length) == 0 && path[length] == '/' ? path + length : path;
}

static void go_back_to(struct root_walk *walk, int depth)
{
    while (walk->depth > depth)
        close(walk->steps[--walk->depth]);
}

static int take_step(struct root_walk *walk)
{
    char *path = walk->rest, *after = path, *name = strsep(&after, "/"), target[PATH_MAX] = "";
    int folder = walk->steps[walk->depth - 1], error = 0;

    if (strcmp(name, "..") == 0) {
        go_back_to(walk, MAX(walk->depth - 1, 1));
    } else if (name[0] && readlinkat(folder, name, target, sizeof(target) - 1) > 0) {
        error = ++walk->links > LINK_LIMIT ? -ELOOP : 0;
        go_back_to(walk, target[0] == '/' ? 1 : walk->depth);
    } else if (name[0] && strcmp(name, ".") != 0) {
        int next = walk->depth < DEPTH_LIMIT ? openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;

        if (next >= 0)
            walk->steps[walk->depth++] = next;
        else
            error = walk->depth < DEPTH_LIMIT ? -errno : -ENAMETOOLONG;
    }
    walk->rest = format_text("%s%s%s", target, target[0] ? "/" : "", after ? after : "");
    free(path);
    return error;
}

/* Returns an O_PATH descriptor. Neither a link nor ".." leads out of the process's root. */
static int open_in_root(pid_t thread, const char *path)
{
    struct root_walk walk = {.steps = {open_formatted(O_PATH, "/proc/%d/root", thread)}, .depth = 1};
    int error = 0;

    if (walk.steps[0] < 0)
        return walk.steps[0];
    for (walk.rest = copy_text(path); !error && walk.rest[0];)
        error = take_step(&walk);

    int result = error ? error : walk.steps[--walk.depth];
    go_back_to(&walk, 0);
    free(walk.rest);
    return result;
}

struct file_query {
    pid_t thread;           /* 0: our own root */
    struct mapping mapping; /* its path is the one below */
    struct target_file file;
    char path[PATH_MAX];
};

static enum file_system file_system_of(int handle)
{
    /* Older headers lack the names: FUSE, CIFS, SMB2, Ceph. */
    static const uint32_t remote[] = {0x65735546,      0xff534d42, 0xfe534d42,   0x00c36400,
                                      NFS_SUPER_MAGIC, V9FS_MAGIC, AFS_FS_MAGIC, CODA_SUPER_MAGIC};
    struct statfs system;

    if (fstatfs(handle, &system) != 0)
        return FILE_SYSTEM_REMOTE;
    for (size_t i = 0; i < COUNT_OF(remote); i++) {
        if ((uint32_t)system.f_type == remote[i])
            return FILE_SYSTEM_REMOTE;
    }
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return FILE_SYSTEM_OVERLAY;
    return (uint32_t)system.f_type == BTRFS_SUPER_MAGIC ? FILE_SYSTEM_BTRFS : FILE_SYSTEM_PLAIN;
}

/* A target's link may lead to a file such as /proc/kmsg, where a read takes data away or calls a driver. */
static bool is_kernel_interface(int handle)
{
    struct statfs system;

    return fstatfs(handle, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
            system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

/* fdinfo names the mount without asking its server. */
static bool may_touch_mount(int handle)
{
    char text[256];

    read_small_file(text, sizeof(text), "/proc/self/fdinfo/%d", handle);

    const char *field = strstr(text, "mnt_id:");
    return reader_may_touch(RESOURCE_MOUNT, field ? strtol(field + strlen("mnt_id:"), NULL, 10) : 0);
}

/* If our own program is on that server too, as with an NFS root, a copy would protect nothing. */
static bool shares_our_file_system(const struct stat *status)
{
    struct stat ours;

    return stat("/proc/self/exe", &ours) == 0 && ours.st_dev == status->st_dev;
}

/* Takes over `handle`, which may be a negative errno. */
static int describe(struct target_file *file, int handle)
{
    *file = (struct target_file){.handle = MAX(handle, -1)};
    if (handle < 0)
        return handle;

    int error = !may_touch_mount(handle) ? -ETIMEDOUT : fstat(handle, &file->status) != 0 ? -errno : 0;
    if (error || !S_ISREG(file->status.st_mode) || is_kernel_interface(handle)) {
        target_file_close(file);
        return error ? error : -ENOENT;
    }
    file->file_system = file_system_of(handle);
    if (file->file_system == FILE_SYSTEM_REMOTE && shares_our_file_system(&file->status))
        file->file_system = FILE_SYSTEM_PLAIN;
    return 0;
}

static int find_by_path(struct target_file *file, pid_t thread, const char *path)
{
    if (!reader_may_touch(RESOURCE_PATHS, thread))
        return describe(file, -ETIMEDOUT);
    return describe(file, thread ? open_in_root(thread, path) : open_formatted(O_PATH, "%s", path));
}

static int find_by_address(struct target_file *file, pid_t thread, const struct mapping *mapping)
{
    if (!reader_may_touch(RESOURCE_MAPPINGS, thread))
        return describe(file, -ETIMEDOUT);
    return describe(file, open_formatted(O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
                                         mapping->start, mapping->end));
}

bool target_file_may_be(const struct target_file *file, const struct mapping *mapping)
{
    return file->status.st_ino == mapping->inode &&
           (file->status.st_dev == mapping->device || file->file_system == FILE_SYSTEM_OVERLAY ||
            file->file_system == FILE_SYSTEM_BTRFS);
}

/* Replaces the query's file, if the one at its path fits the mapping. */
static int try_path(struct file_query *query, pid_t thread)
{
    struct target_file other;
    int error = find_by_path(&other, thread, query->path);

    if (error || !target_file_may_be(&other, &query->mapping)) {
        target_file_close(&other);
        return error ? error : -ENOENT;
    }
    target_file_close(&query->file);
    query->file = other;
    return 0;
}

/*
 * map_files needs root, and by now the process may have gone or have another file at these addresses. If
 * no path fits, we keep the file from map_files: a stacked file system may give one file two inode numbers.
 */
static int find_mapped_job(void *data, int *fd)
{
    struct file_query *query = data;
    int error = find_by_address(&query->file, query->thread, &query->mapping);

    if (error != -ETIMEDOUT && (error || !target_file_may_be(&query->file, &query->mapping))) {
        error = try_path(query, query->thread);
        if (error && error != -ETIMEDOUT && query->thread)
            error = try_path(query, 0);
    }
    *fd = query->file.handle;
    return *fd >= 0 ? 0 : error;
}

static int find_job(void *data, int *fd)
{
    struct file_query *query = data;
    int error = find_by_path(&query->file, query->thread, query->path);

    *fd = query->file.handle;
    return error;
}

static int run_query(struct target_file *file, int (*job)(void *, int *), struct file_query *query,
                     const char *path)
{
    *file = (struct target_file){.handle = -1};
    if (snprintf(query->path, sizeof(query->path), "%s", path) >= (int)sizeof(query->path))
        return -ENAMETOOLONG;

    int error =
        reader_run(&(struct reader_call){job, query, sizeof(*query), -1, NULL, path}, &query->file.handle);
    *file = query->file;
    return error;
}

int target_file_find(struct target_file *file, pid_t pid, const char *path)
{
    return run_query(file, find_job, &(struct file_query){.thread = pid ? proc_live_thread(pid) ?: pid : 0},
                     path);
}

int target_file_find_mapped(struct target_file *file, pid_t pid, const struct mapping *mapping)
{
    return run_query(file, find_mapped_job,
                     &(struct file_query){.thread = proc_live_thread(pid), .mapping = *mapping},
                     mapping->path);
}

void target_file_close(struct target_file *file)
{
    if (file->handle >= 0)
        close(file->handle);
    file->handle = -1;
}

static int copy_job(void *size, int *handle)
{
    int fd = may_touch_mount(*handle) ? reopen_for_reading(*handle) : -ETIMEDOUT;

    if (fd < 0)
        return fd;

    int error = reader_copy(fd, *(off_t *)size);
    close(fd);
    return error;
}

static int copy(const struct target_file *file, const char *path)
{
    off_t size = file->status.st_size;
    int fd = memfd_create("copy", MFD_CLOEXEC);
    FILE *output = fd < 0 ? NULL : fdopen(fd, "w");

    if (!output)
        return -errno;

    int result =
        reader_run(&(struct reader_call){copy_job, &size, sizeof(size), file->handle, output, path}, NULL);
    if (result == 0)
        result = fflush(output) == 0 && ftello(output) == size ? reopen_for_reading(fd) : -EIO;
    fclose(output);
    return result;
}

int target_file_read(const struct target_file *file, const char *path, off_t copy_limit)
{
    if (file->handle < 0)
        return -ENOENT;
    if (file->file_system != FILE_SYSTEM_REMOTE)
        return reopen_for_reading(file->handle);
    if (file->status.st_size <= copy_limit)
        return copy(file, path);
    say("%s is not read: on a FUSE or network file system, the limit for a file is %d MB.\n"
        "  Copy it to a local disk.",
        PRINTABLE(path), (int)(copy_limit >> 20));
    return -EFBIG;
}

static int read_and_close(struct target_file *file, int error, const char *path)
{
    int fd = error ? error : target_file_read(file, path, COPY_SIZE_LIMIT);

    target_file_close(file);
    return fd;
}

int target_file_open(pid_t pid, const char *path)
{
    struct target_file file;

    return read_and_close(&file, target_file_find(&file, pid, path), path);
}

int proc_open_mapped(pid_t pid, const struct mapping *mapping)
{
    struct target_file file;

    return read_and_close(&file, target_file_find_mapped(&file, pid, mapping), mapping->path);
}

static int stat_job(void *status, int *handle)
{
    return !may_touch_mount(*handle) ? -ETIMEDOUT : fstat(*handle, status) == 0 ? 0 : -errno;
}

int target_file_stat(const struct target_file *file, const char *path, struct stat *status)
{
    *status = file->status;
    if (file->file_system != FILE_SYSTEM_REMOTE)
        return fstat(file->handle, status) == 0 ? 0 : -errno;
    return reader_run(&(struct reader_call){stat_job, status, sizeof(*status), file->handle, NULL, path},
                      NULL);
}

int target_file_prefetch(pid_t thread, const struct mapping *mapping, uint64_t start, uint64_t end)
{
    struct target_file file;
    int error = find_by_address(&file, thread, mapping);
    int fd = !error && file.file_system == FILE_SYSTEM_REMOTE ? reopen_for_reading(file.handle) : -1;
    char byte;

    for (uint64_t at = start; fd >= 0 && at < end; at = roundup(at + 1, getpagesize())) {
        if (pread(fd, &byte, 1, at - mapping->start + mapping->offset) != 1)
            break;
    }
    if (fd >= 0)
        close(fd);
    target_file_close(&file);
    return error == -ETIMEDOUT ? error : 0;
}
