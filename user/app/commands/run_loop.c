#include "app/commands/run_loop.h"

#include <stdlib.h>

#include "analysis/frames/joiner.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/perf/events.h"

/* Short, so that a sampled library is opened while the process that loaded it is still alive. */
#define SAMPLING_PAUSE_NS (50 * NS_PER_MS)

static bool is_sampling(const struct run_loop *loop)
{
    return loop->selection.kind != SELECT_NOTHING;
}

static bool may_use_bpu(const struct run_loop *loop)
{
    bool found = loop->capture.command;
    pid_array pids = {0};

    selection_list_processes(&loop->selection, &pids);
    for (size_t i = 0; !found && i < pids.count; i++)
        found = process_may_have_runtime(pids.items[i]);
    free(pids.items);
    return found;
}

static bool open_session(struct run_loop *loop)
{
    if (loop->tracing == TRACING_REQUIRED)
        return (loop->session = session_open(&loop->capture)) != NULL;
    /* Most measured programs never use the BPU, so their users get no messages about tracing. */
    if (loop->tracing == TRACING_NONE || !may_use_bpu(loop))
        return true;
    loop->capture.quiet = true;
    say_mute(true);
    loop->session = session_open(&loop->capture);
    say_mute(false);
    if (!loop->session && !loop->capture.command)
        say("tasks cannot be traced here, so there are no figures per task.\n"
            "  To see why:  sudo bputraced doctor");
    return true;
}

static bool open_command(struct run_loop *loop)
{
    const struct capture_options *capture = &loop->capture;
    struct child_options options = {
        .argv = capture->command, .user = capture->user, .output_to_stderr = capture->output_to_stderr};

    if (loop->session)
        loop->child = session_child(loop->session);
    else if (!child_prepare(loop->child, &options))
        return false;
    *array_append(&loop->selection.ids) = loop->child->pid;
    return true;
}

static bool resolve_selection(struct run_loop *loop)
{
    if (!selection_resolve(&loop->selection))
        return false;
    loop->capture.command = loop->selection.command;
    loop->capture.thread_states = THREAD_STATES_OFF;
    loop->capture.all = selection_is_by_cpu(&loop->selection);
    if (!loop->capture.all)
        selection_list_processes(&loop->selection, &loop->capture.pids);
    return true;
}

bool run_loop_open(struct run_loop *loop, bool results_on_stdout)
{
    loop->own_child = (struct child){.gate = -1, .ended = true};
    loop->child = &loop->own_child;
    loop->capture.output_to_stderr = results_on_stdout;
    loop->signals = signals_catch();

    bool ready = (!is_sampling(loop) || resolve_selection(loop)) && open_session(loop) &&
                 (!loop->capture.command || open_command(loop));
    if (is_sampling(loop))
        raise_descriptor_limit();
    return ready;
}

static void announce_sampling(const struct run_loop *loop, const char *manner)
{
    char *subject = selection_describe(&loop->selection);

    say("sampling %s%s%s", subject, manner,
        loop->duration_ns || loop->capture.command ? "." : "; Ctrl-C ends it.");
    free(subject);
}

static bool start_session(struct run_loop *loop, struct sink *sink)
{
    loop->joiner = joiner_new(sink);
    loop->decoder = decoder_new(loop->joiner);
    if (loop->service)
        session_show_early(loop->session, service_early_events(loop->service));
    if (loop->saved_events)
        saver_init(&loop->saver, loop->saved_events, decoder_stream(loop->decoder));
    return session_start(loop->session,
                         loop->saved_events ? &loop->saver.stream : decoder_stream(loop->decoder));
}

static bool targets_have_ended(struct run_loop *loop)
{
    if (!is_sampling(loop))
        return session_is_over(loop->session);
    return loop->capture.command ? child_has_ended(loop->child) : selection_has_ended(&loop->selection);
}

static void check_end(struct run_loop *loop)
{
    if (targets_have_ended(loop))
        loop->end = END_EXIT;
    else if (loop->deadline && monotonic_ns() >= loop->deadline)
        loop->end = END_DURATION;
}

