#include "analysis/profile/caption.h"

#include <stdio.h>

#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

/* A few are usual: at a process's very start and end, and in hand-written assembly. */
#define NOTABLE_TRUNCATED_PERCENT 5

static void print_load(FILE *text, const struct collector *collector)
{
    const struct sampling *sampling = &collector->source.sampling;
    const struct builder_totals *totals = &collector->totals;
    double cpus = (double)(totals->samples + totals->lost) * sampling->period_ns / totals->duration_ns;

    if (sampling->cpu_count)
        fprintf(text, "; %.0f%% of the CPU time was idle and is left out",
                100 * MAX(1 - cpus / sampling->cpu_count, 0));
    else
        fprintf(text, "; %.2f CPUs busy, and idle time is left out", cpus);
}

static void print_subtitle(FILE *text, const struct profile *profile, const struct collector *collector)
{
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
    if (collector->totals.lost)
        fprintf(text, "; %s records lost", format_count(collector->totals.lost).text);
}

void caption_set(struct profile *profile, const struct collector *collector)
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

void caption_warn(const struct collector *collector)
{
    const struct builder_totals *totals = &collector->totals;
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
