#include "analysis/html/waterfall.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/report/frame_output.h"

/* On the scale of a worst frame that is longer than this, the usual one would be too small to read. */
#define SAME_SCALE_TIMES 4

static bool is_same_row(const struct frame_stage *stage, const struct frame_stage *other)
{
    return stage->kind == other->kind && stage->name == other->name;
}

static bool begins_row(const struct frame *frame, const struct frame_stage *stage)
{
    for (const struct frame_stage *earlier = frame->stages; earlier < stage; earlier++) {
        if (is_same_row(earlier, stage))
            return false;
    }
    return true;
}

/* A stage that repeats has one row with several bars. */
static void write_row(const struct frame *frame, const struct frame_stage *first, uint64_t scale_ns,
                      struct output *output)
{
    uint64_t sum_ns = 0;

    write_marked_up(output, "<li><span>", first->name, "</span>");
    output_printf(output, "<span class='bars stage-%s' aria-hidden=true>", stage_kind_names[first->kind]);
    for (const struct frame_stage *stage = first; stage < frame->stages + frame->stage_count; stage++) {
        uint64_t ns = elapsed(stage->begin, stage->end);

        if (!is_same_row(first, stage))
            continue;
        output_printf(output, "<i%s style='left:%.2f%%;width:%.2f%%'></i>",
                      stage->tie == TIE_ORDER ? " class=guess" : "",
                      percent_of(elapsed(frame->begin, stage->begin), scale_ns), percent_of(ns, scale_ns));
        sum_ns += ns;
    }
    output_printf(output, "</span><span>%s</span>\n", format_time(sum_ns).text);
}

void write_waterfall(const struct frame *frame, uint64_t scale_ns, struct output *output)
{
    output_printf(output, "<ol class=waterfall>\n");
    for (const struct frame_stage *stage = frame->stages; stage < frame->stages + frame->stage_count;
         stage++) {
        if (begins_row(frame, stage))
            write_row(frame, stage, scale_ns, output);
    }
    output_printf(output, "</ol>\n");
}

static void write_frame(const char *title, const struct frame *frame, uint64_t wall_clock_ns,
                        uint64_t scale_ns, struct output *output)
{
    output_printf(output, "<figure><figcaption><b>%s</b>: frame %" PRIu64 " took %s", title, frame->id,
                  format_time(elapsed(frame->begin, frame->end)).text);
    if (wall_clock_ns)
        output_printf(output, ", at %s", format_time_of_day(wall_clock_ns).text);
    output_printf(output, "</figcaption>\n");
    write_waterfall(frame, scale_ns, output);
    output_printf(output, "</figure>\n");
}

static void write_usual_and_worst(const struct pipeline *pipeline, struct output *output)
{
    const struct frame *usual = pipeline_usual_frame(pipeline);
    uint64_t usual_ns = elapsed(usual->begin, usual->end), worst_ns = pipeline->latency.max;
    bool same_scale = worst_ns <= SAME_SCALE_TIMES * usual_ns;

    write_frame("A usual frame", usual, 0, same_scale ? worst_ns : usual_ns, output);
    write_frame("The worst frame", &pipeline->worst->frame, pipeline->worst_wall_clock_ns, worst_ns, output);
    output_printf(output, "<p class=hint>These are two real frames, drawn to %s.%s</p>\n",
                  same_scale ? "the same scale" : "different scales",
                  pipeline->tie == TIE_ORDER ? " A striped stage was joined by order, which is a guess."
                                             : "");
}

static void write_figures(const struct pipeline *pipeline, const struct histogram *time,
                          struct output *output)
{
    const double figures[] = {histogram_mean(time), histogram_percentile(time, 50),
                              histogram_percentile(time, 99), time->max};

    output_printf(output, "<td>%s", format_percent(percent_of(time->sum, pipeline->latency.sum)).text);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        output_printf(output, "<td>%s", format_figure(figures[i] / NS_PER_MS).text);
    output_printf(output, "\n");
}

static void write_stage_table(const struct pipeline *pipeline, struct output *output)
{
    output_printf(output, "<div class=scrolls tabindex=0><table>\n"
                          "<tr><th>stage, ms<th class=wide>kind<th>share<th>mean<th>p50<th>p99<th>max\n");
    array_for_each(stage, &pipeline->stages) {
        const char *kind = stage_kind_names[(*stage)->kind];

        if (!(*stage)->occurrences)
            continue;
        output_printf(output, "<tr><td><span class='key stage-%s'>", kind);
        write_marked_up(output, "", (*stage)->name, "</span>");
        output_printf(output, "<td class=wide>%s", kind);
        write_figures(pipeline, &(*stage)->time, output);
    }
    output_printf(output, "<tr><td><b>whole frame</b><td class=wide>");
    write_figures(pipeline, &pipeline->latency, output);
    output_printf(output, "</table></div>\n");
}

void write_frames(const struct report *report, struct output *output)
{
    report_for_each_pipeline(pipeline, report)
    {
        char *summary = summary_of_pipeline(report, pipeline);
        bool is_loop = pipeline->source == FRAME_FROM_LOOP;

        /* The models' table already tells most of a loop, so it is folded. */
        write_marked_up(output,
                        is_loop ? "<details class=frames><summary><b>Frames</b>, guessed from the loop of "
                                : "<section class=frames><h2>Frames of ",
                        pipeline->name, "");
        write_marked_up(output, is_loop ? ": " : " <span>", summary,
                        is_loop ? "</summary>\n" : "</span></h2>\n");
        if (pipeline->latency.count) {
            write_usual_and_worst(pipeline, output);
            write_stage_table(pipeline, output);
        }
        output_printf(output, "</%s>\n", is_loop ? "details" : "section");
        free(summary);
    }
}

void write_frame_findings(const struct report *report, struct output *output)
{
    report_for_each_pipeline(pipeline, report)
    {
        if (pipeline->source == FRAME_FROM_LOOP)
            continue;

        struct frame_finding finding = frame_finding_make(report, pipeline);
        write_marked_up(output, "<p class='frame-finding'>", finding.text, " ");
        if (finding.advice)
            write_marked_up(output, "<span class=next>", finding.advice, "</span>");
        output_printf(output, "</p>\n");
        frame_finding_free(&finding);
    }
}