bool run_loop_start(struct run_loop *loop, struct sink *sink, const char *manner)
{
    /* Scripts wait for the "sampling" line. It comes when all is ready, but before a command's output. */
    bool announces_first = loop->selection.kind == SELECT_COMMAND;

    if (announces_first)
        announce_sampling(loop, manner);
    loop->started = monotonic_ns();
    if (loop->session ? !start_session(loop, sink) : loop->capture.command && !child_run(loop->child))
        return false;
    if (loop->service)
        service_start(loop->service);
    if (!announces_first)
        loop->started = monotonic_ns();
    if (!announces_first && is_sampling(loop))
        announce_sampling(loop, manner);
    loop->deadline = loop->duration_ns ? loop->started + loop->duration_ns : 0;
    loop->must_stop_command = loop->capture.command;
    check_end(loop);
    return true;
}

static void take_signals(struct run_loop *loop)
{
    struct caught_signal caught;

    while (signals_take(loop->signals, &caught)) {
        if (loop->service && service_take_signal(loop->service, caught.number))
            continue;
        child_forward(loop->child, &caught);
        if (signal_means_stop(caught.number))
            loop->end = END_SIGNAL;
    }
}

/* A Python program is read only once we have seen it start, so at first we look more often. */
static uint64_t sampling_pause_ns(const struct run_loop *loop)
{
    return clamp(elapsed(loop->started, monotonic_ns()) / 2, NS_PER_MS, SAMPLING_PAUSE_NS);
}

bool run_loop_step(struct run_loop *loop, int fd)
{
    if (loop->end)
        return false;

    struct pollfd fds[2 + SERVICE_FD_LIMIT] = {{loop->signals, POLLIN, 0}, {fd, POLLIN, 0}};
    size_t service_count = loop->service ? service_fds(loop->service, fds + 2) : 0;
    uint64_t until = loop->deadline;

    if (is_sampling(loop))
        until = MIN(until ? until : UINT64_MAX, monotonic_ns() + sampling_pause_ns(loop));
    if (loop->service)
        session_allow_long_wait(loop->session, service_idle_wait_ns(loop->service));
    if (loop->session)
        session_step(loop->session, fds, 2 + service_count, until);
    else
        ppoll(fds, 2, &(struct timespec){0, elapsed(monotonic_ns(), until)}, NULL);
    if (loop->service)
        service_step(loop->service, fds + 2, service_count);
    if (fds[0].revents)
        take_signals(loop);
    if (!loop->end)
        check_end(loop);
    return !loop->end;
}

void run_loop_stop(struct run_loop *loop)
{
    /* The `reason` of a trace's capture_end. */
    static const char *const reasons[] = {[END_NOT_YET] = "stopped",
                                          [END_EXIT] = "exit",
                                          [END_DURATION] = "duration",
                                          [END_SIGNAL] = "signal",
                                          [END_ERROR] = "error"};

    if (loop->session)
        session_stop(loop->session, reasons[loop->end]);
    if (loop->end != END_SIGNAL && child_has_ended(loop->child))
        loop->command_status = loop->child->status;
    if (loop->end == END_EXIT)
        loop->must_stop_command = false;
}

void run_loop_stop_command(struct run_loop *loop)
{
    if (loop->must_stop_command)
        child_stop(loop->child, loop->signals);
    loop->must_stop_command = false;
}

void run_loop_detach(struct run_loop *loop)
{
    if (!loop->child)
        return;
    child_cancel(loop->child);
    /* The session's child is freed with it. */
    loop->own_child = *loop->child;
    loop->child = &loop->own_child;
    session_close(loop->session);
    decoder_free(loop->decoder);
    joiner_free(loop->joiner);
    loop->joiner = NULL;
    loop->session = NULL;
    loop->decoder = NULL;
}

int run_loop_finish(struct run_loop *loop, bool succeeded)
{
    if (succeeded)
        run_loop_stop_command(loop);
    /* A command that goes on running must be free of our probes. */
    run_loop_detach(loop);
    if (loop->must_stop_command)
        child_let_run(loop->child, loop->signals, loop->deadline);
    return loop->command_status ? loop->command_status : succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

void run_loop_free(struct run_loop *loop)
{
    free(loop->capture.pids.items);
    free(loop->capture.probes.items);
    free(loop->selection.ids.items);
}
