#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "analysis/profile/collector.h"
#include "analysis/profile/formats.h"
#include "analysis/profile/phase_profile.h"
#include "analysis/profile/sampler.h"
#include "app/commands/sampling_options.h"
#include "app/service/settings.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static const char usage[] = "Usage: bputraced flame (-p PID | -t TID | -C CPU | -a) [OPTION...]\n"
                            "       bputraced flame [OPTION...] -- CMD [ARG...]\n"
                            "       bputraced flame FILE [OPTION...]\n"
                            "Samples call stacks, and draws a flame graph that shows where the time goes.\n"
                            "With a FILE (from --archive, or folded stacks), it draws the samples in it.";

struct flame_options {
    struct run_loop loop;
    struct sampler_options sampler;
    enum phase during; /* PHASE_COUNT: always */
    bool idle_threads;
    struct limit slow;
    const char *input;            /* a saved profile; NULL: sample now */
    const char *output, *archive; /* either may be NULL */
    ARRAY(const char *) debug_folders;
    char dated_name[40];
};

static bool read_phase(const char *text, void *field)
{
    return (*(enum phase *)field = phase_named(text)) != PHASE_COUNT;
}

static bool read_slow(const char *text, void *field)
{
    return !value_is_off(text) && limit_value.parse(text, field);
}

/* A sample, with its registers and the kernel's call chain, must fit into 64K. */
static const struct value_type stack_size_value = {"a size from 256 to 60K", .parse_number = parse_size,
                                                   .least = 256, .most = 60 << 10};
static const struct value_type phase_value = {"between, cpu or slow", .parse = read_phase};
static const struct value_type slow_value = {"a time such as 50ms, or a multiple such as 3x",
                                             .parse = read_slow};

#define FIELD(type, member) &(type), offsetof(struct flame_options, member)

static const struct option_spec option_table[] = {
    {'o', "output", "FILE", FIELD(text_value, output),
     "the suffix chooses the format: " PROFILE_SUFFIXES
     ". The name - prints folded stacks (default: flame-DATE-TIME.svg)"},
    {0, "off-cpu", NULL, FIELD(switch_value, sampler.off_cpu), "show where threads wait, and for how long"},
    {0, "idle-threads", NULL, FIELD(switch_value, idle_threads),
     "off the CPU, also show the runtime's threads while they wait for work"},
    {'F', "frequency", "HZ", FIELD(frequency_value, sampler.frequency), FREQUENCY_HELP},
    {0, "stack-size", "SIZE", FIELD(stack_size_value, sampler.stack_size),
     "how much of the stack each sample copies, at most 60K (default: 32K)"},
    {0, "during", "between|cpu|slow", FIELD(phase_value, during),
     "keep only the samples of one phase. between: your code between two tasks. cpu: a model's CPU "
     "operators. slow: slow tasks"},
    {0, "slow", "TIME|Nx", FIELD(slow_value, slow),
     "with --during: a task is slow above this time, such as 50ms, or this multiple of its model's median "
     "(default: 2x)"},
    {0, "backend", "auto|ringbuf|perfbuf|agent", FIELD(backend_value, loop.capture.backend),
     "with --during: " BACKEND_HELP},
    {0, "inject", NULL, FIELD(switch_value, loop.capture.inject), "with --during: " INJECT_HELP},
    {0, "archive", "OUT", FIELD(text_value, archive),
     "save the raw samples and their binaries, so that you can draw them on another machine"},
    {0, "debug-dir", "DIR", FIELD(text_list_value, debug_folders),
     "also look there for files with debug symbols"},
    {0},
};

struct flame {
    struct flame_options options;
    struct collector collector;
    struct phases phases;
    struct output *graph;
};

static bool open_outputs(struct flame *flame)
{
    const struct flame_options *options = &flame->options;

    if (options->output && !(flame->graph = output_open(options->output)))
        return false;
    if (options->archive && !(flame->collector.archive = output_open(options->archive)))
        return false;
    if (options->output && options->archive && is_same_file(options->output, options->archive)) {
        say("-o and --archive both name %s. Give each a file of its own.", PRINTABLE(options->output));
        return false;
    }
    return true;
}

static bool add_debug_folders(struct flame *flame)
{
    array_for_each(folder, &flame->options.debug_folders) {
        if (!debug_files_add_folder(&flame->collector.source.debug_files, *folder))
            return false;
    }
    return true;
}

static bool writes_to_stdout(const struct flame_options *options)
{
    return (options->output && strcmp(options->output, "-") == 0) ||
           (options->archive && strcmp(options->archive, "-") == 0);
}

static bool archive_is_writable(const struct collector *collector)
{
    return !collector->archive || !output_error(collector->archive);
}

static bool sample(struct flame *flame)
{
    struct run_loop *loop = &flame->options.loop;
    const struct sampler_options *options = &flame->options.sampler;
    struct collector *collector = &flame->collector;
    struct sampler *sampler = sampler_open(&loop->selection, options, &collector->source);
    char manner[32] = " off the CPU";

    if (!sampler)
        return false;
    if (!options->off_cpu)
        snprintf(manner, sizeof(manner), " at %u Hz",
                 options->frequency ? options->frequency : DEFAULT_FREQUENCY);
    if (loop->session)
        phases_init(&flame->phases, collector, flame->options.slow);
    sampler_start(sampler, collector_take, collector);

    bool began = run_loop_start(loop, &flame->phases.sink, manner);
    while (began && archive_is_writable(collector) && run_loop_step(loop, sampler_descriptor(sampler)))
        sampler_drain(sampler);
    if (began) {
        run_loop_stop(loop);
        sampler_stop(sampler);
    }
    sampler_close(sampler);
    return began;
}

