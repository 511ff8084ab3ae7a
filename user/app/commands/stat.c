#include <stdlib.h>

#include "app/commands/command.h"
#include "app/commands/selectors.h"
#include "lib/base/units.h"
#include "lib/perf/tallies.h"

static const char help[] =
    "Usage: bputraced stat (-p PID | -t TID | -C CPU | -a | -- CMD) [OPTION...]\n"
    "\n"
    "Counts CPU time, context switches, migrations, faults and hardware events,\n"
    "in all and, where BPU tasks can be traced, per task.\n"
    "\n" SELECTOR_HELP "\n"
    "      --json            print one JSON object\n"
    "      --no-tasks        do not trace tasks, whose probes add to the counts\n"
    "      --inject          to trace them without uprobes: consent to load the agent\n";

enum {
    OPTION_JSON = OPTION_AFTER_SELECTORS,
    OPTION_NO_TASKS,
    OPTION_INJECT,
};

static const struct option long_options[] = {
    SELECTOR_OPTIONS,
    {"json", no_argument, NULL, OPTION_JSON},
    {"no-tasks", no_argument, NULL, OPTION_NO_TASKS},
    {"inject", no_argument, NULL, OPTION_INJECT},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct stat_options {
    struct watch watch;
    bool json, help_shown;
};

static int parse(struct stat_options *options, int argc, char **argv)
{
    int status = EXIT_DONE, option;

    argc = selectors_take_command(&options->watch, argc, argv);
    while (status == EXIT_DONE &&
           (option = getopt_long(argc, argv, ":h" SELECTOR_LETTERS, long_options, NULL)) != -1) {
        if (option == 'h') {
            fputs(help, stdout);
            options->help_shown = true;
            return EXIT_DONE;
        }
        if (option == OPTION_JSON)
            options->json = true;
        else if (option == OPTION_NO_TASKS)
            options->watch.tracing = TRACING_NONE;
        else if (option == OPTION_INJECT)
            options->watch.capture.inject = true;
        else
            status = selectors_take_option(&options->watch, option, argv);
    }
    /* A task does not belong to a CPU. */
    if (options->watch.selection.kind == SELECT_CPUS)
        options->watch.tracing = TRACING_NONE;
    if (status == EXIT_DONE && optind < argc)
        return usage_error("stat", "it does not take \"%s\". A program to run goes after --.", argv[optind]);
    return status == EXIT_DONE ? selectors_check(&options->watch, argv) : status;
}

struct task_counter {
    struct sink sink;
    const struct selection *selection;
    uint64_t tasks;
};

/* By their starts, so that those in flight at the beginning and at the end make up for each other. */
static void count_task(struct sink *sink, const struct item *item)
{
    struct task_counter *counter = CONTAINER_OF(sink, struct task_counter, sink);

    if (item->kind == ITEM_TASK && item->task->start &&
        (counter->selection->kind != SELECT_THREADS || selection_has(counter->selection, item->task->thread)))
        counter->tasks++;
}

static bool count(struct watch *watch, struct tallies *tallies)
{
    struct counters *counters = counters_open(&watch->selection);
    struct task_counter counter = {{count_task}, &watch->selection, 0};

    if (!counters)
        return false;
    counters_start(counters);

    bool began = watch_begin(watch, "", &counter.sink);
    while (began && watch_continue(watch, -1))
        ;
    counters_stop(counters, tallies->of);
    tallies->duration_ns = monotonic_ns() - watch->started;
    if (began)
        watch_stop(watch);
    tallies->tasks = counter.tasks;
    counters_close(counters);
    return began;
}

static bool measure(struct stat_options *options)
{
    char *subject = selection_describe(&options->watch.selection);
    struct tallies tallies = {.subject = subject};
    bool counted = count(&options->watch, &tallies);

    if (counted)
        (options->json ? tallies_print_json : tallies_print_text)(&tallies, stdout);
    fflush(stdout);
    free(subject);
    return counted;
}

static int run(int argc, char **argv)
{
    struct stat_options options = {.watch.tracing = TRACING_IF_POSSIBLE};
    int status = parse(&options, argc, argv);

    if (status == EXIT_DONE && !options.help_shown)
        status = watch_end(&options.watch, watch_prepare(&options.watch, options.json) && measure(&options));
    free(options.watch.selection.ids.items);
    return status;
}

COMMAND("stat", "count CPU time, context switches, faults and hardware events", run);
