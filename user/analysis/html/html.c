#include "analysis/html/html.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/html/sections.h"
#include "analysis/html/waterfall.h"
#include "analysis/report/findings.h"
#include "analysis/report/memory.h"
#include "analysis/report/state.h"
#include "analysis/report/topics.h"
#include "lib/base/markup.h"

extern const char page_style[], page_script[];
__asm__(".pushsection .rodata\n"
        "page_style: .incbin \"user/analysis/html/page.css\"\n.byte 0\n"
        "page_script: .incbin \"user/analysis/html/page.js\"\n.byte 0\n"
        ".popsection");

double round_step(double range, unsigned steps)
{
    double least = MAX(range, 1e-9) / steps, power = pow(10, floor(log10(least)));

    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

const char *tick_class(int64_t index, double spacing, size_t characters)
{
    int64_t stride = (int64_t)ceil(CHARACTER_WIDTH * (characters + 1) / (NARROW_WIDTH * spacing / 100));

    return index % MAX(stride, 1) ? "middle wide" : "middle";
}

size_t colour_of(const struct report *report, const char *name)
{
    size_t place = 0;

    report_for_each_model(model, report) {
        if (model->name == name || place == COLOUR_COUNT)
            return place;
        place++;
    }
    return COLOUR_COUNT;
}

void write_marked_up(struct output *output, const char *before, const char *text, const char *after)
{
    output_printf(output, "%s", before);
    markup_write_text(output, text, SIZE_MAX);
    output_printf(output, "%s", after);
}

static void write_and_free(struct output *output, const char *before, char *text, const char *after)
{
    if (text)
        write_marked_up(output, before, text, after);
    free(text);
}

static void write_heading(const struct report *report, struct output *output)
{
    const struct capture_start *start = &report->first;

    write_and_free(output, "<h1>bputraced <span>", summary_of_capture(report),
                   "</span></h1>\n<p class=facts>");
    if (start->wall_clock_ns)
        output_printf(output, "<span>%.10s %.8s</span>", format_wall_clock(start->wall_clock_ns).text,
                      format_wall_clock(start->wall_clock_ns).text + sizeof("2000-01-01"));
    if (start->host)
        write_marked_up(output, "<span>", start->host, "</span>");
    if (start->backend)
        write_marked_up(output, "<span>", start->backend, "</span>");
    if (start->command)
        write_marked_up(output, "<code>", start->command, "</code>");
    output_printf(output, "</p>\n");
}

static void write_finding(const struct finding *finding, size_t colour, struct output *output)
{
    output_printf(output, "<p class='finding c%zu'>", colour);
    write_marked_up(output, "", finding->text, " ");
    write_marked_up(output, "<span class=next>Next: <code>", finding->next, "</code></span></p>\n");
}

static void write_findings(const struct report *report, struct output *output)
{
    sentence_list notes = report_notes(report);
    leak_list leaks = leaks_find(report);
    topic_finding_list on_topics = topic_findings_make(report);
    struct finding finding;

    output_printf(output, "<section id=findings>\n");
    write_frame_findings(report, output);
    array_for_each(found, &on_topics)
        write_finding(&found->finding, COLOUR_COUNT - 1, output);
    topic_findings_free(&on_topics);
    report_for_each_model(model, report) {
        if (!finding_make(&finding, report, model))
            continue;
        write_finding(&finding, colour_of(report, model->name), output);
        finding_free(&finding);
    }
    array_for_each(leak, &leaks)
        write_finding(&leak->finding, COLOUR_COUNT - 1, output);
    leaks_free(&leaks);
    array_for_each(note, &notes)
        write_and_free(output, "<p class=note>", *note, "</p>\n");
    free(notes.items);
    output_printf(output, "</section>\n");
}

static void write_cores_and_board(const struct report *report, struct output *output)
{
    bool has_cores = false;

    output_printf(output, "<section id=cores>\n");
    for (int core = 0; core < CORE_LIMIT; core++) {
        if (!report->cores.use[core].seen)
            continue;
        output_printf(output, "<p><b>Core %d</b> ", core);
        write_and_free(output, "", summary_of_core(report, core), "</p>\n");
        has_cores = true;
    }
    if (has_cores && report->tasks)
        output_printf(output,
                      "<p class=hint>These are shares of all %s. A finding counts only the time when its "
                      "model was in use.</p>\n",
                      format_time(report->length_ns).text);
    write_and_free(output, "<p><b>Board</b> ", summary_of_board(report), "</p>\n");
    array_for_each(process, &report->memory.list)
        write_and_free(output, "<p><b>Memory</b> ", summary_of_memory(report, *process), "</p>\n");
    output_printf(output, "</section>\n");
}

void write_page_start(const char *title, struct output *output)
{
    output_printf(output,
                  "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
                  "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
                  "<title>%s</title>\n<link rel=icon href='data:,'>\n<style>\n%s</style>\n",
                  title, page_style);
}

void html_write_report(const struct report *report, struct output *output)
{
    static void (*const sections[])(const struct report *, struct output *) = {
        write_heading,      write_findings,        write_frames,        write_topics,
        write_models_table, write_cores_and_board, write_over_time,     write_incidents,
        write_probes,       write_stacks,          write_model_details,
    };

    write_page_start("bputraced report", output);
    output_printf(output, "<main>\n");
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        sections[i](report, output);
    output_printf(output,
                  "</main>\n<div id=readout role=status hidden></div>\n<script>\n%s</script>\n</html>\n",
                  page_script);
}
