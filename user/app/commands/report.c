#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/html/html.h"
#include "analysis/report/report.h"
#include "analysis/report/state.h"
#include "app/commands/command.h"
#include "formats/input/read.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define MODELS_NAMED 8

static const char help[] = "Usage: bputraced report FILE... [--json | --csv | --html OUT] [OPTION]...\n"
                           "Says what limits each model's rate, and which task was slow and why.\n"
                           "A FILE is a trace, saved events, or a log of the vendor's runtime (DNN 1.x or\n"
                           "UCP); it may be gzipped, and - is standard input. Several are taken as one.\n"
                           "\n"
                           "  --json        one object, for scripts\n"
                           "  --csv         a row a task\n"
                           "  --html OUT    one page with charts, which needs no network\n"
                           "  --from T      only tasks from T on: a time since the start (90, 500ms, 2m),\n"
                           "  --to T          of day (14:02, 14:02:31.5), or 2026-03-01T14:02:31\n"
                           "  --model M     only this model\n"
                           "  --deadline T  count the tasks that take longer, and make them incidents\n";

struct request {
    struct report_options options;
    enum format {
        FORMAT_TEXT,
        FORMAT_JSON,
        FORMAT_CSV,
        FORMAT_HTML
    } format;
    const char *path;
    struct output *output; /* for CSV and HTML */
};

static bool parse_moment(const char *text, struct moment *moment)
{
    unsigned hours, minutes;
    uint64_t seconds_ns = 0;
    int length = 0;

    moment->kind = MOMENT_SINCE_START;
    if (parse_duration(text + (text[0] == '+'), &moment->ns))
        return true;
    moment->kind = MOMENT_SINCE_1970;
    if (parse_wall_clock(text, &moment->ns))
        return true;
    if (sscanf(text, "%2u:%2u%n", &hours, &minutes, &length) != 2 || hours > 23 || minutes > 59)
        return false;
    if (text[length] && (text[length] != ':' || !parse_duration(text + length + 1, &seconds_ns)))
        return false;
    *moment = (struct moment){MOMENT_TIME_OF_DAY, (hours * 60 + minutes) * 60 * NS_PER_S + seconds_ns};
    return seconds_ns < 60 * NS_PER_S;
}

static int choose_format(struct request *request, enum format format, const char *path)
{
    if (request->format != FORMAT_TEXT && request->format != format)
        return usage_error("report", "choose one of --json, --csv and --html.");
    request->format = format;
    request->path = path;
    return EXIT_DONE;
}

static int take_option(struct request *request, int option, char **argv)
{
    struct report_options *options = &request->options;

    switch (option) {
    case 'j':
        return choose_format(request, FORMAT_JSON, NULL);
    case 'c':
        return choose_format(request, FORMAT_CSV, "-");
    case 'H':
        return choose_format(request, FORMAT_HTML, optarg);
    case 'f':
    case 't':
        if (parse_moment(optarg, option == 'f' ? &options->from : &options->to))
            return EXIT_DONE;
        return usage_error("report", "%s takes a time such as 90, 500ms or 14:02:31, not %s.",
                           option == 'f' ? "--from" : "--to", optarg);
    case 'm':
        options->model = optarg;
        return EXIT_DONE;
    case 'D':
        if (parse_duration(optarg, &options->deadline_ns) && options->deadline_ns > 0)
            return EXIT_DONE;
        return usage_error("report", "--deadline takes a time such as 33ms, not %s.", optarg);
    default:
        return option_error("report", option, argv);
    }
}

static void write_row(void *context, const struct task *task, uint64_t wall_clock_ns)
{
    const struct request *request = context;

    csv_write_task(request->output, task, wall_clock_ns);
}

