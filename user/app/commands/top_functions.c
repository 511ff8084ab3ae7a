#include "app/commands/top_functions.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile/collector.h"
#include "analysis/profile/formats.h"
#include "analysis/profile/sampler.h"
#include "analysis/top/screen.h"
#include "app/commands/command.h"
#include "app/commands/selectors.h"
#include "lib/base/log.h"
#include "lib/base/units.h"

#define LEAST_INTERVAL_NS (100 * NS_PER_MS)

static const char help[] = "Usage: sudo bputraced top --functions [OPTION...]\n"
                           "Shows the functions that take the CPU, of the whole machine unless you choose.\n"
                           "\n" SELECTOR_HELP "\n"
                           "  -F, --frequency HZ    samples a second of CPU time (499)\n"
                           "  -n, --count COUNT     stop after this many frames\n"
                           "  -i, --interval TIME   the time that a frame covers (1)\n"
                           "      --json            an object a frame, each on one line\n";

enum {
    OPTION_FUNCTIONS = OPTION_AFTER_SELECTORS,
    OPTION_JSON
};

static const struct option long_options[] = {
    SELECTOR_OPTIONS,
    {"functions", no_argument, NULL, OPTION_FUNCTIONS},
    {"frequency", required_argument, NULL, 'F'},
    {"count", required_argument, NULL, 'n'},
    {"interval", required_argument, NULL, 'i'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct view {
    struct watch watch;
    struct sampler_options sampling;
    uint64_t interval_ns, frame_start;
    int64_t count; /* 0: no end */
    bool json, help_shown;

    struct collector collector;
    struct screen screen;
};

bool top_functions_is_asked(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--functions") == 0)
            return true;
    }
    return false;
}

static int take_option(struct view *view, int option, char **argv)
{
    view->json |= option == OPTION_JSON;
    view->help_shown |= option == 'h';
    if (option == 'h')
        fputs(help, stdout);
    if (option == 'n' && !parse_integer(optarg, 1, INT64_MAX, &view->count))
        return usage_error("top", "-n takes a number of frames, from 1, not \"%s\".", optarg);
    if (option == 'i' &&
        !(parse_duration(optarg, &view->interval_ns) && view->interval_ns >= LEAST_INTERVAL_NS))
        return usage_error("top", "-i takes a time from 100ms, such as 2, not \"%s\".", optarg);
    if (option == 'F')
        return selectors_take_frequency(&view->sampling.frequency, argv);
    if (option == OPTION_JSON || option == OPTION_FUNCTIONS || option == 'h' || option == 'n' ||
        option == 'i')
        return EXIT_DONE;
    return selectors_take_option(&view->watch, option, argv);
}

static int parse(struct view *view, int argc, char **argv)
{
    argc = selectors_take_command(&view->watch, argc, argv);
    for (int option;
         (option = getopt_long(argc, argv, ":F:n:i:h" SELECTOR_LETTERS, long_options, NULL)) != -1;) {
        int status = take_option(view, option, argv);

        if (status != EXIT_DONE || view->help_shown)
            return status;
    }
    if (optind < argc)
        return usage_error("top",
                           "it does not take \"%s\". For a saved profile:  bputraced flame FILE -o hot.txt",
                           argv[optind]);
    if (view->watch.selection.kind == SELECT_NOTHING)
        view->watch.selection.kind = SELECT_MACHINE;
    return selectors_check(&view->watch, argv);
}

static void print_frame(struct view *view, uint64_t length_ns, FILE *to)
{
    static const struct function_table_options table = {.rows = 20, .callers = 1};
    struct profile *profile = &view->collector.whole;
    double cpus = (double)profile->root.total * profile->period_ns / MAX(length_ns, 1);
    struct json_writer json = {.to = to};

    if (!view->json) {
        fprintf(to, "%s: %.2f CPUs busy; %s in %.1f s\n\n", view->collector.source.sampling.subject, cpus,
                profile_format_weight(profile, profile->root.total).text, (double)length_ns / NS_PER_S);
        functions_print(profile, &table, to);
        return;
    }
    json_open(&json, NULL, '{');
    json_micros(&json, "duration_us", length_ns);
    json_number(&json, "cpus_busy", cpus);
    functions_add_json(profile, &table, &json);
    json_close(&json, '}');
}

/* Returns whether more are wanted. */
static bool show_frame(struct view *view)
{
    uint64_t now = monotonic_ns();
    char *text = NULL;
    size_t size;
    FILE *to = open_memstream(&text, &size);

    if (!to)
        return false;
    print_frame(view, now - view->frame_start, to);
    profile_clear(&view->collector.whole);
    view->frame_start = now;

    bool shown = fclose(to) == 0 && screen_show(&view->screen, text);
    if (!shown)
        say("cannot write standard output: %m.");
    free(text);
    return shown && view->screen.refreshes != (uint64_t)view->count;
}

static bool quit_pressed(struct screen *screen)
{
    return poll(&(struct pollfd){screen->keyboard, POLLIN, 0}, 1, 0) > 0 && screen_quit_pressed(screen);
}

static void show_frames(struct view *view, struct sampler *sampler)
{
    bool going = true;

    view->frame_start = view->watch.started;
    screen_open(&view->screen, view->json);
    while (going && watch_continue(&view->watch, sampler_descriptor(sampler))) {
        sampler_drain(sampler);
        going = !quit_pressed(&view->screen) &&
                (monotonic_ns() - view->frame_start < view->interval_ns || show_frame(view));
    }
    sampler_stop(sampler);
    if (going && !view->watch.interrupted)
        show_frame(view);
    screen_close(&view->screen);
}

static bool sample(struct view *view)
{
    struct sampler *sampler = sampler_open(&view->watch.selection, &view->sampling, &view->collector.source);

    if (!sampler)
        return false;
    sampler_start(sampler, collector_take, &view->collector);

    bool began = watch_begin(&view->watch, "", NULL);
    if (began)
        show_frames(view, sampler);
    sampler_close(sampler);
    return began && !ferror(stdout);
}

int top_functions_run(int argc, char **argv)
{
    struct view view = {.interval_ns = NS_PER_S};
    int status = parse(&view, argc, argv);

    if (status == EXIT_DONE && !view.help_shown)
        status = watch_end(&view.watch, watch_prepare(&view.watch, true) && sample(&view));
    collector_clear(&view.collector);
    free(view.watch.selection.ids.items);
    return status;
}
