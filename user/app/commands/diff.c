#include <stdlib.h>
#include <string.h>

#include "analysis/diff/gates.h"
#include "analysis/html/diff_page.h"
#include "app/commands/command.h"
#include "app/commands/reading.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static const char usage[] = "Usage: bputraced diff OLD NEW [OPTION...]\n"
                            "       bputraced diff FILE --gate FIGURE=LIMIT... [OPTION...]\n"
                            "Shows what changed for each model and for frames, and checks limits for CI.\n"
                            "A file can be any that `bputraced report` reads.";

struct percent_option {
    bool given;
    double percent;
};

struct diff_request {
    const char *model, *html;
    bool json;
    struct percent_option fail_above;
    ARRAY(const char *) gate_texts;
    ARRAY(struct gate) gates;
    const char *old_path, *new_path; /* the first may be NULL */
};

static bool read_percent(const char *text, void *field)
{
    struct percent_option *option = field;
    char *end;

    *option = (struct percent_option){true, strtod(text, &end)};
    return end > text && end == text + strspn(text, "0123456789.") && (!*end || strcmp(end, "%") == 0);
}

static const struct value_type percent_value = {"a percentage such as 10", .parse = read_percent};

#define FIELD(type, member) &(type), offsetof(struct diff_request, member)

static const struct option_spec option_table[] = {
    {0, "json", NULL, FIELD(switch_value, json), "print one JSON object"},
    {0, "html", "OUT", FIELD(text_value, html), "write one page. It works offline"},
    {0, "fail-above", "PERCENT", FIELD(percent_value, fail_above),
     "exit with status 1 if a model's median latency rose, or its rate fell, by more than this. A model with "
     "no results in NEW also fails"},
    {0, "gate", "FIGURE=LIMIT", FIELD(text_list_value, gate_texts),
     "exit with status 1 if a figure is worse than its limit, or cannot be measured. Can be repeated. A "
     "limit "
     "is a value (p99=20ms, incidents=0) or, with a sign, a change (p99=+10%, p99=+2ms, rate=-5%). Figures "
     "of "
     "each model: p50, p99, rate, failed-percent. Of each pipeline: frame-p50, frame-p99, frame-rate, "
     "dropped, "
     "dropped-percent. Of the capture: frame-cpu, incidents. NAME:p99=20ms checks one model or pipeline"},
    {0, "model", "NAME", FIELD(text_value, model), "compare only this model"},
    {0},
};

static void check_gates(const struct diff_request *request, struct comparison *comparison)
{
    if (request->fail_above.given)
        gate_check_fail_above(comparison, request->fail_above.percent);
    array_for_each(gate, &request->gates)
        gate_check(comparison, gate);
}

static bool write_comparison(const struct diff_request *request, const struct comparison *comparison)
{
    if (!request->html) {
        (request->json ? diff_print_json : diff_print_text)(comparison, stdout);
        fflush(stdout);
        return true;
    }

    struct output *output = output_open(request->html);
    if (!output)
        return false;
    html_write_diff(comparison, output);
    if (output_close(output) != 0)
        return false;
    if (strcmp(request->html, "-") != 0)
        say("wrote %s. Open it in a browser.", PRINTABLE(request->html));
    return true;
}

static bool say_failures(const struct diff_request *request, const struct comparison *comparison)
{
    bool passed = true;

    array_for_each(note, &comparison->notes)
        say("note: %s", PRINTABLE(*note));
    array_for_each(result, &comparison->results) {
        if (result->status != GATE_PASSED)
            say("%s (%s).", PRINTABLE(result->text), PRINTABLE(result->option));
        passed &= result->status == GATE_PASSED;
    }
    /* With no old tasks, --fail-above would always pass. */
    if (request->fail_above.given && comparison->old && !comparison->old->report->tasks) {
        say("%s has no tasks to compare with.\n  Check that capture, and --model.",
            PRINTABLE(request->old_path));
        return false;
    }
    return passed;
}

static bool compare(const struct diff_request *request, const struct diff_input *old,
                    const struct diff_input *new)
{
    struct comparison comparison;

    comparison_make(&comparison, old, new);
    check_gates(request, &comparison);
    if (diff_has_pooled_models(&comparison))
        say("warning: models after the first %d are compared as one, named " OTHER_NAME ".\n"
            "  To compare one of them, use --model.",
            MODEL_LIMIT);

    bool written = write_comparison(request, &comparison), passed = say_failures(request, &comparison);
    comparison_free(&comparison);
    return written && passed;
}

/* Only a full reading has the thread states, which give the CPU time. */
static int read_and_compare(const struct diff_request *request)
{
    struct diff_input old, new;

    diff_input_init(&old, request->model, NULL);
    bool ok = !request->old_path || read_file_with_frames(request->old_path, &old.sink, READ_EVERYTHING);
    diff_input_init(&new, request->model, &old);
    ok = ok && read_file_with_frames(request->new_path, &new.sink, READ_EVERYTHING) &&
         compare(request, request->old_path ? &old : NULL, &new);
    diff_input_free(&old);
    diff_input_free(&new);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static int check_request(struct diff_request *request, char **paths, int count)
{
    if (count != 2 && (count != 1 || !request->gate_texts.count || request->fail_above.given))
        return usage_error("diff",
                           "diff takes two files, the old and the new. With only --gate, one is enough.");
    if (request->json && request->html)
        return usage_error("diff", "choose one of --json and --html.");
    request->old_path = count == 2 ? paths[0] : NULL;
    request->new_path = paths[count - 1];
    array_for_each(text, &request->gate_texts) {
        struct gate *gate = array_append(&request->gates);
        const char *problem = gate_parse(gate, *text);

        if (!problem && count == 1 && gate->kind != GATE_ON_VALUE)
            problem = "a change needs two files, the old and the new";
        if (problem)
            return usage_error("diff", "--gate %s: %s.", PRINTABLE(*text), problem);
    }
    for (int i = 0; request->html && i < count; i++) {
        if (is_same_file(paths[i], request->html)) {
            say("%s is both an input and the output. Give --html another name.", PRINTABLE(paths[i]));
            return EXIT_FAILED;
        }
    }
    return GO_ON;
}

int diff_command(int argc, char **argv)
{
    struct diff_request request = {0};
    int status = options_parse(
        &(struct syntax){"diff", usage, .groups = {{"Options", option_table, &request}}}, argc, argv);

    if (status == GO_ON)
        status = check_request(&request, argv + optind, argc - optind);
    if (status == GO_ON)
        status = read_and_compare(&request);
    free(request.gate_texts.items);
    free(request.gates.items);
    return status;
}
