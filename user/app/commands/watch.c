#include "app/commands/watch.h"

#include <poll.h>
#include <stdlib.h>

#include "capture/choice.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/perf/events.h"

/* Short, so that a library is opened while the process that loaded it still lives. */
#define PAUSE_NS (50 * NS_PER_MS)

static bool has_command(const struct watch *watch)
{
    return watch->selection.kind == SELECT_COMMAND;
}

static bool any_has_runtime(const pid_array *pids)
{
    array_for_each(pid, pids) {
        if (choice_may_have_runtime(*pid))
            return true;
    }
    return false;
}

/* Most of what is measured never uses the BPU, and its user should hear nothing of tracing. */
static void trace_if_possible(struct watch *watch, const pid_array *pids)
{
    if (!has_command(watch) && !any_has_runtime(pids))
        return;
    watch->capture.quiet = true;
    say_mute(true);
    watch->session = session_open(&watch->capture);
    say_mute(false);
    if (!watch->session && !has_command(watch))
        say("tasks cannot be traced here, so nothing is told per task.\n  To see why:  sudo bputraced "
            "doctor");
}

static bool open_session(struct watch *watch)
{
    pid_array pids = {0};

    watch->capture.all = selection_is_by_cpu(&watch->selection);
    watch->capture.thread_states = THREAD_STATES_OFF;
    selection_list_processes(&watch->selection, &pids);
    if (!watch->capture.all)
        selection_list_processes(&watch->selection, &watch->capture.pids);
    if (watch->tracing == TRACING_REQUIRED)
        watch->session = session_open(&watch->capture);
    else
        trace_if_possible(watch, &pids);
    free(pids.items);
    return watch->session || watch->tracing != TRACING_REQUIRED;
}

static bool prepare_command(struct watch *watch)
{
    const struct capture_options *capture = &watch->capture;
    struct child_options options = {
        .argv = capture->command, .user = capture->user, .output_to_stderr = capture->output_to_stderr};

    if (watch->session)
        watch->child = session_child(watch->session);
    else if (!child_prepare(watch->child, &options))
        return false;
    *array_append(&watch->selection.ids) = watch->child->pid;
    return true;
}

bool watch_prepare(struct watch *watch, bool results_on_stdout)
{
    watch->own_child = (struct child){.gate = -1, .ended = true};
    watch->child = &watch->own_child;
    watch->capture.command = watch->selection.command;
    watch->capture.output_to_stderr = results_on_stdout;
    watch->signals = signals_catch();

    bool ready = selection_resolve(&watch->selection) && (!watch->tracing || open_session(watch)) &&
                 (!has_command(watch) || prepare_command(watch));
    raise_descriptor_limit();
    return ready;
}

static void announce(struct watch *watch, const char *manner)
{
    char *subject = selection_describe(&watch->selection);

    watch->started = monotonic_ns();
    say("sampling %s%s%s", subject, manner,
        watch->duration_ns || has_command(watch) ? "." : "; Ctrl-C ends it.");
    free(subject);
}

static bool set_going(struct watch *watch, struct sink *tasks)
{
    if (!watch->session)
        return !has_command(watch) || child_run(watch->child);
    watch->decoder = decoder_new(tasks);
    return session_start(watch->session, decoder_stream(watch->decoder));
}

/* The line comes once everything is live, but before a command's own output. */
bool watch_begin(struct watch *watch, const char *manner, struct sink *tasks)
{
    if (has_command(watch))
        announce(watch, manner);
    if (!set_going(watch, tasks))
        return false;
    watch->has_run = true;
    if (!has_command(watch))
        announce(watch, manner);
    return true;
}

static uint64_t time_left(const struct watch *watch)
{
    return watch->duration_ns ? elapsed(monotonic_ns() - watch->started, watch->duration_ns) : UINT64_MAX;
}

bool watch_continue(struct watch *watch, int descriptor)
{
    struct pollfd awaited[] = {{watch->signals, POLLIN, 0}, {descriptor, POLLIN, 0}};
    uint64_t pause = MIN(time_left(watch), PAUSE_NS);
    struct caught_signal caught;

    if (watch->session)
        session_step(watch->session, awaited, COUNT_OF(awaited), monotonic_ns() + pause);
    else
        ppoll(awaited, COUNT_OF(awaited), &(struct timespec){0, pause}, NULL);
    while (signals_take(watch->signals, &caught)) {
        child_forward(watch->child, &caught);
        watch->interrupted |= signal_means_stop(caught.number);
    }
    if (watch->interrupted)
        return false;
    watch->ended_by_itself =
        has_command(watch) ? child_has_ended(watch->child) : selection_has_ended(&watch->selection);
    return !watch->ended_by_itself && time_left(watch) > 0;
}

void watch_stop(struct watch *watch)
{
    if (watch->session)
        session_stop(watch->session, "sampling ended");
}

int watch_end(struct watch *watch, bool succeeded)
{
    bool is_running = watch->has_run && has_command(watch) && !watch->ended_by_itself;
    int status = watch->ended_by_itself ? watch->child->status : 0;

    child_cancel(watch->child);
    if (is_running && succeeded)
        child_stop(watch->child, watch->signals);

    /* The session holds the child, and a command that runs on should be free of our probes. */
    struct child child = *watch->child;
    session_close(watch->session);
    if (is_running && !succeeded)
        child_let_run(&child, watch->signals, watch->duration_ns ? watch->started + watch->duration_ns : 0);
    decoder_free(watch->decoder);
    free(watch->capture.pids.items);
    return status ? status : succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
