#include "app/commands/selectors.h"

#include <string.h>

#include "app/commands/command.h"
#include "lib/base/units.h"

/* The kernel's timer goes no faster. */
#define FREQUENCY_LIMIT 100000

static const struct {
    const char *option, *takes;
} selectors[] = {
    [SELECT_PROCESSES] = {"-p", "process ids, such as 9067 or 9067,9070"},
    [SELECT_THREADS] = {"-t", "thread ids, such as 9071 or 9071,9072"},
    [SELECT_CPUS] = {"-C", "CPU numbers, such as 2 or 0-3,6"},
    [SELECT_MACHINE] = {"-a", NULL},
    [SELECT_COMMAND] = {"-- CMD", NULL},
};

int selectors_take_command(struct watch *watch, int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            watch->selection.kind = SELECT_COMMAND;
            watch->selection.command = argv + i + 1;
            return i;
        }
    }
    return argc;
}

static int choose(struct selection *selection, enum selection_kind kind, const char *command)
{
    if (selection->kind != SELECT_NOTHING && selection->kind != kind)
        return usage_error(command, "%s and %s conflict: choose one of -p, -t, -C, -a and -- CMD.",
                           selectors[selection->kind].option, selectors[kind].option);
    selection->kind = kind;
    if (selectors[kind].takes && !selection_add_list(selection, optarg, kind == SELECT_CPUS))
        return usage_error(command, "%s takes %s, not \"%s\".", selectors[kind].option, selectors[kind].takes,
                           optarg);
    return EXIT_DONE;
}

int selectors_take_option(struct watch *watch, int option, char **argv)
{
    switch (option) {
    case 'p':
        return choose(&watch->selection, SELECT_PROCESSES, argv[0]);
    case 't':
        return choose(&watch->selection, SELECT_THREADS, argv[0]);
    case 'C':
        return choose(&watch->selection, SELECT_CPUS, argv[0]);
    case 'a':
        return choose(&watch->selection, SELECT_MACHINE, argv[0]);
    case 'd':
        if (parse_duration(optarg, &watch->duration_ns) && watch->duration_ns)
            return EXIT_DONE;
        return usage_error(argv[0], "-d takes a time above zero, such as 10, 500ms or 2m, not \"%s\".",
                           optarg);
    case OPTION_USER:
        watch->capture.user = optarg;
        return EXIT_DONE;
    default:
        return option_error(argv[0], option, argv);
    }
}

int selectors_check(const struct watch *watch, char **argv)
{
    const struct selection *selection = &watch->selection;

    if (selection->kind == SELECT_NOTHING)
        return usage_error(argv[0], "say what to look at: -p PID, -t TID, -C CPU, -a or -- CMD.");
    if (selection->kind == SELECT_COMMAND && !selection->command[0])
        return usage_error(argv[0], "a program to run must follow --.");
    if (watch->capture.user && selection->kind != SELECT_COMMAND)
        return usage_error(argv[0], "--user goes only with -- CMD.");
    return EXIT_DONE;
}

int selectors_take_frequency(unsigned *frequency, char **argv)
{
    int64_t value;

    if (!parse_integer(optarg, 1, FREQUENCY_LIMIT, &value))
        return usage_error(argv[0], "-F takes samples a second, from 1 to %d, not \"%s\".", FREQUENCY_LIMIT,
                           optarg);
    *frequency = value;
    return EXIT_DONE;
}
