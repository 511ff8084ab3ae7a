#include "lib/system/descendants.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/table.h"
#include "lib/system/reader.h"

#define ENVIRONMENT_LIMIT (1 << 20)

struct process_entry {
    pid_t pid, parent, group;
};

static char marker[40];
static struct table own_children;

/*
 * A shell that execs us leaves us its children, as with -o >(gzip), and a container's first process gets
 * every orphan. Only then can we have a child that is not the command's, so only then
 * do we mark the command's environment.
 */
char *descendants_adopt(void)
{
    siginfo_t info;

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (getpid() != 1 && waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        return NULL;
    snprintf(marker, sizeof(marker), "BPUTRACED_PARENT=%d", getpid());
    return marker;
}

void descendants_exclude(pid_t pid, bool excluded)
{
    if (excluded)
        table_put(&own_children, 0, pid, &own_children);
    else
        table_remove(&own_children, 0, pid);
}

static bool is_marked(pid_t pid)
{
    char *text = allocate(ENVIRONMENT_LIMIT);
    ssize_t size = proc_read_environment(pid, text, ENVIRONMENT_LIMIT);
    bool marked = size > 0 && memmem(text, size, marker, strlen(marker) + 1);

    free(text);
    return marked;
}

/* The /proc of another pid namespace has other processes under the same numbers. */
static bool proc_is_ours(void)
{
    char text[16] = "";

    return readlink("/proc/self", text, sizeof(text) - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

static void read_process(struct table *processes, pid_t pid)
{
    char text[512];
    char *field = read_small_file(text, sizeof(text), "/proc/%d/stat", pid) > 0 ? strrchr(text, ')') : NULL;

    if (!field || strlen(field) < strlen(") S "))
        return;

    struct process_entry *entry = allocate(sizeof(*entry));
    entry->pid = pid;
    entry->parent = strtol(field + strlen(") S "), &field, 10);
    entry->group = strtol(field, NULL, 10);
    free(table_put(processes, 0, pid, entry));
}

static pid_t find_root(const struct table *processes, const struct process_entry *entry, pid_t self)
{
    /* The entries were read at different moments, so they could form a loop. */
    for (size_t left = table_count(processes); entry && left > 0; left--) {
        if (entry->parent == self)
            return entry->pid;
        entry = table_get(processes, 0, entry->parent);
    }
    return 0;
}

descendant_array descendants_list(pid_t command)
{
    descendant_array found = {0};
    struct table processes = {0};
    pid_array pids = {0};
    pid_t self = getpid();

    if (command)
        *array_append(&found) = (struct descendant){command, getpgid(command), command};
    if (proc_is_ours())
        proc_list_processes(&pids);
    array_for_each(pid, &pids)
        read_process(&processes, *pid);
    array_for_each(pid, &pids) {
        const struct process_entry *entry = table_get(&processes, 0, *pid);
        pid_t root = *pid == command ? 0 : find_root(&processes, entry, self);

        if (root && !reader_is_helper(root) && !table_get(&own_children, 0, root) && proc_live_thread(*pid) &&
            (root == command || !*marker || is_marked(root)))
            *array_append(&found) = (struct descendant){*pid, entry->group, root};
    }
    table_clear(&processes, free);
    free(pids.items);
    return found;
}
