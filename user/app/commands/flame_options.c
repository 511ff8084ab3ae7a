#include "app/commands/flame_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "analysis/profile/formats.h"
#include "app/commands/command.h"
#include "app/commands/selectors.h"
#include "app/service/values.h"
#include "lib/base/units.h"

/* A sample, with its registers and the kernel's chain, must fit into 64K. */
#define SMALLEST_STACK 256
#define LARGEST_STACK (60 << 10)

static const char help[] =
    "Usage: bputraced flame (-p PID | -t TID | -C CPU | -a | -- CMD) [OPTION...]\n"
    "       bputraced flame FILE [OPTION...]     draw an archive, or folded stacks\n"
    "\n" SELECTOR_HELP "\n"
    "  -o, --output FILE     " PROFILE_SUFFIXES ";\n"
    "                        - prints folded stacks; the default is a new dated .svg\n"
    "      --off-cpu         where threads wait, weighted by the time that they do\n"
    "  -F, --frequency HZ    samples a second of CPU time (499)\n"
    "      --stack-size SIZE how much of the stack a sample copies (32K, at most 60K)\n"
    "      --during PHASE    only between (your code between tasks), cpu (CPU operators)\n"
    "                        or slow (tasks over twice their model's median)\n"
    "      --slow TIME|Nx    another limit for that: 50ms, or 3x the median\n"
    "      --inject          for --during without uprobes: consent to load the agent\n"
    "      --archive OUT     keep the raw samples and their binaries, to draw elsewhere\n"
    "      --debug-dir DIR   look there too for unstripped copies and debug files\n";

enum {
    OPTION_OFF_CPU = OPTION_AFTER_SELECTORS,
    OPTION_STACK_SIZE,
    OPTION_ARCHIVE,
    OPTION_DEBUG_DIR,
    OPTION_DURING,
    OPTION_SLOW,
    OPTION_INJECT,
};

static const struct option long_options[] = {
    SELECTOR_OPTIONS,
    {"output", required_argument, NULL, 'o'},
    {"frequency", required_argument, NULL, 'F'},
    {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},
    {"stack-size", required_argument, NULL, OPTION_STACK_SIZE},
    {"archive", required_argument, NULL, OPTION_ARCHIVE},
    {"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
    {"during", required_argument, NULL, OPTION_DURING},
    {"slow", required_argument, NULL, OPTION_SLOW},
    {"inject", no_argument, NULL, OPTION_INJECT},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static int take_stack_size(size_t *stack_size)
{
    uint64_t size;

    if (!parse_size(optarg, &size) || size < SMALLEST_STACK || size > LARGEST_STACK)
        return usage_error("flame", "--stack-size takes a size from %d to %dK, not \"%s\".", SMALLEST_STACK,
                           LARGEST_STACK >> 10, optarg);
    *stack_size = roundup(size, sizeof(uint64_t));
    return EXIT_DONE;
}

static bool has_slow(const struct flame_options *options)
{
    return options->slow.ns || options->slow.times;
}

static int take_task_option(struct flame_options *options, int option)
{
    if (option == OPTION_INJECT)
        options->watch.capture.inject = true;
    else if (option == OPTION_SLOW && !(limit_value.parse(optarg, &options->slow) && has_slow(options)))
        return usage_error("flame", "--slow takes a time such as 50ms, or a multiple such as 3x, not \"%s\".",
                           optarg);
    else if (option == OPTION_DURING && (options->during = phase_named(optarg)) == PHASE_COUNT)
        return usage_error("flame", "--during takes between, cpu or slow, not \"%s\".", optarg);
    return EXIT_DONE;
}

static int take_option(struct flame_options *options, int option, char **argv)
{
    switch (option) {
    case 'o':
        options->output = optarg;
        return EXIT_DONE;
    case 'F':
        return selectors_take_frequency(&options->sampler.frequency, argv);
    case OPTION_OFF_CPU:
        options->sampler.off_cpu = true;
        return EXIT_DONE;
    case OPTION_STACK_SIZE:
        return take_stack_size(&options->sampler.stack_size);
    case OPTION_ARCHIVE:
        options->archive = optarg;
        return EXIT_DONE;
    case OPTION_DEBUG_DIR:
        *array_append(&options->debug_folders) = optarg;
        return EXIT_DONE;
    case OPTION_DURING:
    case OPTION_SLOW:
    case OPTION_INJECT:
        return take_task_option(options, option);
    case 'h':
        fputs(help, stdout);
        options->help_shown = true;
        return EXIT_DONE;
    default:
        return selectors_take_option(&options->watch, option, argv);
    }
}

static int check_saved(const struct flame_options *options)
{
    const struct watch *watch = &options->watch;

    if (watch->selection.kind != SELECT_NOTHING || watch->duration_ns || watch->capture.user ||
        options->archive || options->sampler.frequency || options->sampler.stack_size || has_slow(options))
        return usage_error("flame",
                           "%s would be a saved profile, which conflicts with the options for sampling. "
                           "A program to run goes after --.",
                           options->input);
    if (is_same_file(options->input, options->output))
        return usage_error("flame", "-o would overwrite %s, which is the input.", options->input);
    return EXIT_DONE;
}

static int check(const struct flame_options *options, char **argv)
{
    if (options->output && !profile_writer_for(options->output))
        return usage_error("flame", "the suffix of %s names no format. Use " PROFILE_SUFFIXES ".",
                           options->output);
    if (options->sampler.off_cpu && options->sampler.frequency)
        return usage_error("flame", "-F and --off-cpu conflict: off the CPU, every switch is a sample.");
    if (options->during == PHASE_COUNT && (has_slow(options) || options->watch.capture.inject))
        return usage_error("flame", "--slow and --inject go only with --during.");
    if (options->output && options->archive && strcmp(options->output, options->archive) == 0)
        return usage_error("flame", "-o and --archive both name %s.", options->output);
    return options->input ? check_saved(options) : selectors_check(&options->watch, argv);
}

int flame_options_parse(struct flame_options *options, int argc, char **argv)
{
    options->during = PHASE_COUNT;
    argc = selectors_take_command(&options->watch, argc, argv);
    for (int option;
         (option = getopt_long(argc, argv, ":o:F:h" SELECTOR_LETTERS, long_options, NULL)) != -1;) {
        int status = take_option(options, option, argv);

        if (status != EXIT_DONE || options->help_shown)
            return status;
    }
    if (argc - optind > 1)
        return usage_error("flame", "it draws one file at a time. A program to run goes after --.");
    options->input = optind < argc ? argv[optind] : NULL;
    if (!options->output && !options->archive) {
        strftime(options->dated_name, sizeof(options->dated_name), "flame-%Y%m%d-%H%M%S.svg",
                 localtime(&(time_t){time(NULL)}));
        options->output = options->dated_name;
    }
    options->watch.tracing = options->during == PHASE_COUNT ? TRACING_NONE : TRACING_REQUIRED;
    return check(options, argv);
}

void flame_options_clear(struct flame_options *options)
{
    free(options->debug_folders.items);
    free(options->watch.selection.ids.items);
}
