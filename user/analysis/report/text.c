/* The report for a terminal of 80 columns. */
#include <stdlib.h>
#include <string.h>

#include "analysis/report/findings.h"
#include "analysis/report/frame_output.h"
#include "analysis/report/memory.h"
#include "analysis/report/state.h"
#include "analysis/report/topics.h"
#include "lib/base/columns.h"
#include "lib/base/units.h"

#define NAME_WIDTH 14
#define LONG_NAME_WIDTH 30

/* How much of each list is shown. */
struct extent {
    size_t findings, incidents, probes;
    bool models_in_detail;
};

static void print_finding(const struct finding *finding, FILE *to)
{
    fputc('\n', to);
    print_folded(to, finding->text, 0, 0);
    fprintf(to, "  Next:  %s\n", finding->next);
}

static void print_leaks(const struct report *report, FILE *to, size_t limit)
{
    leak_list leaks = leaks_find(report);

    for (size_t i = 0; i < MIN(limit, leaks.count); i++)
        print_finding(&leaks.items[i].finding, to);
    leaks_free(&leaks);
}

static void print_topic_findings(const struct report *report, FILE *to, size_t limit)
{
    topic_finding_list findings = topic_findings_make(report);

    for (size_t i = 0; i < MIN(limit, findings.count); i++)
        print_finding(&findings.items[i].finding, to);
    topic_findings_free(&findings);
}

static void print_findings(const struct report *report, FILE *to, size_t limit)
{
    struct finding finding;

    report_for_each_model(model, report) {
        if (limit == 0 || !finding_make(&finding, report, model))
            continue;
        print_finding(&finding, to);
        finding_free(&finding);
        limit--;
    }
}

static void print_milliseconds(FILE *to, int width, const struct histogram *known, double ns)
{
    fprintf(to, " %*s", width, known->count ? format_figure(ns / NS_PER_MS).text : "-");
}

static void print_model_row(const struct report *report, FILE *to, const struct model *model)
{
    const struct histogram *latency = &model->counters.latency;

    /* A name is worth a line of its own: it is what --model takes. */
    if (printed_width(model->name) > NAME_WIDTH)
        print_folded(to, model->name, 0, 0);
    print_cell(to, printed_width(model->name) > NAME_WIDTH ? "" : model->name, NAME_WIDTH);
    fprintf(to, " %7s %5s", format_count(model->counters.tasks).text,
            format_figure(report_rate(report, model)).text);
    print_milliseconds(to, 5, latency, histogram_percentile(latency, 50));
    print_milliseconds(to, 5, latency, histogram_percentile(latency, 99));
    print_milliseconds(to, 5, latency, latency->max);
    fputs(" |", to);
    for (size_t i = 0; i < PART_COUNT; i++) {
        const struct histogram *part = &model->counters.parts[parts_in_time[i]];

        print_milliseconds(to, parts_in_time[i] == PART_PICKUP ? 6 : 5, part, histogram_mean(part));
    }
    fputc('\n', to);
}

static void print_models(const struct report *report, FILE *to)
{
    fprintf(to, "\n%35s%-14s%s\n", "", "latency, ms", "mean, ms");
    fprintf(to, "%-*s   TASKS    /s   p50   p99   max | sched queue   bpu   cpu pickup\n", NAME_WIDTH,
            "MODEL");
    report_for_each_model(model, report)
        print_model_row(report, to, model);
}

static void print_spread(void *context, const struct model_row *row)
{
    const struct histogram *time = row->time;
    FILE *to = context;

    fputs(row->is_part ? "    " : "  ", to);
    print_cell(to, row->name, LONG_NAME_WIDTH - (row->is_part ? 2 : 0));
    print_milliseconds(to, 6, time, time->min);
    print_milliseconds(to, 6, time, histogram_mean(time));
    print_milliseconds(to, 6, time, histogram_percentile(time, 50));
    print_milliseconds(to, 6, time, histogram_percentile(time, 99));
    print_milliseconds(to, 6, time, time->max);
    if (row->estimate_ns)
        print_milliseconds(to, 9, time, row->estimate_ns);
    fputc('\n', to);
}

static void print_model_details(const struct report *report, FILE *to, const struct model *model)
{
    char *summary = summary_of_model(report, model), *heading = format_text("%s: %s", model->name, summary);

    fputc('\n', to);
    print_folded(to, heading, 0, 2);
    free(heading);
    free(summary);
    if (model->counters.latency.count || model->steps.count)
        fprintf(to, "  %-*s    min   mean    p50    p99    max  estimate\n", LONG_NAME_WIDTH, "ms");
    model_visit_rows(model, print_spread, to);
    if (model->steps_left_out)
        fputs("  and more steps than a report keeps\n", to);
}

