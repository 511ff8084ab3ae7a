#include "capture/no_tasks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

#define LISTED_LIMIT 8

static void note_ctypes(void *found, const struct mapping *mapping)
{
    *(bool *)found |= text_starts_with(basename(mapping->path), "_ctypes.");
}

void no_tasks_note_runtime(struct observations *seen, const struct process *process, bool injects)
{
    bool has_ctypes = false;

    seen->with_runtime = process->pid;
    array_for_each(mapping, &process->mappings) {
        if (mapping->file->attach_failed)
            seen->unreached = process->pid;
    }
    if (process->is_unreached || (!process->entered && proc_live_thread(process->pid)))
        seen->unreached = process->pid;
    if (injects)
        proc_visit_code(process->pid, note_ctypes, &has_ctypes);
    if (has_ctypes)
        seen->with_ctypes = process->pid;
}

void no_tasks_note_event(struct observations *seen, const struct process *process, const struct event *event)
{
    int type = event->type & ~EVENT_RETURN;

    seen->has_lost_events |= event->lost || type == NOTE_LOSS;
    if (!process || !process->chosen || type == EVENT_PROBE || type == EVENT_TIMED_CALL)
        return;

    const struct probe_row *row = probe_row_of(event);
    if (row && !(row->roles & runtime_roles())) {
        seen->with_stages = process->pid;
        return;
    }
    seen->active = process->pid;
    seen->has_started_work |= event_traits(event) & TRAIT_STARTS_WORK;
    if (process->is_unreached)
        seen->unreached = process->pid;
}

/* The last lines of a message. Free the result. */
static char *list_bpu_programs(void)
{
    char *list = copy_text(""), name[COMM_SIZE];
    pid_array pids = {0};
    size_t count = 0;

    proc_list_processes(&pids);
    array_for_each(pid, &pids) {
        if (process_may_have_runtime(*pid) && proc_name(*pid, name) && ++count <= LISTED_LIMIT) {
            char *longer = format_text("%s\n    %s (pid %d)", list, PRINTABLE(name), *pid);

            free(list);
            list = longer;
        }
    }

    char *text =
        count ? format_text("These processes have a BPU library loaded now; give one to --name or --pid:%s%s",
                            list, count > LISTED_LIMIT ? "\n    and more; --all traces them all" : "")
              : format_text("No process%s has a BPU library (such as %s.so) loaded now. To wait for one:  "
                            "sudo bputraced --all",
                            geteuid() ? " that this user may read" : "", runtime_file_example());
    free(list);
    free(pids.items);
    return text;
}

static void say_no_runtime(const struct observations *seen, const struct capture_options *options)
{
    char *programs = options->all ? NULL : list_bpu_programs();

    if (options->all)
        say("no task was seen: we found no process with the BPU runtime.\n"
            "  --all goes by file names, such as %s.so. If the runtime is renamed, or is inside the "
            "program, use --pid.",
            runtime_file_example());
    else if (options->name && !seen->chosen)
        say("no task was seen: no process was named %s.\n"
            "  A name is what `ps -e` shows: at most 15 characters, and no folder. A script can have its "
            "interpreter's.\n  %s",
            PRINTABLE(options->name), programs);
    else if (options->node && !seen->chosen)
        say("no task was seen: no node was named %s.\n"
            "  A node's name is the one after __node:= in its command line, or else its program's. For a "
            "component, give its container's name.\n  %s",
            PRINTABLE(options->node), programs);
    else if (options->pids.count == 1)
        say("no task was seen: we found no BPU runtime in process %d or its children.\n  %s",
            options->pids.items[0], programs);
    else if (options->command)
        say("no task was seen: we found no BPU runtime in %s or its children.\n  %s",
            PRINTABLE(options->command[0]), programs);
    else
        say("no task was seen: we found no BPU runtime in the chosen processes or their children.\n  %s",
            programs);
    free(programs);
}

static void say_idle(const struct observations *seen, bool injects)
{
    say("no task was seen: process %d has the BPU runtime, but we saw it start no task.\n"
        "  It may have been idle. Capture for longer, while it has input to work on.%s",
        seen->active ? seen->active : seen->with_runtime,
        injects ? "\n  If it was busy: --inject misses calls through pointers that dlsym gave earlier. Start "
                  "it as:  bputraced -- CMD"
                : "");
}

void no_tasks_explain(const struct observations *seen, const struct capture_options *options, bool injects)
{
    if (seen->failure)
        say("no task was seen: %s", seen->failure);
    else if (seen->unreached)
        say("no task was seen: process %d has the BPU runtime, but we could not trace it. A message above "
            "says why.",
            seen->unreached);
    else if (seen->has_lost_events)
        say("no task was seen, but events were lost.\n  Try a larger --buffer.");
    else if (seen->with_ctypes)
        say("no task was seen: process %d has Python's ctypes loaded, and --inject misses calls through "
            "functions that ctypes looked up earlier.\n"
            "  If it was not idle, start it under the tracer:  bputraced -- python3 SCRIPT",
            seen->with_ctypes);
    else if (seen->has_started_work)
        say("no whole task was seen, though process %d was using the runtime.\n"
            "  Capture for longer, or from its start:  bputraced -- CMD",
            seen->active);
    else if (seen->active || seen->with_runtime)
        say_idle(seen, injects);
    else if (!seen->with_stages)
        say_no_runtime(seen, options);
}
