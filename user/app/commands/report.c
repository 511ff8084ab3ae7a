#include <stdlib.h>
#include <string.h>

#include "analysis/html/html.h"
#include "analysis/report/report.h"
#include "analysis/report/state.h"
#include "app/commands/command.h"
#include "app/commands/reading.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define MODELS_NAMED 8

static const char usage[] = "Usage: bputraced report FILE... [--json | --csv | --html OUT] [OPTION...]\n"
                            "Explains where a frame's time goes, what limits each model's rate, and which\n"
                            "tasks were slow and why.\n"
                            "A FILE is a trace, saved events, or a log of the vendor's runtime (DNN 1.x or\n"
                            "UCP). It can be compressed with gzip; - is standard input. Several files give\n"
                            "one report.";

struct report_request {
    struct report_options options;
    bool json, csv;
    const char *html;
    struct output *output; /* for CSV and HTML */
};

static bool read_moment(const char *text, void *field)
{
    struct moment *moment = field;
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

static const struct value_type moment_value = {"a time such as 90, 500ms or 14:02:31", .parse = read_moment};

#define FIELD(type, member) &(type), offsetof(struct report_request, member)

static const struct option_spec option_table[] = {
    {0, "json", NULL, FIELD(switch_value, json), "print one JSON object"},
    {0, "csv", NULL, FIELD(switch_value, csv), "print a table with one row for each task"},
    {0, "html", "OUT", FIELD(text_value, html), "write one page with charts. It works offline"},
    {0, "from", "TIME", FIELD(moment_value, options.from),
     "use only the tasks after this time. Give the time since the start (90, 500ms, 2m), the time of day "
     "(14:02, 14:02:31.5) or a date (2026-03-01T14:02:31)"},
    {0, "to", "TIME", FIELD(moment_value, options.to), "use only the tasks before this time"},
    {0, "model", "NAME", FIELD(text_value, options.model), "use only the tasks of this model"},
    {0, "deadline", "TIME", FIELD(duration_value, options.deadline_ns),
     "count the tasks and frames that take longer than this, such as 33ms, and report them as incidents"},
    {0},
};

static void write_row(void *context, const struct task *task, uint64_t wall_clock_ns)
{
    const struct report_request *request = context;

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

/* An empty report would look like a board with nothing to do, so a wrong selection is an error. */
static bool check_selection(const struct report *report)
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

static bool open_output(struct report_request *request, char **files)
{
    for (; request->html && *files; files++) {
        if (is_same_file(*files, request->html)) {
            say("%s is both an input and the output. Give --html another name.", PRINTABLE(*files));
            return false;
        }
    }
    if ((request->html || request->csv) &&
        !(request->output = output_open(request->csv ? "-" : request->html)))
        return false;
    if (request->csv) {
        csv_write_header(request->output);
        request->options.on_task = write_row;
        request->options.context = request;
    }
    request->options.charts = request->html != NULL;
    return true;
}

static bool write_report(const struct report_request *request, struct report *report)
{
    if (!request->json && !request->output)
        report_print_details(report, stdout);
    else if (request->json)
        report_print_json(report, stdout);
    else if (request->html)
        html_write_report(report, request->output);
    if (request->output && output_close(request->output) != 0)
        return false;
    if (request->html && strcmp(request->html, "-") != 0)
        say("wrote %s. Open it in a browser.", PRINTABLE(request->html));
    return true;
}

static int make_report(struct report_request *request, char **files)
{
    if (!open_output(request, files))
        return EXIT_FAILED;

    struct report *report = report_new(&request->options);
    bool ok = true;
    for (; ok && *files; files++)
        ok = read_file_with_frames(*files, report_sink(report), READ_FOR_REPORT);
    if (ok && check_selection(report)) {
        ok = write_report(request, report);
    } else {
        output_abandon(request->output);
        ok = false;
    }
    report_free(report);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

int report_command(int argc, char **argv)
{
    struct report_request request = {0};
    const struct moment *from = &request.options.from, *to = &request.options.to;
    int status = options_parse(
        &(struct syntax){"report", usage, .groups = {{"Options", option_table, &request}}}, argc, argv);

    if (status != GO_ON)
        return status;
    if (request.json + request.csv + (request.html != NULL) > 1)
        return usage_error("report", "choose one of --json, --csv and --html.");
    if (optind == argc)
        return usage_error("report", "name a trace or a vendor's log to report on.");
    /* Times of day may lie on both sides of midnight. */
    if (from->kind && from->kind == to->kind && from->kind != MOMENT_TIME_OF_DAY && from->ns >= to->ns)
        return usage_error("report", "--from must come before --to.");
    return make_report(&request, argv + optind);
}
