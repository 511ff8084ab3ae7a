#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/report/diff.h"
#include "app/commands/command.h"
#include "formats/input/read.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static const char help[] = "Usage: bputraced diff OLD NEW [--json] [--fail-above PERCENT] [--model M]\n"
                           "Shows what changed for each model, each part of its latency and each step.\n"
                           "OLD and NEW are whatever `bputraced report` reads.\n"
                           "\n"
                           "  --json                one object, for scripts\n"
                           "  --fail-above PERCENT  exit with 1 if a model's median latency grew or its\n"
                           "                        rate fell by more than this, or it has no results now\n"
                           "  --model M             only this model\n";

static bool parse_percent(const char *text, double *percent)
{
    char *end;

    *percent = strtod(text, &end);
    return end > text && end == text + strspn(text, "0123456789.") && (!*end || strcmp(end, "%") == 0);
}

static bool passes_gate(const struct comparison *comparison, const char *old_path)
{
    failure_list failures = diff_failures(comparison);

    /* A gate with nothing to hold against would pass for ever. */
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

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"fail-above", required_argument, NULL, 'f'},
                                            {"model", required_argument, NULL, 'm'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct report_options selection = {0};
    struct comparison comparison = {0};
    bool json = false;

    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_DONE;
        }
        if (option == 'j')
            json = true;
        else if (option == 'm')
            selection.model = optarg;
        else if (option != 'f')
            return option_error("diff", option, argv);
        else if (!parse_percent(optarg, &comparison.gate_percent))
            return usage_error("diff", "--fail-above takes a percentage such as 10, not %s.", optarg);
        comparison.has_gate |= option == 'f';
    }
    if (optind != argc - 2)
        return usage_error("diff", "diff takes two files, the old and the new.");
    return compare(comparison, argv + optind, &selection, json);
}

COMMAND("diff", "compare two traces, or gate a change on them", run);
