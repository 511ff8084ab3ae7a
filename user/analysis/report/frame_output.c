/* A pipeline's figures, for a terminal and as JSON. */
#include "analysis/report/frame_output.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/columns.h"

#define STAGE_NAME_WIDTH 33
#define PIPELINE_NAME_WIDTH 14
#define LARGEST_STAGE_WIDTH 22
/* The short table sums up the stages below this share of the latency. */
#define SMALL_STAGE_PERCENT 2

double report_frame_rate(const struct report *report, const struct pipeline *pipeline)
{
    if (pipeline->ends.ns || !report->length_ns)
        return pipeline_rate(pipeline);
    return (double)pipeline->latency.count * NS_PER_S / report->length_ns;
}

double report_drop_rate(const struct report *report, const struct pipeline *pipeline)
{
    double dropped = pipeline_dropped(pipeline);

    if (pipeline->begins.ns)
        return pipeline_input_rate(pipeline) * dropped / (dropped + pipeline->latency.count);
    return report->length_ns ? dropped * NS_PER_S / report->length_ns : 0;
}

uint64_t report_dropped_frames(const struct report *report)
{
    uint64_t dropped = 0;

    report_for_each_pipeline(pipeline, report) dropped += pipeline_dropped(pipeline);
    return dropped;
}

char *summary_of_pipeline(const struct report *report, const struct pipeline *pipeline)
{
    char *text = copy_text(format_counted(pipeline->latency.count, "frame", "frames").text);

    /* A model's rate is of the whole capture, so this one says how it differs. A loop's would repeat it. */
    if (pipeline->ends.ns && pipeline->source != FRAME_FROM_LOOP)
        text_append(&text, " (%s/s while they came)", format_figure(pipeline_rate(pipeline)).text);
    if (pipeline_dropped(pipeline))
        text_append(&text, ", %s dropped", format_count(pipeline_dropped(pipeline)).text);
    if (pipeline->late)
        text_append(&text, ", %s late", format_count(pipeline->late).text);
    if (report->options.deadline_ns)
        text_append(&text, ", %s over the deadline", format_count(pipeline->over_deadline).text);
    return text;
}

static void print_milliseconds(FILE *to, int width, double ns)
{
    fprintf(to, " %*s", width, format_figure(ns / NS_PER_MS).text);
}

static void print_percentiles(FILE *to, int width, const struct histogram *time)
{
    print_milliseconds(to, width, histogram_percentile(time, 50));
    print_milliseconds(to, width, histogram_percentile(time, 99));
    print_milliseconds(to, width, time->max);
}

static void print_row_start(FILE *to, const struct pipeline *pipeline, const char *name, const char *kind,
                            double sum_ns)
{
    fputs("  ", to);
    print_cell(to, name, STAGE_NAME_WIDTH);
    fprintf(to, " %-8s %5s", kind, format_percent(percent_of(sum_ns, pipeline->latency.sum)).text);
    print_milliseconds(to, 6, sum_ns / pipeline->latency.count);
}

static void print_row(FILE *to, const struct pipeline *pipeline, const char *name, const char *kind,
                      const struct histogram *time)
{
    print_row_start(to, pipeline, name, kind, time->sum);
    print_percentiles(to, 6, time);
    fputc('\n', to);
}

static bool is_small(const struct pipeline *pipeline, const struct pipeline_stage *stage)
{
    return percent_of(stage->time.sum, pipeline->latency.sum) < SMALL_STAGE_PERCENT;
}

static void print_stages(FILE *to, const struct pipeline *pipeline, bool all_stages)
{
    size_t small = 0;
    double small_ns = 0;

    array_for_each(stage, &pipeline->stages)
        small += !all_stages && (*stage)->occurrences && is_small(pipeline, *stage);
    fprintf(to, "  %-*s kind     share   mean    p50    p99    max\n", STAGE_NAME_WIDTH, "stage, ms");
    array_for_each(stage, &pipeline->stages) {
        if (small > 1 && is_small(pipeline, *stage))
            small_ns += (*stage)->time.sum;
        else if ((*stage)->occurrences)
            print_row(to, pipeline, (*stage)->name, stage_kind_names[(*stage)->kind], &(*stage)->time);
    }
    if (small > 1) {
        print_row_start(to, pipeline, format_counted(small, "short stage", "short stages").text, "",
                        small_ns);
        fputc('\n', to);
    }
    print_row(to, pipeline, "whole frame", "", &pipeline->latency);
}

