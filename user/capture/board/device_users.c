#include "capture/board/device_users.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/text.h"

/* Returns 1, 0 or a negative errno. Unlike stat(), readlink() never waits for the file's own file system. */
static int has_device_open(pid_t thread)
{
    pid_array fds = {0};
    int result = proc_list_descriptors(thread, &fds) ? 0 : -errno;

    for (size_t i = 0; i < fds.count && result == 0; i++) {
        char path[48], target[16] = "";

        snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread, fds.items[i]);
        if (readlink(path, target, sizeof(target) - 1) < 0 && errno != ENOENT)
            result = -errno;
        else
            result = text_starts_with(target, "/dev/bpu");
    }
    free(fds.items);
    return result;
}

void device_users_find(struct device_users *users)
{
    pid_array pids = {0};

    *users = (struct device_users){0};
    proc_list_processes(&pids);
    array_for_each(pid, &pids) {
        pid_t thread = proc_live_thread(*pid);
        int result = thread ? has_device_open(thread) : 0;

        /* The folder of a process that is ending belongs to root. */
        if (result == -EACCES && proc_live_thread(*pid))
            users->was_denied = true;
        if (result > 0 && users->count < DEVICE_USER_LIMIT)
            users->pids[users->count++] = *pid;
    }
    free(pids.items);
}
