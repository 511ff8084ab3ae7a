#include <stdlib.h>
#include <string.h>

#include "analysis/report/diff.h"
#include "app/commands/command.h"
#include "formats/input/read.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static const char usage[] = "Usage: bputraced diff OLD NEW [OPTION...]\n"
                            "Shows what changed for each model, each part of its latency and each step.\n"
                            "OLD and NEW can be any file that `bputraced report` reads.";

struct diff_options {
    struct report_options report;
    struct comparison comparison;
    bool json;
};

static bool read_gate(const char *text, void *field)
{
    struct comparison *comparison = field;
    char *end;

    comparison->has_gate = true;
    comparison->gate_percent = strtod(text, &end);
    return end > text && end == text + strspn(text, "0123456789.") && (!*end || strcmp(end, "%") == 0);
}

static const struct value_type gate_value = {"a percentage such as 10", .parse = read_gate};

#define FIELD(type, member) &(type), offsetof(struct diff_options, member)

static const struct option_spec option_table[] = {
    {0, "json", NULL, FIELD(switch_value, json), "print one JSON object"},
    {0, "fail-above", "PERCENT", FIELD(gate_value, comparison),
     "exit with status 1 if a model's median latency rose, or its rate fell, by more than this. A model with "
     "no results in NEW also fails"},
    {0, "model", "NAME", FIELD(text_value, report.model), "compare only this model"},
    {0},
};

static bool passes_gate(const struct comparison *comparison, const char *old_path)
{
    sentence_list failures = diff_failures(comparison);

    /* With no old tasks, --fail-above would always pass. */
    if (comparison->has_gate && !comparison->old->tasks) {
        say("%s has no tasks to compare with.\n  Check that capture, and --model.", PRINTABLE(old_path));
        return false;
    }
    fflush(stdout);
    array_for_each(failure, &failures) {
        say("%s (--fail-above %g).", PRINTABLE(*failure), comparison->gate_percent);
        free(*failure);
    }
    free(failures.items);
    return failures.count == 0;
}

static int compare(struct comparison comparison, char **paths, const struct report_options *options,
                   bool json)
{
    struct report *old = report_new(options), *new = report_new(options);

    diff_prepare_old(old);
    bool ok = read_file(paths[0], report_sink(old), READ_FOR_REPORT);
    diff_prepare_new(new, old);
    ok = ok && read_file(paths[1], report_sink(new), READ_FOR_REPORT);

    comparison.old = old;
    comparison.new = new;
    if (ok && diff_has_pooled_models(&comparison))
        say("warning: models after the first %d are compared as one, named " OTHER_NAME ".\n"
            "  To compare one of them, use --model.",
            MODEL_LIMIT);
    if (ok)
        (json ? diff_print_json : diff_print_text)(&comparison, stdout);
    ok = ok && passes_gate(&comparison, paths[0]);
    report_free(old);
    report_free(new);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

int diff_command(int argc, char **argv)
{
    struct diff_options chosen = {0};
    int status = options_parse(
        &(struct syntax){"diff", usage, .groups = {{"Options", option_table, &chosen}}}, argc, argv);

    if (status != GO_ON)
        return status;
    if (optind != argc - 2)
        return usage_error("diff", "diff takes two files, the old and the new.");
    return compare(chosen.comparison, argv + optind, &chosen.report, chosen.json);
}
