/* bputraced with no command: a capture into one trace, or the service. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "analysis/frames/joiner.h"
#include "analysis/profile/hotspot_sampler.h"
#include "analysis/profile/phase_profile.h"
#include "analysis/report/report.h"
#include "app/commands/capture_options.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define FLUSH_PERIOD_NS (400 * NS_PER_MS)
#define BROWSER_LIMIT (500 << 20)

/* The line that shows a capture's progress on a terminal. */
struct progress {
    struct sink sink;
    uint64_t started_at, shown_at;
    uint64_t tasks, tasks_shown, lost_events;
};

struct capture {
    struct capture_request request;
    char *trace_name;
    struct output *trace, *events; /* each may be NULL */
    uint64_t flushed_at;

    struct tee sinks;
    struct sink *stacks; /* comes before them; NULL without --stacks */
    struct sink *writer; /* this and the report are NULL without a trace */
    struct report *report;
    struct hotspot_sampler *hotspots; /* or NULL */
    struct progress progress;
};

static void show_progress(struct progress *progress, uint64_t now)
{
    double rate =
        (double)(progress->tasks - progress->tasks_shown) * NS_PER_S / (double)(now - progress->shown_at);

    live_line_show("%.0f s, %s tasks, %.1f/s, %s events lost. Ctrl-C ends the capture.",
                   (double)(now - progress->started_at) / NS_PER_S, format_count(progress->tasks).text, rate,
                   format_count(progress->lost_events).text);
    progress->shown_at = now;
    progress->tasks_shown = progress->tasks;
}

static void count_progress(struct sink *sink, const struct item *item)
{
    struct progress *progress = CONTAINER_OF(sink, struct progress, sink);

    if (item->kind == ITEM_START)
        progress->started_at = progress->shown_at = item->start->time;
    else if (item->kind == ITEM_TASK)
        progress->tasks++;
    else if (item->kind == ITEM_LOSS)
        progress->lost_events += item->loss->events;
    else if (item->kind == ITEM_TICK && item->tick >= progress->shown_at + NS_PER_S / 2)
        show_progress(progress, item->tick);
    else if (item->kind == ITEM_END)
        live_line_clear();
}

static char *new_dated_name(void)
{
    time_t now = time(NULL);
    struct stat status;
    char date[32];

    strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&now));
    char *name = format_text("bpu-%s.json", date);
    for (int number = 2; lstat(name, &status) == 0; number++) {
        free(name);
        name = format_text("bpu-%s-%d.json", date, number);
    }
    return name;
}

/* An existing file is not changed until the first flush. */
static bool open_files(struct capture *capture)
{
    const struct capture_request *request = &capture->request;

    if (request->output || !is_recorder(request)) {
        capture->trace_name = request->output ? copy_text(request->output) : new_dated_name();
        if (!(capture->trace = output_open(capture->trace_name)))
            return false;
        output_watch_reader(capture->trace);
        capture->writer =
            trace_writer_new(capture->trace, request->layout, trace_format_of(capture->trace_name));
    }
    return !request->saved_events || (capture->events = output_open(request->saved_events));
}

/* Flushes from time to time, so that a killed tracer leaves a recent file. False once a write has failed. */
static bool flush_files(struct capture *capture)
{
    struct output *files[] = {capture->trace, capture->events};
    uint64_t now = monotonic_ns();
    bool is_due = now - capture->flushed_at >= FLUSH_PERIOD_NS, failed = false;

    if (is_due)
        capture->flushed_at = now;
    if (is_due && capture->writer)
        trace_writer_flush(capture->writer);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        failed |= files[i] && (is_due ? output_flush(files[i]) : output_error(files[i]));
    return !failed;
}

static bool close_files(struct capture *capture)
{
    bool closed = !capture->trace || output_close(capture->trace) == 0;

    closed &= !capture->events || output_close(capture->events) == 0;
    capture->trace = capture->events = NULL;
    return closed;
}

