#include <stdlib.h>

#include "analysis/top/live.h"
#include "analysis/top/screen.h"
#include "app/commands/capture_arguments.h"
#include "app/commands/command.h"
#include "app/commands/top_functions.h"
#include "capture/choice.h"
#include "capture/session.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "model/decoder/decoder.h"

#define LEAST_INTERVAL_NS (100 * NS_PER_MS)

struct top {
    struct capture_request request;
    uint64_t interval_ns;
    int64_t count; /* 0: no end */
    bool json;

    int signals;
    struct session *session;
    struct decoder *decoder;
    struct live *live;
    struct screen screen;
};

static struct top *top_of(struct capture_request *request)
{
    return CONTAINER_OF(request, struct top, request);
}

static const char *set_count(struct capture_request *request, const char *value)
{
    return parse_integer(value, 1, INT64_MAX, &top_of(request)->count) ? NULL : "a number of frames, from 1";
}

static const char *set_interval(struct capture_request *request, const char *value)
{
    uint64_t *ns = &top_of(request)->interval_ns;

    return parse_duration(value, ns) && *ns >= LEAST_INTERVAL_NS ? NULL : "a time from 100ms, such as 2";
}

static const char *set_json(struct capture_request *request, const char *value)
{
    (void)value;
    top_of(request)->json = true;
    return NULL;
}

static const struct capture_option own_options[] = {
    {OPTIONS_OF_OUTPUT, 'n', "count", "COUNT", "stop after this many frames (at q or Ctrl-C)", set_count},
    {OPTIONS_OF_OUTPUT, 'i', "interval", "TIME", "the time that a frame covers (1)", set_interval},
    {OPTIONS_OF_OUTPUT, 0, "json", NULL, "an object a frame, each on one line", set_json},
    {0},
};

static const struct watcher_syntax syntax = {
    "top",
    "Usage: sudo bputraced top [--json] [-n COUNT] [OPTION...]\n"
    "Shows the cores, the models, the oldest task in flight and the last incident,\n"
    "of every process unless you choose. When piped, it prints plain lines.\n"
    "For the functions that take the CPU:  bputraced top --functions --help",
    own_options,
};

static bool refresh(struct top *top)
{
    char *text = NULL;
    size_t size;
    FILE *to = open_memstream(&text, &size);

    if (!to)
        return false;
    decoder_show_live_tasks(top->decoder, live_in_flight_sink(top->live));
    live_refresh(top->live, top->json, to);

    bool shown = fclose(to) == 0 && screen_show(&top->screen, text);
    free(text);
    return shown;
}

static bool step_and_go_on(struct top *top)
{
    struct pollfd fds[] = {{top->signals, POLLIN, 0}, {top->screen.keyboard, POLLIN, 0}};
    struct caught_signal caught;

    session_step(top->session, fds, COUNT_OF(fds), 0);
    while (fds[0].revents && signals_take(top->signals, &caught)) {
        if (signal_means_stop(caught.number))
            return false;
    }
    return !fds[1].revents || !screen_quit_pressed(&top->screen);
}

/* A write that fails ends it; main() reports that. */
static void watch(struct top *top)
{
    bool going = true;

    screen_open(&top->screen, top->json);
    while (going && !session_is_over(top->session) && (going = step_and_go_on(top))) {
        if (live_since_refresh_ns(top->live) >= top->interval_ns)
            going = refresh(top) && top->screen.refreshes != (uint64_t)top->count;
    }
    session_stop(top->session, "top");
    if (going) {
        refresh(top);
        say("every traced process has ended.");
    }
    screen_close(&top->screen);
}

static int open_and_watch(struct top *top)
{
    if (!choice_check_pids(&top->request.capture.pids))
        return EXIT_FAILED;
    top->signals = signals_catch();
    top->session = session_open(&top->request.capture);
    if (!top->session)
        return EXIT_FAILED;
    top->live = live_new();
    top->decoder = decoder_new(live_sink(top->live));

    bool started = session_start(top->session, decoder_stream(top->decoder));
    if (started)
        watch(top);
    session_close(top->session);
    decoder_free(top->decoder);
    live_free(top->live);
    return started ? EXIT_DONE : EXIT_FAILED;
}

static int run(int argc, char **argv)
{
    if (top_functions_is_asked(argc, argv))
        return top_functions_run(argc, argv);

    struct top top = {.interval_ns = NS_PER_S};
    int status = watcher_parse_arguments(&top.request, &syntax, argc, argv);

    if (status == GO_ON)
        status = open_and_watch(&top);
    capture_request_free(&top.request);
    return status;
}

COMMAND("top", "watch the cores, models and incidents live", run);
