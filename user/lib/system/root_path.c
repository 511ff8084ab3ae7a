#include "lib/system/root_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/system/proc.h"

#define LINK_LIMIT 40
#define DEPTH_LIMIT 64

/* Linux 4.14 has no RESOLVE_IN_ROOT, so each step is taken here, and the kernel follows no link. */
struct walk {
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

static void go_back_to(struct walk *walk, int depth)
{
    while (walk->depth > depth)
        close(walk->steps[--walk->depth]);
}

static int take_step(struct walk *walk)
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

int root_path_open(pid_t thread, const char *path)
{
    char root[40];
    int error = 0;

    snprintf(root, sizeof(root), "/proc/%d/root", thread);
    struct walk walk = {.steps = {open(root, O_PATH | O_CLOEXEC)}, .depth = 1};
    if (walk.steps[0] < 0)
        return -errno;
    for (walk.rest = copy_text(path); !error && walk.rest[0];)
        error = take_step(&walk);

    int result = error ? error : walk.steps[--walk.depth];
    go_back_to(&walk, 0);
    free(walk.rest);
    return result;
}
