/* The sections that --probe and --stacks add. */
#include "analysis/html/sections.h"

#include "analysis/profile/formats.h"
#include "lib/base/units.h"

void write_probes(const struct report *report, struct output *output)
{
    if (!report->probes.list.count)
        return;
    output_printf(output, "<section id=probes><h2>Probed functions</h2><table>\n"
                          "<tr><th>function<th>calls<th>total, ms<th>mean<th>p50<th>p99<th>max\n");
    array_for_each(function, &report->probes.list) {
        const struct histogram *time = &(*function)->time;
        const double figures[] = {time->sum, histogram_mean(time), histogram_percentile(time, 50),
                                  histogram_percentile(time, 99), time->max};

        write_marked_up(output, "<tr><td>", (*function)->name, "");
        output_printf(output, "<td>%s", format_count(time->count).text);
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            output_printf(output, "<td>%s", format_figure(figures[i] / NS_PER_MS).text);
        output_printf(output, "\n");
    }
    output_printf(output, "</table></section>\n");
}

void write_stacks(const struct report *report, struct output *output)
{
    for (enum phase phase = 0; report->stacks && phase < PHASE_COUNT; phase++) {
        struct profile *profile = &report->stacks[phase].profile;

        if (!profile->root.total)
            continue;
        output_printf(output, "<section id=stacks-%s><h2>Stacks %s <span>%s</span></h2>\n",
                      phase_words[phase].option, phase_words[phase].title,
                      profile_format_weight(profile, profile->root.total).text);
        svg_write(profile, output);
        output_printf(output, "</section>\n");
    }
}