static bool close_output(struct output **output, const char *path, const char *label, const char *advice)
{
    struct output *closing = *output;

    *output = NULL;
    if (!closing)
        return true;
    if (output_close(closing) != 0)
        return false;
    if (strcmp(path, "-") != 0)
        say("%s: %s%s", label, PRINTABLE(path), advice);
    return true;
}

static bool write_results(struct flame *flame)
{
    const struct flame_options *options = &flame->options;
    struct collector *collector = &flame->collector;
    struct profile *profile =
        options->during == PHASE_COUNT ? &collector->whole : &collector->phases[options->during];

    collector_set_titles(profile, collector);
    say("%s.", profile->subtitle);
    collector_warn(collector);
    if (options->loop.session && !flame->phases.tasks)
        say("no task was seen, so --during kept nothing. Does that process run the models?");
    if (flame->graph)
        profile_writer_for(options->output)(profile, flame->graph);

    bool is_picture = flame->graph && text_ends_with(options->output, ".svg");
    bool written =
        close_output(&flame->graph, options->output, "profile", is_picture ? ". Open it in a browser." : "");
    return close_output(&collector->archive, options->archive, "archive",
                        ". Draw it on any machine:  bputraced flame ARCHIVE -o out.svg") &&
           written;
}

static int draw_live(struct flame *flame)
{
    struct run_loop *loop = &flame->options.loop;
    bool done = run_loop_open(loop, writes_to_stdout(&flame->options)) && add_debug_folders(flame) &&
                open_outputs(flame) && sample(flame) && write_results(flame);

    return run_loop_finish(loop, done);
}

static bool knows_phases_if_needed(const struct flame *flame)
{
    if (flame->options.during == PHASE_COUNT || flame->collector.source.sampling.has_phases)
        return true;
    say("%s has no information about tasks. Record an archive with --during; you can then draw any phase "
        "from it.",
        PRINTABLE(flame->options.input));
    return false;
}

static int draw_saved(struct flame *flame)
{
    const struct flame_options *options = &flame->options;
    bool done = add_debug_folders(flame) && open_outputs(flame) &&
                collector_load(&flame->collector, options->input, options->sampler.off_cpu) &&
                knows_phases_if_needed(flame) && write_results(flame);

    return done ? EXIT_DONE : EXIT_FAILED;
}

static bool has_slow(const struct flame_options *options)
{
    return options->slow.ns || options->slow.times;
}

static int check_saved(const struct flame_options *options)
{
    const struct run_loop *loop = &options->loop;

    if (loop->selection.kind != SELECT_NOTHING || loop->duration_ns || loop->capture.user ||
        options->archive || options->sampler.frequency || options->sampler.stack_size || has_slow(options))
        return usage_error("flame",
                           "%s would be a saved profile, which conflicts with the options for sampling. A "
                           "program to run goes after --.",
                           options->input);
    if (is_same_file(options->input, options->output))
        return usage_error("flame", "-o would overwrite %s, which is the input.", options->input);
    return GO_ON;
}

static int check(const struct flame_options *options)
{
    if (options->output && !profile_writer_for(options->output))
        return usage_error("flame", "the suffix of %s names no format. Use " PROFILE_SUFFIXES ".",
                           options->output);
    if (options->sampler.off_cpu && options->sampler.frequency)
        return usage_error("flame", "-F and --off-cpu conflict: off the CPU, every switch is a sample.");
    if (options->during == PHASE_COUNT && (has_slow(options) || options->loop.capture.inject))
        return usage_error("flame", "--slow and --inject work only with --during.");
    if (options->output && options->archive && strcmp(options->output, options->archive) == 0)
        return usage_error("flame", "-o and --archive both name %s.", options->output);
    return options->input ? check_saved(options) : sampling_check_target("flame", &options->loop);
}

static int parse(struct flame_options *options, int argc, char **argv)
{
    struct syntax syntax = {
        "flame", usage,
        .groups = {{"What to sample", sampling_options, &options->loop}, {"Options", option_table, options}}};
    int status = sampling_parse(&syntax, &options->loop, &argc, argv);

    if (status != GO_ON)
        return status;
    if (argc - optind > 1)
        return usage_error("flame", "flame draws one file at a time. A program to run goes after --.");
    options->sampler.stack_size = roundup(options->sampler.stack_size, sizeof(uint64_t));
    options->input = optind < argc ? argv[optind] : NULL;
    if (!options->output && !options->archive) {
        strftime(options->dated_name, sizeof(options->dated_name), "flame-%Y%m%d-%H%M%S.svg",
                 localtime(&(time_t){time(NULL)}));
        options->output = options->dated_name;
    }
    options->loop.tracing = options->during == PHASE_COUNT ? TRACING_NONE : TRACING_REQUIRED;
    return check(options);
}

int flame_command(int argc, char **argv)
{
    struct flame flame = {.options.during = PHASE_COUNT};
    int status = parse(&flame.options, argc, argv);

    flame.collector.with_idle_threads =
        flame.options.idle_threads || flame.options.loop.selection.kind == SELECT_THREADS;
    if (status == GO_ON)
        status = flame.options.input ? draw_saved(&flame) : draw_live(&flame);
    output_abandon(flame.graph);
    output_abandon(flame.collector.archive);
    phases_clear(&flame.phases);
    collector_clear(&flame.collector);
    run_loop_free(&flame.options.loop);
    free(flame.options.debug_folders.items);
    return status;
}
