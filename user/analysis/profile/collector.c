#include "analysis/profile/collector.h"

#include <stdio.h>

#include "analysis/profile/archive.h"
#include "analysis/profile/formats.h"
#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

/* Such a thread waits for work or for the BPU nearly all the time, and would fill most of a graph. */
static bool is_idle_runtime_thread(struct collector *collector, const struct stack_sample *sample)
{
    const struct place *place = place_cache_get(&collector->places, sample->stack, &collector->source);

    return place->is_runtime_thread && place->system_call[0] && place->wait != WAIT_BLOCKING;
}

static void take_stack(void *context, const struct stack_sample *sample)
{
    struct collector *collector = context;

    if (sample->off_cpu && !sample->preempted && !collector->with_idle_threads &&
        is_idle_runtime_thread(collector, sample)) {
        collector->idle_ns += sample->weight_ns;
        return;
    }
    profile_add(&collector->whole, sample->stack, collector->whole.off_cpu ? sample->weight_ns : 1, 1);
    if (collector->filter)
        phase_filter_add_sample(collector->filter, sample);
}

static void describe(struct profile *profile, const struct collector *collector)
{
    const struct sampling *sampling = &collector->source.sampling;

    profile->off_cpu = !sampling->period_ns;
    profile->period_ns = sampling->period_ns;
    profile->wall_clock_ns = sampling->wall_clock_ns;
    profile->duration_ns = collector->builder.totals.duration_ns;
}

static void describe_all(struct collector *collector)
{
    describe(&collector->whole, collector);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        describe(&collector->phases[phase], collector);
}

static void begin(struct collector *collector)
{
    describe_all(collector);
    collector->builder =
        (struct builder){.source = &collector->source, .handle = take_stack, .context = collector};
    if (collector->source.sampling.has_phases)
        collector->filter = phase_filter_new(collector->phases);
    if (collector->archive)
        archive_begin(collector->archive, &collector->source);
}

static void end(struct collector *collector)
{
    phase_filter_free(collector->filter);
    collector->filter = NULL;
    describe_all(collector);
    if (collector->archive)
        archive_end(collector->archive, &collector->source);
}

void collector_take(void *context, const struct profile_record *record,
                    const struct thread_snapshot *snapshot)
{
    struct collector *collector = context;
    size_t stack_size = 0;

    if (!collector->builder.source)
        begin(collector);
    if (record->kind != RECORD_PHASE)
        stack_size = builder_take(&collector->builder, record, snapshot);
    else if (collector->filter)
        phase_filter_add_phase(collector->filter, record);
    if (collector->archive)
        archive_add(collector->archive, record, snapshot, stack_size);
    if (record->kind == RECORD_END)
        end(collector);
}

bool collector_load(struct collector *collector, const char *path, bool off_cpu)
{
    if (is_archive(path))
        return archive_read(path, &collector->source, collector_take, collector);
    collector->whole.off_cpu = off_cpu;
    return folded_read(&collector->whole, path);
}

void collector_clear(struct collector *collector)
{
    phase_filter_free(collector->filter);
    place_cache_clear(&collector->places);
    builder_clear(&collector->builder);
    profile_clear(&collector->whole);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        profile_clear(&collector->phases[phase]);
    profile_source_clear(&collector->source);
    *collector = (struct collector){0};
}

/* A few are usual: at a process's very start and end, and in hand-written assembly. */
#define NOTABLE_TRUNCATED_PERCENT 5

static void print_load(FILE *text, const struct collector *collector)
{
    const struct sampling *sampling = &collector->source.sampling;
    const struct builder_totals *totals = &collector->builder.totals;
    double cpus = (double)(totals->samples + totals->lost) * sampling->period_ns / totals->duration_ns;

    if (sampling->cpu_count)
        fprintf(text, "; %.0f%% of the CPU time was idle and is left out",
                100 * MAX(1 - cpus / sampling->cpu_count, 0));
    else
        fprintf(text, "; %.2f CPUs busy, and idle time is left out", cpus);
}

static void print_subtitle(FILE *text, const struct profile *profile, const struct collector *collector)
{
    const struct python_totals *python = &collector->builder.totals.python;

    fputs(profile_format_weight(profile, profile->root.total).text, text);
    if (profile != &collector->whole)
        fprintf(text, " (%.0f%% of all)", profile_percent(&collector->whole, profile->root.total));
    if (profile->off_cpu)
        fputs(" off the CPU, summed over threads", text);
    if (profile->period_ns)
        fprintf(text, " at %.0f Hz", (double)NS_PER_S / profile->period_ns);
    if (profile->duration_ns)
        fprintf(text, "%s in %.1f s", profile->off_cpu ? "," : "", (double)profile->duration_ns / NS_PER_S);
    if (profile->period_ns && profile->duration_ns && profile == &collector->whole)
        print_load(text, collector);
    if (collector->idle_ns)
        fputs("; the runtime's idle threads are left out", text);
    if (collector->builder.totals.lost)
        fprintf(text, "; %s records lost", format_count(collector->builder.totals.lost).text);
    if (python->unread || python->torn)
        fprintf(text, "; of %s Python stacks, %s were not read and %s were torn",
                format_count(python->stacks).text, format_count(python->unread).text,
                format_count(python->torn).text);
}

void collector_set_titles(struct profile *profile, const struct collector *collector)
{
    const char *subject = collector->source.sampling.subject;
    bool whole = profile == &collector->whole;
    char line[512] = "";
    FILE *text = fmemopen(line, sizeof(line) - 1, "w");

    if (text) {
        print_subtitle(text, profile, collector);
        fclose(text);
    }
    profile->subtitle = name_from(line);
    snprintf(line, sizeof(line), "%s the CPU%s%s%s%s", profile->off_cpu ? "Off" : "On", whole ? "" : " ",
             whole ? "" : phase_words[profile - collector->phases].title, subject[0] ? ": " : "", subject);
    profile->title = name_from(line);
}

void collector_warn(const struct collector *collector)
{
    const struct builder_totals *totals = &collector->builder.totals;
    const struct profile *profile = &collector->whole;

    if (totals->lost)
        say("the samples came faster than they could be read. Lower %s--stack-size, or choose fewer threads.",
            profile->off_cpu ? "" : "-F or ");
    if (totals->truncated * 100 > totals->samples * NOTABLE_TRUNCATED_PERCENT)
        say("%.0f%% of the stacks are [truncated]: deeper than --stack-size, or in code without unwind "
            "tables.",
            100.0 * totals->truncated / totals->samples);
    if (totals->duration_ns && !totals->samples && !profile->off_cpu)
        say("nothing ran for long enough to be sampled. To see where it waits, add --off-cpu.");
}
