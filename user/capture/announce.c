#include "capture/announce.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* A service beside a program that restarts in a loop must not fill the journal. */
#define LINES_A_MINUTE 20

static char *describe(const struct process *process)
{
    char name[COMM_SIZE];

    proc_name(process->pid, name);
    if (!roles_runtime(process->roles))
        return format_text("process %d (%s), which has not loaded the BPU runtime", process->pid,
                           PRINTABLE(name));
    return format_text("process %d (%s) on %s", process->pid, PRINTABLE(name), roles_runtime(process->roles));
}

void announce_process(const struct process *process)
{
    static uint64_t minute;
    static int lines;
    uint64_t this_minute = monotonic_ns() / (60 * NS_PER_S);

    lines = minute == this_minute ? lines + 1 : 1;
    minute = this_minute;
    if (lines <= LINES_A_MINUTE && proc_live_thread(process->pid)) {
        char *subject = describe(process);

        say("tracing %s.%s", subject, lines == LINES_A_MINUTE ? " More follow unannounced." : "");
        free(subject);
    }
}

static void say_waiting(const struct capture_options *options, const char *means)
{
    if (options->command)
        say("waiting for %s to load the BPU runtime (%s.so); %s.", PRINTABLE(options->command[0]),
            runtime_file_example(), means);
    else if (options->name)
        say("waiting for a process named %s to load the BPU runtime; %s.", PRINTABLE(options->name), means);
    else if (options->node)
        say("waiting for a node named %s; %s.", PRINTABLE(options->node), means);
    else if (options->all)
        say("waiting for a process to load the BPU runtime; %s.", means);
    else
        say("waiting for process %d to load the BPU runtime (%s.so); %s.\n"
            "  If it never does, another process runs the models. To find it:  sudo bputraced --all",
            options->pids.items[0], runtime_file_example(), means);
}

void announce_start(struct targets *targets, role_set preattached)
{
    const struct backend *backend = targets->files.backend;
    char *means = backend->why ? format_text("back end %s, since %s", backend->name, backend->why)
                               : format_text("back end %s", backend->name);
    const struct process *last = NULL;
    size_t entered = 0;

    targets->announces = true;
    for_each_process(process, targets) {
        if (process->entered) {
            process_say_missing(process);
            last = process;
            entered++;
        }
    }
    if (entered == 1) {
        char *subject = describe(last);

        say("tracing %s; %s.", subject, means);
        free(subject);
    } else if (entered > 1) {
        say("tracing %zu processes; %s.", entered, means);
    } else if (targets->options->command && roles_runtime(preattached)) {
        say("tracing %s; %s.", PRINTABLE(targets->options->command[0]), means);
        targets->announces = false;
    } else {
        say_waiting(targets->options, means);
    }
    free(means);
}
