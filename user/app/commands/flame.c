#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile/collector.h"
#include "analysis/profile/formats.h"
#include "analysis/profile/phases.h"
#include "app/commands/command.h"
#include "app/commands/flame_options.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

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

static bool archive_is_sound(const struct collector *collector)
{
    return !collector->archive || !output_error(collector->archive);
}

static bool sample(struct flame *flame)
{
    struct watch *watch = &flame->options.watch;
    const struct sampler_options *options = &flame->options.sampler;
    struct collector *collector = &flame->collector;
    struct sampler *sampler = sampler_open(&watch->selection, options, &collector->source);
    char manner[32] = " off the CPU";

    if (!sampler)
        return false;
    if (!options->off_cpu)
        snprintf(manner, sizeof(manner), " at %u Hz",
                 options->frequency ? options->frequency : DEFAULT_FREQUENCY);
    if (watch->session)
        phases_init(&flame->phases, collector, flame->options.slow);
    sampler_start(sampler, collector_take, collector);

    bool began = watch_begin(watch, manner, &flame->phases.sink);
    while (began && archive_is_sound(collector) && watch_continue(watch, sampler_descriptor(sampler)))
        sampler_drain(sampler);
    if (began) {
        watch_stop(watch);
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
    if (options->watch.session && !flame->phases.tasks)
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
    struct watch *watch = &flame->options.watch;
    bool done = watch_prepare(watch, writes_to_stdout(&flame->options)) && add_debug_folders(flame) &&
                open_outputs(flame) && sample(flame) && write_results(flame);

    return watch_end(watch, done);
}

static bool knows_phases_if_needed(const struct flame *flame)
{
    if (flame->options.during == PHASE_COUNT || flame->collector.source.sampling.has_phases)
        return true;
    say("%s tells nothing of tasks. Record an archive with --during; it then serves for every phase.",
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

static int run(int argc, char **argv)
{
    struct flame flame = {0};
    int status = flame_options_parse(&flame.options, argc, argv);

    if (status == EXIT_DONE && !flame.options.help_shown)
        status = flame.options.input ? draw_saved(&flame) : draw_live(&flame);
    output_abandon(flame.graph);
    output_abandon(flame.collector.archive);
    phases_clear(&flame.phases);
    collector_clear(&flame.collector);
    flame_options_clear(&flame.options);
    return status;
}

COMMAND("flame", "draw where the CPU time goes, or the waiting, as a flame graph", run);
