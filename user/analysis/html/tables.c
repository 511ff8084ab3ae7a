/* The tables of models and of probed functions, and the flame graphs of --stacks. */
#include <stdlib.h>

#include "analysis/html/sections.h"
#include "analysis/profile/formats.h"
#include "analysis/report/state.h"
#include "analysis/report/topics.h"
#include "lib/base/units.h"

static void write_milliseconds(struct output *output, bool known, double ns)
{
    output_printf(output, "<td>%s", known ? format_figure(ns / NS_PER_MS).text : "");
}

static void write_parts_bar(const struct model *model, struct output *output)
{
    output_printf(output, "<td><div class=parts>");
    for (size_t i = 0; i < PART_COUNT; i++) {
        const char *name = part_names[parts_in_time[i]];

        output_printf(output, "<i class=%s title=%s style='flex:%.0f'></i>", name, name,
                      histogram_mean(&model->counters.parts[parts_in_time[i]]));
    }
    output_printf(output, "</div>\n");
}

void write_models_table(const struct report *report, struct output *output)
{
    if (!report->tasks)
        return;
    output_printf(output,
                  "<section id=models class=scrolls tabindex=0><table>\n<tr class=group><th colspan=3><th "
                  "colspan=3>latency, ms"
                  "<th colspan=5>its parts, mean ms<th>\n<tr><th>model<th>tasks<th>/s<th>p50<th>p99<th>max");
    for (size_t i = 0; i < PART_COUNT; i++)
        output_printf(output, "<th><span class='key %s'>%s</span>", part_names[parts_in_time[i]],
                      part_names[parts_in_time[i]]);
    output_printf(output, "<th>\n");
    report_for_each_model(model, report) {
        const struct histogram *latency = &model->counters.latency;

        output_printf(output, "<tr><td><span class='key c%zu'>", colour_of(report, model->name));
        write_marked_up(output, "", model->name, "</span>");
        output_printf(output, "<td>%s<td>%s", format_count(model->counters.tasks).text,
                      format_figure(report_rate(report, model)).text);
        write_milliseconds(output, latency->count, histogram_percentile(latency, 50));
        write_milliseconds(output, latency->count, histogram_percentile(latency, 99));
        write_milliseconds(output, latency->count, latency->max);
        for (const enum part *part = parts_in_time; part < parts_in_time + PART_COUNT; part++)
            write_milliseconds(output, model->counters.parts[*part].count,
                               histogram_mean(&model->counters.parts[*part]));
        write_parts_bar(model, output);
    }
    output_printf(output, "</table></section>\n");
}

static void write_spread(void *context, const struct model_row *row)
{
    struct output *output = context;
    const struct histogram *time = row->time;

    write_marked_up(output, row->is_part ? "<tr><td class=part>" : "<tr><td>", row->name, "");
    write_milliseconds(output, true, time->min);
    write_milliseconds(output, true, histogram_mean(time));
    write_milliseconds(output, true, histogram_percentile(time, 50));
    write_milliseconds(output, true, histogram_percentile(time, 99));
    write_milliseconds(output, true, time->max);
    write_milliseconds(output, row->estimate_ns, row->estimate_ns);
    output_printf(output, "\n");
}

void write_model_details(const struct report *report, struct output *output)
{
    report_for_each_model(model, report) {
        char *summary = summary_of_model(report, model);

        output_printf(output, "<section class='model c%zu'>", colour_of(report, model->name));
        write_marked_up(output, "<h2>", model->name, "</h2>\n");
        write_marked_up(output, "<p>", summary, "</p>\n");
        free(summary);
        output_printf(output, "<div><div class=scrolls tabindex=0><table>\n"
                              "<tr><th>ms<th>min<th>mean<th>p50<th>p99<th>max<th>estimate\n");
        model_visit_rows(model, write_spread, output);
        output_printf(output, "</table></div>\n");
        write_histogram(&model->counters.latency, output);
        output_printf(output, "</div></section>\n");
    }
}

void write_probes(const struct report *report, struct output *output)
{
    if (!report->probes.list.count)
        return;
    output_printf(output,
                  "<section id=probes><h2>%s</h2><div class=scrolls tabindex=0><table>\n"
                  "<tr><th>function<th>calls<th>total, ms<th>mean<th>p50<th>p99<th>max\n",
                  report->probes.has_probes ? "Probed functions" : "Library calls and marks");
    array_for_each(function, &report->probes.list) {
        const struct histogram *time = &(*function)->time;
        const double figures[] = {time->sum, histogram_mean(time), histogram_percentile(time, 50),
                                  histogram_percentile(time, 99), time->max};

        write_marked_up(output, "<tr><td>", (*function)->name, "");
        output_printf(output, "<td>%s", format_count(time->count).text);
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            write_milliseconds(output, true, figures[i]);
        output_printf(output, "\n");
    }
    output_printf(output, "</table></div></section>\n");
}

static void write_median_and_tail(struct output *output, const struct histogram *time)
{
    write_milliseconds(output, time->count, histogram_percentile(time, 50));
    write_milliseconds(output, time->count, histogram_percentile(time, 99));
}

static void write_callbacks(const struct report *report, struct output *output)
{
    output_printf(output, "<h2>Callbacks</h2><div class=scrolls tabindex=0><table>\n"
                          "<tr><th>node and callback<th>calls<th>p50, ms<th>p99<th>max\n");
    array_for_each(callback, &report->topics.callbacks) {
        write_marked_up(output, "<tr><td>", node_name(report, (*callback)->pid), ": ");
        write_marked_up(output, "", (*callback)->name, "<td>");
        output_printf(output, "%s", format_count((*callback)->time.count).text);
        write_median_and_tail(output, &(*callback)->time);
        write_milliseconds(output, true, (*callback)->time.max);
        output_printf(output, "\n");
    }
    output_printf(output, "</table></div>\n");
}

void write_topics(const struct report *report, struct output *output)
{
    if (!report->topics.list.count)
        return;
    output_printf(output, "<section id=topics><h2>Topics</h2><div class=scrolls tabindex=0><table>\n"
                          "<tr><th>topic<th>/s<th>published<th>taken<th>missed<th>transport p50, ms<th>p99"
                          "<th>of that queued, p50<th>p99<th>callback p50<th>p99\n");
    array_for_each(entry, &report->topics.list) {
        const struct topic *topic = *entry;

        write_marked_up(output, "<tr><td>", topic->name, "");
        output_printf(output, "<td>%s<td>%s<td>%s<td>%s", format_figure(topic_rate(topic)).text,
                      format_count(topic->published).text, format_count(topic->taken).text,
                      format_count(topic->missed).text);
        write_median_and_tail(output, &topic->transport);
        write_median_and_tail(output, &topic->queued);
        write_median_and_tail(output, &topic->callback);
        output_printf(output, "\n");
    }
    output_printf(output, "</table></div>\n");
    if (report->topics.callbacks.count)
        write_callbacks(report, output);
    output_printf(output, "</section>\n");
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
