/* `top` shows the BPU's tasks live. `top --functions` shows what uses the CPU, sampled as by `flame`. */
#include <stdlib.h>
#include <string.h>

#include "analysis/profile/collector.h"
#include "analysis/profile/formats.h"
#include "analysis/profile/sampler.h"
#include "analysis/top/live.h"
#include "analysis/top/screen.h"
#include "app/commands/capture_options.h"
#include "app/commands/sampling_options.h"
#include "lib/base/log.h"
#include "lib/base/units.h"

static const char tasks_usage[] = "Usage: sudo bputraced top [OPTION...]\n"
                                  "Shows frames, BPU cores, models, the oldest unfinished task and the last\n"
                                  "incident, live. Press q to quit. In a pipe, it prints plain lines.\n"
                                  "\n"
                                  "The other view, which has its own help:\n"
                                  "      --functions           show the functions that use the CPU";

static const char functions_usage[] =
    "Usage: sudo bputraced top --functions [OPTION...] [-- CMD [ARG...]]\n"
    "Shows the functions that use the most CPU time, live. Press q to quit.";

struct top {
    struct capture_request request;
    uint64_t interval_ns;
    int64_t count; /* 0: no limit */
    bool json, functions;
    struct screen screen;

    struct live *live; /* of tasks; the rest is for functions */
    struct sampler_options sampling;
    struct sampler *sampler;
    struct collector collector;
    uint64_t updated_at;
};

static bool read_count(const char *text, void *field)
{
    return parse_integer(text, 1, INT64_MAX, field);
}

static const struct value_type count_value = {"a number of updates, 1 or more", .parse = read_count};
static const struct value_type interval_value = {"a time of 100ms or more, such as 2",
                                                 .parse_number = parse_duration, .least = 100 * NS_PER_MS,
                                                 .most = UINT64_MAX};

#define FIELD(type, member) &(type), offsetof(struct top, member)

static const struct option_spec display_options[] = {
    {'n', "count", "COUNT", FIELD(count_value, count), "stop after this many updates"},
    {'i', "interval", "TIME", FIELD(interval_value, interval_ns), "the time between updates (default: 1s)"},
    {0, "json", NULL, FIELD(switch_value, json), "print each update as a JSON object on one line"},
    {0},
};

static const struct option_spec function_options[] = {
    {0, "functions", NULL, FIELD(switch_value, functions), "choose this view"},
    {'F', "frequency", "HZ", FIELD(frequency_value, sampling.frequency), FREQUENCY_HELP},
    {0},
};

static void print_tasks(struct top *top, FILE *to)
{
    decoder_show_live_tasks(top->request.loop.decoder, live_in_flight_sink(top->live));
    live_refresh(top->live, top->json, to);
}

static void print_functions(struct top *top, FILE *to)
{
    uint64_t now = monotonic_ns(), length_ns = now - top->updated_at;
    static const struct function_table_options table = {.rows = 20, .callers = 1};
    struct profile *profile = &top->collector.whole;
    double cpus = (double)profile->root.total * profile->period_ns / MAX(length_ns, 1);
    struct json_writer json = {.to = to};

    top->updated_at = now;
    if (!top->json) {
        fprintf(to, "%s: %.2f CPUs busy; %s in %.1f s\n\n", top->collector.source.sampling.subject, cpus,
                profile_format_weight(profile, profile->root.total).text, (double)length_ns / NS_PER_S);
        functions_print(profile, &table, to);
    } else {
        json_open(&json, NULL, '{');
        json_micros(&json, "duration_us", length_ns);
        json_number(&json, "cpus_busy", cpus);
        functions_add_json(profile, &table, &json);
        json_close(&json, '}');
    }
    profile_clear(profile);
}

/* Returns whether to go on. */
static bool update_screen(struct top *top)
{
    char *text = NULL;
    size_t size;
    FILE *to = open_memstream(&text, &size);

    if (!to)
        return false;
    (top->functions ? print_functions : print_tasks)(top, to);

    bool shown = fclose(to) == 0 && screen_show(&top->screen, text);
    if (!shown)
        say("cannot write standard output: %m.");
    free(text);
    return shown && top->screen.refreshes != (uint64_t)top->count;
}

