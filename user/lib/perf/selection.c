#include "lib/perf/selection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define CPU_NUMBER_LIMIT 8191

static bool contains(const pid_array *ids, pid_t id)
{
    array_for_each(other, ids) {
        if (*other == id)
            return true;
    }
    return false;
}

static void add_once(pid_array *ids, pid_t id)
{
    if (!contains(ids, id))
        *array_append(ids) = id;
}

bool selection_has(const struct selection *selection, pid_t id)
{
    return contains(&selection->ids, id);
}

static bool add_item(struct selection *selection, char *item, bool ranges)
{
    const char *from = ranges ? strsep(&item, "-") : item;
    int64_t most = ranges ? CPU_NUMBER_LIMIT : INT32_MAX, first, last;

    if (!parse_integer(from, !ranges, most, &first) || !parse_integer(item ? item : from, first, most, &last))
        return false;
    for (int64_t id = first; id <= last; id++)
        add_once(&selection->ids, id);
    return true;
}

bool selection_add_list(struct selection *selection, const char *list, bool ranges)
{
    char *copy = copy_text(list), *rest = copy;
    bool valid = true;

    while (valid && rest)
        valid = add_item(selection, strsep(&rest, ","), ranges);
    free(copy);
    return valid;
}

static bool resolve_cpus(struct selection *selection)
{
    struct selection online = {0};
    char list[1024];
    bool valid = true;

    if (read_small_file(list, sizeof(list), "/sys/devices/system/cpu/online") <= 0)
        snprintf(list, sizeof(list), "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    if (selection->kind == SELECT_MACHINE)
        return selection_add_list(selection, list, true);
    selection_add_list(&online, list, true);
    for (size_t i = 0; valid && i < selection->ids.count; i++) {
        valid = selection_has(&online, selection->ids.items[i]);
        if (!valid)
            say("there is no CPU %d online. Choose from %s.", selection->ids.items[i], list);
    }
    free(online.ids.items);
    return valid;
}

static pid_t process_of(pid_t thread)
{
    return proc_status_number(thread, "Tgid:");
}

static bool is_running(const struct selection *selection, pid_t id)
{
    return selection->kind == SELECT_THREADS ? proc_live_thread(id) == id : proc_live_thread(id) != 0;
}

bool selection_resolve(struct selection *selection)
{
    bool threads = selection->kind == SELECT_THREADS;

    if (selection_is_by_cpu(selection))
        return resolve_cpus(selection);
    array_for_each(id, &selection->ids) {
        if (!is_running(selection, *id)) {
            say("there is no %s %d.\n  To list them:  ps -e%s", threads ? "thread" : "process", *id,
                threads ? "T" : "");
            return false;
        }
        if (!threads && process_of(*id) != *id) {
            say("%d is a thread of process %d. Use -t %d or -p %d.", *id, process_of(*id), *id,
                process_of(*id));
            return false;
        }
    }
    return true;
}

void selection_list_processes(const struct selection *selection, pid_array *pids)
{
    if (selection_is_by_cpu(selection)) {
        proc_list_processes(pids);
        return;
    }
    array_for_each(id, &selection->ids) {
        pid_t pid = process_of(*id);

        if (pid > 0)
            add_once(pids, pid);
    }
}

bool selection_has_ended(const struct selection *selection)
{
    if (selection_is_by_cpu(selection))
        return false;
    array_for_each(id, &selection->ids) {
        if (is_running(selection, *id))
            return false;
    }
    return true;
}

char *selection_describe(const struct selection *selection)
{
    static const char *const nouns[][2] = {
        [SELECT_PROCESSES] = {"process", "processes"},
        [SELECT_THREADS] = {"thread", "threads"},
        [SELECT_CPUS] = {"CPU", "CPUs"},
    };
    char name[COMM_SIZE];

    if (selection->kind == SELECT_MACHINE)
        return copy_text("the whole machine");
    if (selection->kind == SELECT_COMMAND)
        return copy_text(PRINTABLE(selection->command[0]));
    if (selection->ids.count != 1)
        return format_text("%zu %s", selection->ids.count, nouns[selection->kind][1]);

    pid_t id = selection->ids.items[0];
    if (selection->kind == SELECT_CPUS || !proc_name(id, name))
        return format_text("%s %d", nouns[selection->kind][0], id);
    return format_text("%s %d (%s)", nouns[selection->kind][0], id, PRINTABLE(name));
}

void selection_shape_event(const struct selection *selection, struct perf_event_attr *attr)
{
    attr->disabled = true;
    attr->enable_on_exec = selection->kind == SELECT_COMMAND;
    attr->inherit = selection->kind == SELECT_COMMAND || selection->kind == SELECT_PROCESSES;
}

static void say_no_right(const char *subject)
{
    char level[16];

    read_small_file(level, sizeof(level), "/proc/sys/kernel/perf_event_paranoid");
    say("no permission to open perf events on %s (kernel.perf_event_paranoid is %s).\n  %s", subject,
        level[0] ? level : "unknown",
        geteuid() ? "Run it with sudo."
                  : "Root lacks a right here: in a container, add CAP_SYS_ADMIN and CAP_SYS_PTRACE.");
}

void selection_say_refused(const struct selection *selection, int error)
{
    char *subject = selection_describe(selection);

    if (error == -EACCES || error == -EPERM)
        say_no_right(subject);
    else if (error == -ENOSYS)
        say("this kernel has no perf events. It needs CONFIG_PERF_EVENTS=y.");
    else if (error == -ESRCH)
        say("%s has ended. To see a short run whole, start it after --.", subject);
    else if (error == -EMFILE)
        say("%s needs more descriptors than we may open. Raise ulimit -n, or choose threads with -t.",
            subject);
    else if (error == -ENOMEM)
        say("cannot lock memory for the samples. Run it with sudo, or raise ulimit -l.");
    else
        say("cannot open perf events on %s: %s.\n  See:  bputraced doctor", subject, strerror(-error));
    free(subject);
}