static bool is_stdout(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static void print_trace_name(const char *name, FILE *to)
{
    struct stat status;
    int fd = name && !is_stdout(name) ? path_find(name, &status) : -1;

    if (fd < 0)
        return;
    close(fd);
    if (S_ISREG(status.st_mode))
        fprintf(to, "\nTrace: %s (%s). %s\n", PRINTABLE(name), format_size(status.st_size).text,
                status.st_size < BROWSER_LIMIT
                    ? "Open it at ui.perfetto.dev"
                    : "It may be too large for a browser; `bputraced report` can read it.");
}

static void show_live_tasks(void *loop, struct sink *sink)
{
    decoder_show_live_tasks(((struct run_loop *)loop)->decoder, sink);
}

static void show_held_stages(void *loop, struct sink *sink)
{
    joiner_show_held(((struct run_loop *)loop)->joiner, sink);
}

static char *reload_config(void *request, struct settings *settings)
{
    return capture_request_reload(request, settings);
}

/* What --stacks samples. `command` is the pid of the child that we started, or 0. */
static struct selection stacks_selection(const struct capture_options *options, pid_t command)
{
    struct selection selection = {.kind = SELECT_PROCESSES};

    if (options->all || options->name || options->node) {
        selection.kind = SELECT_MACHINE;
    } else if (command) {
        selection = (struct selection){.kind = SELECT_COMMAND, .command = options->command};
        *array_append(&selection.ids) = command;
    } else {
        array_for_each(pid, &options->pids)
            *array_append(&selection.ids) = *pid;
    }
    return selection;
}

static bool open_sinks(struct capture *capture)
{
    struct capture_request *request = &capture->request;
    struct run_loop *loop = &request->loop;

    tee_init(&capture->sinks);
    tee_add(&capture->sinks, &capture->progress.sink);
    if (capture->writer) {
        tee_add(&capture->sinks, capture->writer);
        tee_add(&capture->sinks, report_sink(capture->report = report_new(NULL)));
    }
    if (capture->writer && !request->no_sampling && loop->capture.thread_states != THREAD_STATES_OFF)
        tee_add(&capture->sinks, hotspot_sampler_sink(capture->hotspots = hotspot_sampler_new()));
    if (is_recorder(request) || request->service.metrics) {
        loop->service = service_new(
            &request->service,
            &(struct service_hooks){{show_live_tasks, loop, show_held_stages}, reload_config, request});
        if (!loop->service)
            return false;
        tee_add(&capture->sinks, service_sink(loop->service));
    }
    loop->saved_events = capture->events;
    if (request->stacks)
        capture->stacks =
            phase_profile_open(stacks_selection(&loop->capture, loop->child->pid), &capture->sinks.sink);
    return !request->stacks || capture->stacks;
}

static void stop_command(struct capture_request *request)
{
    /* These signals ask us for a dump or a reload. If we passed them on, most programs would die. */
    if (is_recorder(request))
        sigaddset(&request->loop.child->kept_signals, SIGUSR1);
    if (request->config)
        sigaddset(&request->loop.child->kept_signals, SIGHUP);
    if (request->loop.end != END_ERROR)
        run_loop_stop_command(&request->loop);
}

/* Notes that are sent here are saved like any other event. */
static struct stream *event_stream(struct run_loop *loop)
{
    return loop->saved_events ? &loop->saver.stream : decoder_stream(loop->decoder);
}

static bool run(struct capture *capture)
{
    struct capture_request *request = &capture->request;
    struct run_loop *loop = &request->loop;
    FILE *results = loop->capture.output_to_stderr ? stderr : stdout;

    if (!run_loop_start(loop, capture->stacks ? capture->stacks : &capture->sinks.sink, NULL))
        return false;
    do {
        if (!flush_files(capture))
            loop->end = END_ERROR;
        if (capture->hotspots)
            hotspot_sampler_step(capture->hotspots, event_stream(loop));
    } while (run_loop_step(loop, -1));
    if (loop->end == END_SIGNAL)
        output_request_stop();
    if (capture->hotspots)
        hotspot_sampler_finish(capture->hotspots, event_stream(loop));
    run_loop_stop(loop);

    bool written = close_files(capture);
    written &= !loop->service || service_finish(loop->service);
    /* It is normal for a service to see no task. */
    if (!capture->progress.tasks && loop->end != END_ERROR && (capture->report || !request->config))
        session_explain_no_tasks(loop->session);
    stop_command(request);

    if (capture->report)
        report_print_text(capture->report, results);
    else if (!request->config)
        service_print_status(loop->service, results);
    print_trace_name(capture->trace_name, results);
    fflush(results);
    return written;
}

static int open_and_run(struct capture *capture)
{
    struct capture_request *request = &capture->request;
    struct run_loop *loop = &request->loop;
    bool done = capture_check_pids(&loop->capture.pids) && open_files(capture) &&
                run_loop_open(loop, is_stdout(request->output) || is_stdout(request->saved_events)) &&
                open_sinks(capture) && run(capture);

    service_free(loop->service);
    run_loop_detach(loop);
    hotspot_sampler_free(capture->hotspots);
    phase_profile_close(capture->stacks);
    if (capture->report)
        report_free(capture->report);
    if (capture->writer)
        trace_writer_free(capture->writer);
    output_abandon(capture->trace);
    output_abandon(capture->events);
    free(capture->trace_name);

    int status = run_loop_finish(loop, done);
    return done ? status : EXIT_FAILED;
}

int capture_command(int argc, char **argv)
{
    struct capture capture = {.progress.sink.take = count_progress};
    int status = capture_request_parse(&capture.request, argc, argv);

    if (status == GO_ON)
        status = open_and_run(&capture);
    capture_request_free(&capture.request);
    return status;
}