static void print_probes(const struct report *report, FILE *to, size_t limit)
{
    size_t count = report->probes.list.count;

    if (count)
        fprintf(to, "\n%-*s     CALLS   total   mean    p50    p99    max\n", LONG_NAME_WIDTH,
                report->probes.has_probes ? "PROBED FUNCTION, ms" : "LIBRARY CALL OR MARK, ms");
    for (size_t i = 0; i < MIN(count, limit); i++) {
        const struct histogram *time = &report->probes.list.items[i]->time;

        print_cell(to, report->probes.list.items[i]->name, LONG_NAME_WIDTH);
        fprintf(to, " %9s", format_count(time->count).text);
        print_milliseconds(to, 7, time, time->sum);
        print_milliseconds(to, 6, time, histogram_mean(time));
        print_milliseconds(to, 6, time, histogram_percentile(time, 50));
        print_milliseconds(to, 6, time, histogram_percentile(time, 99));
        print_milliseconds(to, 6, time, time->max);
        fputc('\n', to);
    }
    if (count > limit)
        fprintf(to, "  and %s more\n", format_count(count - limit).text);
}

static void print_cores_and_board(const struct report *report, FILE *to)
{
    char *board = summary_of_board(report);
    const char *gap = "\n";
    char label[24];

    for (int core = 0; core < CORE_LIMIT; core++) {
        if (!report->cores.use[core].seen)
            continue;
        fputs(gap, to);
        gap = "";
        snprintf(label, sizeof(label), "CORE %d  ", core);
        print_and_free(to, label, summary_of_core(report, core));
    }
    if (board) {
        fputs(gap, to);
        print_and_free(to, "BOARD   ", board);
    }
}

void report_print_statistics(const struct report *report, FILE *to)
{
    if (report->tasks)
        print_models(report, to);
    print_cores_and_board(report, to);
}

static void print_memory(const struct report *report, FILE *to, size_t limit)
{
    for (size_t i = 0; i < MIN(limit, report->memory.list.count); i++) {
        fputs(i == 0 ? "\n" : "", to);
        print_and_free(to, "MEMORY  ", summary_of_memory(report, report->memory.list.items[i]));
    }
}

static void print_incidents(const struct report *report, FILE *to, size_t limit)
{
    const struct incidents *incidents = &report->detector.incidents;
    size_t shown = MIN(limit, incidents->kept.count);
    uint64_t more = incidents_count(incidents) - shown;
    char label[64];

    if (!shown && report_dropped_frames(report))
        fprintf(to, "\nNo incidents. But %s dropped; see above.\n",
                format_counted(report_dropped_frames(report), "frame was", "frames were").text);
    else
        fputs(shown ? "\nINCIDENTS, worst first\n" : "\nNo incidents.\n", to);
    for (size_t i = 0; i < shown; i++) {
        snprintf(label, sizeof(label), "  %12s  ", incident_time(report, incidents->kept.items[i]).text);
        print_and_free(to, label, incident_text(incidents->kept.items[i]));
    }
    if (more)
        fprintf(to, "  and %s more\n", format_count(more).text);
}

static void print(const struct report *report, FILE *to, struct extent extent)
{
    sentence_list notes = report_notes(report);
    char *headline = summary_of_capture(report);

    fprintf(to, "bputraced: %s\n", headline);
    free(headline);
    frames_print(report, to, extent.findings, extent.models_in_detail);
    print_topic_findings(report, to, extent.findings);
    print_findings(report, to, extent.findings);
    print_leaks(report, to, extent.findings);
    report_print_statistics(report, to);
    frames_print_loops(report, to, extent.findings);
    topics_print(report, to, extent.probes);
    if (extent.models_in_detail)
        callbacks_print(report, to);
    print_memory(report, to, extent.probes);
    print_probes(report, to, extent.probes);
    if (report->detector.incidents.kept.count || report->tasks || report->pipeline_count)
        print_incidents(report, to, extent.incidents);
    report_for_each_model(model, report) {
        if (extent.models_in_detail)
            print_model_details(report, to, model);
    }
    if (notes.count)
        fputc('\n', to);
    array_for_each(note, &notes)
        print_and_free(to, "Note: ", *note);
    free(notes.items);
}

void report_print_text(struct report *report, FILE *to)
{
    print(report, to, (struct extent){.findings = 4, .incidents = 5, .probes = 8});
}

void report_print_details(struct report *report, FILE *to)
{
    print(
        report, to,
        (struct extent){.findings = SIZE_MAX, .incidents = 20, .probes = SIZE_MAX, .models_in_detail = true});
}
