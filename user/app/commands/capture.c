#include <string.h>

#include "analysis/profile/phase_profile.h"
#include "analysis/report/report.h"
#include "app/commands/capture_arguments.h"
#include "app/commands/capture_config.h"
#include "app/commands/capture_files.h"
#include "app/commands/command.h"
#include "app/commands/progress.h"
#include "app/service/service.h"
#include "capture/choice.h"
#include "capture/session.h"
#include "lib/base/units.h"
#include "model/decoder/decoder.h"

/* The `reason` of capture_end. */
#define REASON_EXIT "exit"
#define REASON_DURATION "duration"
#define REASON_SIGNAL "signal"
#define REASON_ERROR "error"

struct capture {
    struct capture_request request;
    int signals;
    uint64_t deadline; /* 0: none */
    struct session *session;
    struct decoder *decoder;

    struct tee sinks;
    struct sink *stacks; /* comes before them; NULL without --stacks */
    struct capture_files files;
    struct report *report;   /* of the trace; NULL if a recorder writes none */
    struct service *service; /* NULL unless there is a recorder, or metrics */
    struct progress progress;
    struct child untraced; /* the command, if it runs on after our output has failed */
};

/* What --stacks samples. `command` is the pid of the child that we started, or 0. */
static struct selection stacks_selection(const struct capture_options *options, pid_t command)
{
    struct selection selection = {.kind = SELECT_PROCESSES};

    if (options->all || options->name) {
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

static bool open_decoder(struct capture *capture)
{
    const struct child *child = session_child(capture->session);
    struct sink *sink = &capture->sinks.sink;

    if (capture->request.stacks)
        sink = capture->stacks =
            phase_profile_open(stacks_selection(&capture->request.capture, child ? child->pid : 0), sink);
    capture->decoder = sink ? decoder_new(sink) : NULL;
    return sink != NULL;
}

static void show_live_tasks(void *capture, struct sink *sink)
{
    decoder_show_live_tasks(((struct capture *)capture)->decoder, sink);
}

static char *reread_config(void *capture, struct settings *settings)
{
    return capture_config_reread(&((struct capture *)capture)->request, settings);
}

static bool open_sinks(struct capture *capture)
{
    struct capture_request *request = &capture->request;

    tee_init(&capture->sinks);
    progress_init(&capture->progress);
    tee_add(&capture->sinks, &capture->progress.sink);
    if (capture->files.writer) {
        tee_add(&capture->sinks, capture->files.writer);
        tee_add(&capture->sinks, report_sink(capture->report = report_new(NULL)));
    }
    if (!is_recorder(request) && !request->service.metrics)
        return true;
    capture->service = service_new(
        &request->service, &(struct service_hooks){{show_live_tasks, capture}, reread_config, capture});
    if (capture->service)
        tee_add(&capture->sinks, service_sink(capture->service));
    return capture->service != NULL;
}

static bool open_parts(struct capture *capture)
{
    struct capture_request *request = &capture->request;

    request->capture.output_to_stderr = (request->output && strcmp(request->output, "-") == 0) ||
                                        (request->saved_events && strcmp(request->saved_events, "-") == 0);
    if (!choice_check_pids(&request->capture.pids) || !capture_files_open(&capture->files, request))
        return false;
    capture->signals = signals_catch();
    capture->session = session_open(&request->capture);
    return capture->session && open_sinks(capture) && open_decoder(capture);
}

/* Returns whether one of them means that we should stop. */
static bool take_signals(struct capture *capture)
{
    struct child *child = session_child(capture->session);
    struct caught_signal caught;
    bool stop = false;

    while (signals_take(capture->signals, &caught)) {
        if (capture->service && service_take_signal(capture->service, caught.number))
            continue;
        if (child)
            child_forward(child, &caught);
        stop |= signal_means_stop(caught.number);
    }
    if (stop)
        output_lose_patience();
    return stop;
}

/* Returns whether a signal has come. */
static bool step(struct capture *capture)
{
    struct pollfd fds[1 + SERVICE_FD_LIMIT] = {{capture->signals, POLLIN, 0}};
    size_t service_count = capture->service ? service_fds(capture->service, fds + 1) : 0;

    if (capture->service)
        session_allow_long_wait(capture->session, service_idle_wait_ns(capture->service));
    session_step(capture->session, fds, 1 + service_count, capture->deadline);
    if (capture->service)
        service_step(capture->service, fds + 1, service_count);
    return fds[0].revents != 0;
}

static const char *run_until_end(struct capture *capture)
{
    uint64_t now = monotonic_ns();

    capture->deadline = capture->request.duration_ns ? now + capture->request.duration_ns : 0;
    for (; capture_files_keep_up(&capture->files, now); now = monotonic_ns()) {
        if (session_is_over(capture->session))
            return REASON_EXIT;
        if (capture->deadline && now >= capture->deadline)
            return REASON_DURATION;
        if (step(capture) && take_signals(capture))
            return REASON_SIGNAL;
    }
    return REASON_ERROR;
}

/* Returns the status that the command, if there is one, makes ours. */
static int end_command(struct capture *capture, const char *reason)
{
    struct child *child = session_child(capture->session);

    if (!child)
        return EXIT_DONE;

    bool by_itself = strcmp(reason, REASON_SIGNAL) != 0 && child_has_ended(child);
    /* A request for a dump or a reload would end most programs. */
    if (is_recorder(&capture->request))
        sigaddset(&child->kept_signals, SIGUSR1);
    if (capture->request.config)
        sigaddset(&child->kept_signals, SIGHUP);
    if (strcmp(reason, REASON_ERROR) == 0)
        capture->untraced = *child;
    else if (strcmp(reason, REASON_EXIT) != 0)
        child_stop(child, capture->signals);
    return by_itself ? child->status : EXIT_DONE;
}

static int run(struct capture *capture)
{
    FILE *results = capture->request.capture.output_to_stderr ? stderr : stdout;

    if (!session_start(capture->session,
                       capture_files_stream(&capture->files, decoder_stream(capture->decoder))))
        return EXIT_FAILED;
    if (capture->service)
        service_start(capture->service);

    const char *reason = run_until_end(capture);
    session_stop(capture->session, reason);
    bool written = capture_files_close(&capture->files);
    written &= !capture->service || service_finish(capture->service);
    /* A service that never had work is no surprise. */
    if (!capture->progress.tasks && strcmp(reason, REASON_ERROR) != 0 &&
        (capture->report || !capture->request.config))
        session_explain_no_tasks(capture->session);
    int status = end_command(capture, reason);

    if (capture->report)
        report_print_text(capture->report, results);
    else if (!capture->request.config)
        service_print_status(capture->service, results);
    capture_files_print_name(&capture->files, results);
    fflush(results);
    return written ? status : EXIT_FAILED;
}

int capture_command(int argc, char **argv)
{
    struct capture capture = {0};
    int status = capture_parse_arguments(&capture.request, argc, argv);

    if (status == GO_ON)
        status = open_parts(&capture) ? run(&capture) : EXIT_FAILED;
    service_free(capture.service);
    session_close(capture.session);
    decoder_free(capture.decoder);
    phase_profile_close(capture.stacks);
    if (capture.report)
        report_free(capture.report);
    capture_files_free(&capture.files);
    if (capture.untraced.pid)
        child_let_run(&capture.untraced, capture.signals, capture.deadline);
    capture_request_free(&capture.request);
    return status;
}