static bool is_update_due(const struct top *top)
{
    return (top->functions ? monotonic_ns() - top->updated_at : live_since_refresh_ns(top->live)) >=
           top->interval_ns;
}

static bool quit_pressed(struct screen *screen)
{
    return poll(&(struct pollfd){screen->keyboard, POLLIN, 0}, 1, 0) > 0 && screen_quit_pressed(screen);
}

static bool show(struct top *top)
{
    struct run_loop *loop = &top->request.loop;
    bool going = true;

    if (!run_loop_start(loop, top->live ? live_sink(top->live) : NULL, ""))
        return false;
    top->updated_at = loop->started;
    screen_open(&top->screen, top->json);
    while (going &&
           run_loop_step(loop, top->sampler ? sampler_descriptor(top->sampler) : top->screen.keyboard)) {
        if (top->sampler)
            sampler_drain(top->sampler);
        going = !quit_pressed(&top->screen) && (!is_update_due(top) || update_screen(top));
    }
    if (top->sampler)
        sampler_stop(top->sampler);
    run_loop_stop(loop);
    if (going && loop->end != END_SIGNAL)
        update_screen(top);
    if (!top->functions && loop->end == END_EXIT)
        say("every traced process has ended.");
    screen_close(&top->screen);
    if (!top->functions && loop->end != END_ERROR && !session_saw_calls(loop->session))
        session_explain_no_tasks(loop->session);
    return !ferror(stdout);
}

static int run_tasks(struct top *top, int argc, char **argv)
{
    struct run_loop *loop = &top->request.loop;
    struct syntax syntax = {"top", tasks_usage, .options_come_first = true,
                            .groups = {{"What to trace (default: all)", target_options, &top->request},
                                       {"What to show", display_options, top},
                                       {"How to trace", backend_options, &top->request}}};
    int status = options_parse(&syntax, argc, argv);

    if (status != GO_ON)
        return status;
    if (optind < argc)
        return usage_error("top", "top takes only options, not %s.", argv[optind]);
    loop->capture.all |= !loop->capture.pids.count && !loop->capture.name && !loop->capture.node;
    if ((status = capture_request_check("top", &top->request)) != GO_ON)
        return status;
    top->live = live_new();
    status = run_loop_finish(loop, capture_check_pids(&loop->capture.pids) && run_loop_open(loop, false) &&
                                       show(top));
    live_free(top->live);
    return status;
}

static bool sample(struct top *top)
{
    top->sampler = sampler_open(&top->request.loop.selection, &top->sampling, &top->collector.source);
    if (!top->sampler)
        return false;
    sampler_start(top->sampler, collector_take, &top->collector);

    bool shown = show(top);
    sampler_close(top->sampler);
    return shown;
}

static int run_functions(struct top *top, int argc, char **argv)
{
    struct run_loop *loop = &top->request.loop;
    struct syntax syntax = {
        "top", functions_usage,
        .groups = {{"What to sample (default: the whole machine)", sampling_options, loop},
                   {"What to show", function_options, top},
                   {NULL, display_options, top}}};
    int status = sampling_parse(&syntax, loop, &argc, argv);

    if (status != GO_ON)
        return status;
    if (optind < argc)
        return usage_error("top",
                           "top does not take \"%s\". For a saved profile:  bputraced flame FILE -o hot.txt",
                           argv[optind]);
    if (loop->selection.kind == SELECT_NOTHING)
        loop->selection.kind = SELECT_MACHINE;
    if ((status = sampling_check_target("top", loop)) != GO_ON)
        return status;
    loop->tracing = TRACING_NONE;
    status = run_loop_finish(loop, run_loop_open(loop, true) && sample(top));
    collector_clear(&top->collector);
    return status;
}

int top_command(int argc, char **argv)
{
    struct top top = {.interval_ns = NS_PER_S};

    /* The two views have different options, so we must know the view before we parse them. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        top.functions |= strcmp(argv[i], "--functions") == 0;

    int status = (top.functions ? run_functions : run_tasks)(&top, argc, argv);
    capture_request_free(&top.request);
    return status;
}
