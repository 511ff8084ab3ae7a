#include <stdlib.h>

#include "app/commands/sampling_options.h"
#include "app/commands/stat_output.h"
#include "lib/base/units.h"

static const char usage[] =
    "Usage: bputraced stat (-p PID | -t TID | -C CPU | -a) [OPTION...]\n"
    "       bputraced stat [OPTION...] -- CMD [ARG...]\n"
    "Counts CPU time, context switches, migrations, page faults and hardware events.\n"
    "If it can trace BPU tasks, it also gives the counts per task.";

struct stat_options {
    struct run_loop loop;
    bool json, no_tasks;
};

#define FIELD(type, member) &(type), offsetof(struct stat_options, member)

static const struct option_spec option_table[] = {
    {0, "json", NULL, FIELD(switch_value, json), "print one JSON object"},
    {0, "no-tasks", NULL, FIELD(switch_value, no_tasks), "do not trace tasks. Tracing adds to the counts"},
    {0, "backend", "auto|ringbuf|perfbuf|agent", FIELD(backend_value, loop.capture.backend), BACKEND_HELP},
    {0, "inject", NULL, FIELD(switch_value, loop.capture.inject), INJECT_HELP},
    {0},
};

struct task_counter {
    struct sink sink;
    const struct selection *selection;
    uint64_t tasks;
};

/* Tasks count when they start, so the partial tasks at the two ends add up to whole ones. */
static void count_task(struct sink *sink, const struct item *item)
{
    struct task_counter *counter = CONTAINER_OF(sink, struct task_counter, sink);

    if (item->kind == ITEM_TASK && item->task->start &&
        (counter->selection->kind != SELECT_THREADS || selection_has(counter->selection, item->task->thread)))
        counter->tasks++;
}

static bool count(struct run_loop *loop, struct stat_result *result)
{
    struct counters *counters = counters_open(&loop->selection);
    struct task_counter counter = {{count_task}, &loop->selection, 0};

    if (!counters)
        return false;
    counters_start(counters);

    bool began = run_loop_start(loop, &counter.sink, "");
    while (began && run_loop_step(loop, -1))
        ;
    counters_stop(counters, result->of);
    result->duration_ns = monotonic_ns() - loop->started;
    if (began)
        run_loop_stop(loop);
    result->tasks = counter.tasks;
    counters_close(counters);
    return began;
}

static bool measure(struct stat_options *options)
{
    char *subject = selection_describe(&options->loop.selection);
    struct stat_result result = {.subject = subject};
    bool counted = count(&options->loop, &result);

    if (counted)
        (options->json ? stat_print_json : stat_print_text)(&result, stdout);
    fflush(stdout);
    free(subject);
    return counted;
}

int stat_command(int argc, char **argv)
{
    struct stat_options options = {0};
    struct run_loop *loop = &options.loop;
    struct syntax syntax = {
        "stat", usage,
        .groups = {{"What to count", sampling_options, loop}, {"Options", option_table, &options}}};
    int status = sampling_parse(&syntax, loop, &argc, argv);

    if (status == GO_ON && optind < argc)
        status =
            usage_error("stat", "stat does not take \"%s\". A program to run goes after --.", argv[optind]);
    if (status == GO_ON)
        status = sampling_check_target("stat", loop);
    /* A task does not belong to a CPU. */
    loop->tracing =
        options.no_tasks || loop->selection.kind == SELECT_CPUS ? TRACING_NONE : TRACING_IF_POSSIBLE;
    /* If a back end that was asked for cannot work, the user must hear why. */
    if (loop->tracing == TRACING_IF_POSSIBLE && loop->capture.backend != BACKEND_AUTO)
        loop->tracing = TRACING_REQUIRED;
    if (status == GO_ON)
        status = run_loop_finish(loop, run_loop_open(loop, options.json) && measure(&options));
    run_loop_free(loop);
    return status;
}
