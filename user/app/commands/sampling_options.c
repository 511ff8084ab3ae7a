#include "app/commands/sampling_options.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/units.h"

static bool read_ids(const char *text, void *selection)
{
    return selection_add_list(selection, text, false);
}

static bool read_cpus(const char *text, void *selection)
{
    return selection_add_list(selection, text, true);
}

static bool read_frequency(const char *text, void *field)
{
    int64_t hertz;

    /* The kernel's timer goes no faster. */
    if (!parse_integer(text, 1, 100000, &hertz))
        return false;
    *(unsigned *)field = hertz;
    return true;
}

const struct value_type frequency_value = {"samples per second, from 1 to 100000", .parse = read_frequency};
static const struct value_type pids_value = {"process ids, such as 9067 or 9067,9070", .parse = read_ids};
static const struct value_type tids_value = {"thread ids, such as 9071 or 9071,9072", .parse = read_ids};
static const struct value_type cpus_value = {"CPU numbers, such as 2 or 0-3,6", .parse = read_cpus};

#define FIELD(type, member) &(type), offsetof(struct run_loop, member)

/* The first rows have the order of enum selection_kind, from SELECT_PROCESSES to SELECT_MACHINE. */
const struct option_spec sampling_options[] = {
    {'p', "pid", "PID[,PID]", FIELD(pids_value, selection),
     "these processes, with their threads and new children"},
    {'t', "tid", "TID[,TID]", FIELD(tids_value, selection), "only these threads"},
    {'C', "cpu", "LIST", FIELD(cpus_value, selection), "all that runs on these CPUs, such as 0-3,6"},
    {'a', "all", NULL, FIELD(switch_value, capture.all), "the whole machine"},
    {0, "user", "USER", FIELD(text_value, capture.user), "run the program of -- CMD as this user"},
    {'d', "duration", "TIME", FIELD(duration_value, duration_ns),
     "stop after this time, such as 10 (seconds), 500ms or 2m (default: at Ctrl-C, or when the target "
     "exits)"},
    {0},
};

static int choose_kind(const char *command, struct selection *selection, const given_options *given)
{
    static const char *const names[] = {[SELECT_PROCESSES] = "-p", "-t", "-C", "-a", "-- CMD"};

    array_for_each(item, given) {
        for (enum selection_kind kind = SELECT_PROCESSES; kind <= SELECT_MACHINE; kind++) {
            if (item->option != &sampling_options[kind - SELECT_PROCESSES])
                continue;
            if (selection->kind != SELECT_NOTHING && selection->kind != kind)
                return usage_error(command, "%s and %s conflict: choose one of -p, -t, -C, -a and -- CMD.",
                                   names[selection->kind], names[kind]);
            selection->kind = kind;
        }
    }
    return GO_ON;
}

int sampling_parse(struct syntax *syntax, struct run_loop *loop, int *argc, char **argv)
{
    given_options given = {0};

    for (int i = 1; i < *argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            loop->selection = (struct selection){SELECT_COMMAND, .command = argv + i + 1};
            *argc = i;
        }
    }
    syntax->given = &given;

    int status = options_parse(syntax, *argc, argv);
    if (status == GO_ON)
        status = choose_kind(syntax->command, &loop->selection, &given);
    syntax->given = NULL;
    free(given.items);
    return status;
}

int sampling_check_target(const char *command, const struct run_loop *loop)
{
    const struct selection *selection = &loop->selection;

    if (selection->kind == SELECT_NOTHING)
        return usage_error(command, "say what to look at: -p PID, -t TID, -C CPU, -a or -- CMD.");
    if (selection->kind == SELECT_COMMAND && !selection->command[0])
        return usage_error(command, "a program to run must follow --.");
    if (loop->capture.user && selection->kind != SELECT_COMMAND)
        return usage_error(command, "--user needs a program to run: -- CMD.");
    return check_backend(command, &loop->capture);
}