static void say_no_such_model(const struct report *report)
{
    char *names = NULL;

    for (size_t i = 0; i < MIN(report->models.list.count, MODELS_NAMED); i++)
        text_append(&names, "%s %s", i ? "," : "", report->models.list.items[i]->name);
    say("there is no model %s.\n  The models are:%s%s", PRINTABLE(report->options.model),
        PRINTABLE(names ? names : " none"), report->models.list.count > MODELS_NAMED ? " and more" : "");
    free(names);
}

static bool has_model(const struct report *report, const char *name)
{
    array_for_each(model, &report->models.list) {
        if (strcmp((*model)->name, name) == 0)
            return true;
    }
    return report->tasks > 0;
}

/* An empty report would pass for a quiet board. */
static bool selection_is_sound(const struct report *report)
{
    const struct report_options *options = &report->options;

    if (MAX(options->from.kind, options->to.kind) > MOMENT_SINCE_START && !report->first.wall_clock_ns) {
        say("this file does not tell the time of day.\n  Give --from and --to in seconds since its start.");
        return false;
    }
    if ((options->from.kind || options->to.kind) && !report->length_ns) {
        say("nothing was captured between --from and --to; the capture %s %s.",
            report->first.wall_clock_ns ? "began at" : "is counted from",
            report->first.wall_clock_ns ? format_wall_clock(report->first.wall_clock_ns).text : "0 s");
        return false;
    }
    if (options->model && !has_model(report, options->model)) {
        say_no_such_model(report);
        return false;
    }
    return true;
}

static bool open_output(struct request *request, char **files)
{
    for (; request->format == FORMAT_HTML && *files; files++) {
        if (is_same_file(*files, request->path)) {
            say("%s is both an input and the output. Give --html another name.", PRINTABLE(*files));
            return false;
        }
    }
    if (request->path && !(request->output = output_open(request->path)))
        return false;
    if (request->format == FORMAT_CSV) {
        csv_write_header(request->output);
        request->options.on_task = write_row;
        request->options.context = request;
    }
    request->options.charts = request->format == FORMAT_HTML;
    return true;
}

static bool present(const struct request *request, struct report *report)
{
    if (request->format == FORMAT_TEXT)
        report_print_details(report, stdout);
    else if (request->format == FORMAT_JSON)
        report_print_json(report, stdout);
    else if (request->format == FORMAT_HTML)
        html_write_report(report, request->output);
    if (request->output && output_close(request->output) != 0)
        return false;
    if (request->format == FORMAT_HTML && strcmp(request->path, "-") != 0)
        say("wrote %s. Open it in a browser.", PRINTABLE(request->path));
    return true;
}

static int make_report(struct request *request, char **files)
{
    if (!open_output(request, files))
        return EXIT_FAILED;

    struct report *report = report_new(&request->options);
    bool ok = true;
    for (; ok && *files; files++)
        ok = read_file(*files, report_sink(report), READ_FOR_REPORT);
    if (ok && selection_is_sound(report)) {
        ok = present(request, report);
    } else {
        output_abandon(request->output);
        ok = false;
    }
    report_free(report);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"csv", no_argument, NULL, 'c'},
                                            {"html", required_argument, NULL, 'H'},
                                            {"from", required_argument, NULL, 'f'},
                                            {"to", required_argument, NULL, 't'},
                                            {"model", required_argument, NULL, 'm'},
                                            {"deadline", required_argument, NULL, 'D'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct request request = {0};
    const struct moment *from = &request.options.from, *to = &request.options.to;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_DONE;
        }
        if (take_option(&request, option, argv) != EXIT_DONE)
            return EXIT_USAGE;
    }
    if (optind == argc)
        return usage_error("report", "name a trace or a vendor's log to report on.");
    /* Times of day may lie on both sides of midnight. */
    if (from->kind && from->kind == to->kind && from->kind != MOMENT_TIME_OF_DAY && from->ns >= to->ns)
        return usage_error("report", "--from must come before --to.");
    return make_report(&request, argv + optind);
}

COMMAND("report", "say what limits the rate, and which task was slow and why", run);
