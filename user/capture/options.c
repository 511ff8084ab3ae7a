#include "capture/options.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/system/ros.h"
#include "model/probes.h"

static void note_runtime_name(void *found, const struct mapping *mapping)
{
    *(bool *)found |= has_runtime_file_name(mapping->path);
}

static bool check_pid(pid_t *pid)
{
    pid_t process = proc_status_number(*pid, "Tgid:");

    if (process <= 0 || !proc_live_thread(process)) {
        say("there is no such process: %d.\n  To find the program's pid:  pgrep -a NAME\n"
            "  To trace every program that uses the BPU:  sudo bputraced --all",
            *pid);
        return false;
    }
    if (process == getpid()) {
        say("process %d is bputraced itself. Give the pid of the program to trace.", process);
        return false;
    }
    if (process != *pid)
        say("%d is a thread; tracing its process, %d.", *pid, process);
    *pid = process;

    int error = proc_visit_code(process, note_runtime_name, &(bool){false});
    if (error == -EACCES || error == -EPERM) {
        say("no permission to trace process %d, which needs root.\n  Run:  sudo bputraced --pid %d", process,
            process);
        return false;
    }
    return true;
}

bool capture_check_pids(pid_array *pids)
{
    array_for_each(pid, pids) {
        if (!check_pid(pid))
            return false;
    }
    return true;
}

static bool item_matches(const char *item, size_t length, const char *name)
{
    while (length > 0 && item[length - 1] == ' ')
        length--;
    length = MIN(length, COMM_SIZE - 1);
    return length > 0 && strlen(name) == length && memcmp(item, name, length) == 0;
}

bool capture_name_matches(const char *wanted, const char *name)
{
    /* The whole text first, since a name may have a comma in it. */
    bool matches = wanted && strncmp(wanted, name, COMM_SIZE - 1) == 0;

    for (const char *item = wanted; item && !matches;) {
        const char *comma = strchr(item, ',');

        matches = item_matches(item, strcspn(item, ","), name);
        item = comma ? comma + 1 + strspn(comma + 1, " ") : NULL;
    }
    return matches;
}

bool capture_node_matches(const char *wanted, pid_t pid)
{
    char name[ROS_NODE_NAME_SIZE];

    /* A shell or `ros2 run` can have the node's arguments too, but it has none of its libraries. */
    return wanted && ros_node_name(pid, name) != NODE_UNKNOWN && ros_node_matches(wanted, name) &&
           process_may_have_probes(pid);
}

bool process_may_have_runtime(pid_t pid)
{
    bool found = false;

    proc_visit_code(pid, note_runtime_name, &found);
    return found;
}

static void note_probed_name(void *found, const struct mapping *mapping)
{
    *(bool *)found |= has_probed_file_name(mapping->path);
}

bool process_may_have_probes(pid_t pid)
{
    bool found = false;

    proc_visit_code(pid, note_probed_name, &found);
    return found;
}