/* Pipelines that are alike get their advice once. */
/* A camera's own name is only a number, so this adds what the user knows it by. */
static char *title_of(const struct report *report, const struct pipeline *pipeline)
{
    struct track first = pipeline->stages.count ? pipeline->stages.items[0]->track : (struct track){0};
    const char *thread = first.thread ? report_thread_name(report, first.pid, first.thread) : NULL;
    char *title = copy_text(pipeline->name);

    if (thread && pipeline->source != FRAME_FROM_TOPIC)
        text_append(&title, ", from thread %s", thread);
    array_for_each(stage, &pipeline->stages) {
        if ((*stage)->kind == KIND_TASK) {
            text_append(&title, " to %s", (*stage)->name);
            break;
        }
    }
    return title;
}

/* Work on a later thread that makes no call is not seen, so the user must be able to check the end. */
static void print_ending(const struct report *report, FILE *to, const struct pipeline *pipeline)
{
    const struct pipeline_stage *last = NULL;

    array_for_each(stage, &pipeline->stages)
        last = (*stage)->occurrences > pipeline->latency.count / 2 ? *stage : last;
    if (!last || !pipeline_mostly_ends(pipeline, ENDS_AT_TURN))
        return;

    char *text = copy_text("No end mark, display, encode or publish was seen, so a frame ends when ");
    stage_add_thread(&text, report, pipeline, last);
    text_append(&text, " turns to its next input.");
    print_and_free(to, "  ", text);
}

static void print_pipeline(const struct report *report, FILE *to, const struct pipeline *pipeline,
                           bool all_stages, char **last_advice)
{
    struct frame_finding finding = frame_finding_make(report, pipeline);

    fputc('\n', to);
    print_folded(to, finding.text, 0, 0);
    if (finding.advice && (!*last_advice || strcmp(finding.advice, *last_advice) != 0)) {
        free(*last_advice);
        *last_advice = copy_text(finding.advice);
        print_and_free(to, "  ", copy_text(finding.advice));
    }
    fputc('\n', to);
    print_and_free(to, "FRAMES  ", title_of(report, pipeline));
    print_and_free(to, "  ", summary_of_pipeline(report, pipeline));
    if (pipeline->latency.count)
        print_stages(to, pipeline, all_stages);
    if (all_stages)
        print_ending(report, to, pipeline);
    frame_finding_free(&finding);
}

static void print_rest(FILE *to, size_t count, size_t limit, const char *one, const char *many)
{
    if (count > limit)
        fprintf(to, "  and %s\n", format_counted(count - limit, one, many).text);
}

void frames_print(const struct report *report, FILE *to, size_t limit, bool all_stages)
{
    char *advice = NULL;
    size_t count = 0;

    report_for_each_pipeline(pipeline, report)
    {
        if (pipeline->source != FRAME_FROM_LOOP && count++ < limit)
            print_pipeline(report, to, pipeline, all_stages, &advice);
    }
    free(advice);
    print_rest(to, count, limit, "more pipeline", "more pipelines");
}

void frames_print_loops(const struct report *report, FILE *to, size_t limit)
{
    size_t count = 0;

    report_for_each_pipeline(pipeline, report)
    {
        if (pipeline->source != FRAME_FROM_LOOP || count++ >= limit)
            continue;

        struct frame_finding finding = frame_finding_make(report, pipeline);
        fputs(count == 1 ? "\n" : "", to);
        print_and_free(to, "FRAMES  ", copy_text(finding.text));
        frame_finding_free(&finding);
    }
    print_rest(to, count, limit, "more loop", "more loops");
}

