#include <inttypes.h>
#include <stdlib.h>

#include "analysis/html/sections.h"
#include "analysis/incidents/timeline.h"
#include "analysis/report/state.h"
#include "lib/base/columns.h"
#include "lib/base/units.h"

/* Beyond these a page would be slow to load; the rest are listed. */
#define TIMELINES_DRAWN 100
#define TIMELINES_OPEN 3

#define ROW_HEIGHT 17
#define AXIS_HEIGHT 16
#define CHARACTER_WIDTH 6.5

struct picture {
    const struct report *report;
    const struct timeline *timeline;
    struct output *output;
    size_t core_rows[CORE_LIMIT], first_lane_row;
};

static double x_of(const struct timeline *timeline, uint64_t time)
{
    return PLOT_LEFT +
           PLOT_WIDTH * MIN(1, (double)elapsed(timeline->span.from, time) / span_length(timeline->span));
}

static char *name_of(const struct bar *bar)
{
    return bar->task_id == NO_TASK ? copy_text(bar->name)
                                   : format_text("%s #%" PRId64, bar->name, bar->task_id);
}

static void write_bar(const struct picture *picture, const struct bar *bar)
{
    static const char *const classes[] = {
        [BAR_RUN] = "run", [BAR_TASK] = "task", [BAR_QUEUE] = "queue", [BAR_BPU] = "bpu", [BAR_CPU] = "cpu"};
    double x = x_of(picture->timeline, bar->span.from), width = x_of(picture->timeline, bar->span.to) - x;
    size_t y = ROW_HEIGHT *
               (bar->kind == BAR_RUN ? picture->core_rows[bar->row] : picture->first_lane_row + bar->row);
    size_t inset = bar->kind > BAR_TASK ? 3 : 1;
    char *name = name_of(bar);

    output_printf(picture->output, "<rect class='%s c%zu%s' x=%.1f y=%zu width=%.1f height=%zu>",
                  classes[bar->kind], colour_of(picture->report, bar->name),
                  bar->is_culprit ? " culprit" : "", x, y + inset, MAX(width, bar->is_culprit ? 2 : 0.3),
                  ROW_HEIGHT - 2 * inset);
    write_marked_up(picture->output, "<title>", name, "");
    output_printf(picture->output, ": %s, %s</title></rect>\n", classes[bar->kind],
                  format_time(span_length(bar->span)).text);
    if ((bar->kind == BAR_RUN || bar->kind == BAR_CPU) &&
        width > CHARACTER_WIDTH * (printed_width(name) + 1)) {
        output_printf(picture->output, "<text class=label x=%.1f y=%zu>", x + 4, y + ROW_HEIGHT - 5);
        write_marked_up(picture->output, "", name, "</text>\n");
    }
    free(name);
}

static void write_row_name(struct output *output, size_t row, const char *name)
{
    output_printf(output, "<text class=end x=%d y=%zu>%s</text>\n", PLOT_LEFT - 6, ROW_HEIGHT * (row + 1) - 5,
                  name);
}

/* From the incident's own time. */
static void write_axis(const struct picture *picture, uint64_t zero, size_t height)
{
    const struct timeline *timeline = picture->timeline;
    uint64_t step = MAX(1, (uint64_t)round_step(span_length(timeline->span), 8));

    for (uint64_t time = zero - elapsed(timeline->span.from, zero) / step * step; time <= timeline->span.to;
         time += step) {
        double x = x_of(timeline, time);

        output_printf(picture->output,
                      "<path class=grid d='M%.1f 0v%zu'/><text class=%s x=%.1f y=%zu>%g ms</text>\n", x,
                      height, x > PICTURE_WIDTH - 30 ? "end" : "middle", x, height + AXIS_HEIGHT - 4,
                      (double)(int64_t)(time - zero) / NS_PER_MS);
    }
}

static void write_timeline(const struct report *report, const struct incident *incident,
                           struct output *output)
{
    const struct timeline *timeline = incident->timeline;
    struct picture picture = {.report = report, .timeline = timeline, .output = output};
    char name[24];

    for (int core = 0; core < CORE_LIMIT; core++) {
        picture.core_rows[core] = picture.first_lane_row;
        picture.first_lane_row += report->cores.use[core].seen;
    }

    size_t height = ROW_HEIGHT * (picture.first_lane_row + timeline->lane_count);
    output_printf(output, "<svg class=timeline viewBox='0 0 %d %zu'>\n", PICTURE_WIDTH, height + AXIS_HEIGHT);
    write_axis(&picture, incident->culprit.time, height);
    for (int core = 0; core < CORE_LIMIT; core++) {
        snprintf(name, sizeof(name), "core %d", core);
        if (report->cores.use[core].seen)
            write_row_name(output, picture.core_rows[core], name);
    }
    write_row_name(output, picture.first_lane_row, "this task");
    if (timeline->lane_count > 1)
        write_row_name(output, picture.first_lane_row + 1, "others");
    for (size_t i = 0; i < timeline->bar_count; i++)
        write_bar(&picture, &timeline->bars[i]);
    output_printf(output, "</svg>\n");
}

static void write_incident(const struct report *report, size_t index, struct output *output)
{
    const struct incident *incident = report->detector.incidents.kept.items[index];
    bool drawn = index < TIMELINES_DRAWN;
    char *text = incident_text(incident);

    output_printf(output, "<%s class=incident id=incident-%zu%s>%s<time>%s</time> <b>%s</b> ",
                  drawn ? "details" : "p", index + 1, index < TIMELINES_OPEN ? " open" : "",
                  drawn ? "<summary>" : "", incident_time(report, incident).text,
                  cause_name(incident->culprit.cause));
    write_marked_up(output, "", text, drawn ? "</summary>\n" : "</p>\n");
    free(text);
    if (!drawn)
        return;
    write_timeline(report, incident, output);
    output_printf(output, "</details>\n");
}

void write_incidents(const struct report *report, struct output *output)
{
    const struct incidents *incidents = &report->detector.incidents;

    output_printf(output, "<section id=incidents><h2>Incidents %s</h2>\n",
                  incidents->kept.count
                      ? "<span>worst first <span class='key task'>in flight</span> "
                        "<span class='key queue'>queued</span> <span class='key bpu'>on the BPU"
                        "</span> <span class='key cpu'>CPU operator</span></span>"
                      : "<span>none</span>");
    for (size_t i = 0; i < incidents->kept.count; i++)
        write_incident(report, i, output);
    if (incidents->left_out)
        output_printf(output, "<p>and %s more</p>\n", format_count(incidents->left_out).text);
    output_printf(output, "</section>\n");
}