void frames_print_rows(const struct report *report, FILE *to)
{
    if (report->pipeline_count)
        fprintf(to, "\n%32s%s\n%-*s    /s drop/s   p50   p99   max | largest stage           mean\n", "",
                "latency, ms", PIPELINE_NAME_WIDTH, "FRAMES");
    report_for_each_pipeline(pipeline, report)
    {
        const struct pipeline_stage *largest = pipeline_largest_stage(pipeline);

        print_cell(to, pipeline->name, PIPELINE_NAME_WIDTH);
        fprintf(to, " %5s %6s", format_figure(report_frame_rate(report, pipeline)).text,
                pipeline->source == FRAME_FROM_LOOP || pipeline->drops_unknown
                    ? "-"
                    : format_figure(report_drop_rate(report, pipeline)).text);
        if (largest) {
            print_percentiles(to, 5, &pipeline->latency);
            fputs(" | ", to);
            print_cell(to, largest->name, LARGEST_STAGE_WIDTH);
            print_milliseconds(to, 5, histogram_mean(&largest->time));
        }
        fputc('\n', to);
    }
}

static void add_stage(struct json_writer *json, const struct report *report,
                      const struct pipeline_stage *stage)
{
    json_open(json, NULL, '{');
    json_text(json, "name", stage->name);
    json_text(json, "kind", stage_kind_names[stage->kind]);
    json_text(json, "tie", tie_names[stage->tie]);
    json_integer(json, "count", stage->occurrences);
    json_spread_members(json, &stage->time);
    if (stage->abandoned)
        json_integer(json, "abandoned", stage->abandoned);
    if (stage->track.pid)
        json_integer(json, "pid", stage->track.pid);
    if (!stage->many_threads)
        json_text(json, "thread_name", report_thread_name(report, stage->track.pid, stage->track.thread));
    json_close(json, '}');
}

static void add_finding(struct json_writer *json, const struct report *report,
                        const struct pipeline *pipeline)
{
    struct frame_finding finding = frame_finding_make(report, pipeline);

    json_text(json, "text", finding.text);
    json_text(json, "advice", finding.advice);
    json_text(json, "main_stage", finding.stage ? finding.stage->name : NULL);
    json_integer(json, "late", pipeline->late);
    frame_finding_free(&finding);
}

static void add_counts(struct json_writer *json, const struct report *report, const struct pipeline *pipeline)
{
    json_integer(json, "count", pipeline->latency.count);
    json_number(json, "per_second", report_frame_rate(report, pipeline));
    json_integer(json, "dropped", pipeline_dropped(pipeline));
    if (!pipeline->drops_unknown)
        json_number(json, "dropped_per_second", report_drop_rate(report, pipeline));
    json_integer(json, "skipped", pipeline->skipped);
    json_integer(json, "abandoned", pipeline->abandoned);
    json_integer(json, "queue_unseen", pipeline->queue_unseen);
    json_integer(json, "without_age", pipeline->without_age);
    if (report->options.deadline_ns)
        json_integer(json, "over_deadline", pipeline->over_deadline);
}

void json_frames(struct json_writer *json, const struct report *report, bool with_findings)
{
    json_open(json, "frames", '[');
    report_for_each_pipeline(pipeline, report)
    {
        json_open(json, NULL, '{');
        json_text(json, "name", pipeline->name);
        json_text(json, "source", frame_source_names[pipeline->source]);
        json_text(json, "tie", tie_names[pipeline->tie]);
        add_counts(json, report, pipeline);
        if (with_findings)
            add_finding(json, report, pipeline);
        json_spread(json, "latency", &pipeline->latency);
        json_open(json, "stages", '[');
        array_for_each(stage, &pipeline->stages) {
            if (pipeline->latency.count && ((*stage)->occurrences || (*stage)->abandoned))
                add_stage(json, report, *stage);
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_late_frame(struct json_writer *json, const struct incident *incident)
{
    const struct frame_check *check = &incident->frame.check;

    json_open(json, "frame", '{');
    json_text(json, "pipeline", check->pipeline->name);
    json_integer(json, "id", incident->frame.id);
    json_integer(json, "count", incident->frame_count);
    json_micros(json, "latency_us", span_length(incident->frame.span));
    if (check->grown) {
        json_text(json, "stage", check->grown->name);
        json_micros(json, "stage_us", check->grown_ns);
        json_micros(json, "usual_stage_us", check->grown_usual_ns);
    }
    json_close(json, '}');
}
