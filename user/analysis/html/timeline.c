/* The picture of an incident: what ran on each core, and the tasks in flight. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/html/sections.h"
#include "analysis/incidents/timeline.h"
#include "analysis/report/state.h"
#include "lib/base/columns.h"
#include "lib/base/units.h"

#define ROW_HEIGHT 17
#define AXIS_HEIGHT 16
#define TICK_CHARACTERS 8

struct picture {
    const struct report *report;
    const struct timeline *timeline;
    struct output *output;
    size_t core_rows[CORE_LIMIT], first_lane_row;
};

static double x_of(const struct timeline *timeline, uint64_t time)
{
    return 100 * MIN(1, (double)elapsed(timeline->span.from, time) / span_length(timeline->span));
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

    output_printf(picture->output, "<rect class='%s c%zu%s' x=%.2f%% y=%zu width=%.2f%% height=%zu>",
                  classes[bar->kind], colour_of(picture->report, bar->name),
                  bar->is_culprit ? " culprit" : "", x, y + inset, MAX(width, bar->is_culprit ? 0.4 : 0.04),
                  ROW_HEIGHT - 2 * inset);
    write_marked_up(picture->output, "<title>", name, "");
    output_printf(picture->output, ": %s, %s</title></rect>\n", classes[bar->kind],
                  format_time(span_length(bar->span)).text);

    double label_percent = 100 * CHARACTER_WIDTH * (printed_width(name) + 2);
    if ((bar->kind == BAR_RUN || bar->kind == BAR_CPU) && width * WIDE_WIDTH > label_percent) {
        output_printf(picture->output, "<text class='label%s' x=%.2f%% dx=4 y=%zu>",
                      width * NARROW_WIDTH > label_percent ? "" : " wide", x, y + ROW_HEIGHT - 5);
        write_marked_up(picture->output, "", name, "</text>\n");
    }
    free(name);
}

static void write_row_name(struct output *output, size_t row, const char *name)
{
    output_printf(output, "<text class=end x=-6 y=%zu>%s</text>\n", ROW_HEIGHT * (row + 1) - 5, name);
}

/* From the incident's own time. */
static void write_axis(const struct picture *picture, uint64_t zero, size_t height)
{
    const struct timeline *timeline = picture->timeline;
    uint64_t step = MAX(1, (uint64_t)round_step(span_length(timeline->span), 8));

    for (uint64_t time = zero - elapsed(timeline->span.from, zero) / step * step; time <= timeline->span.to;
         time += step) {
        double x = x_of(timeline, time);
        int64_t offset = (int64_t)(time - zero);
        const char *class =
            tick_class(offset / (int64_t)step, 100.0 * step / span_length(timeline->span), TICK_CHARACTERS);

        output_printf(
            picture->output,
            "<line class=grid x1=%.2f%% x2=%.2f%% y2=%zu /><text class='%s' x=%.2f%% y=%zu>%g ms</text>\n", x,
            x, height, class, x, height + AXIS_HEIGHT - 4, (double)offset / NS_PER_MS);
    }
}

void write_timeline(const struct report *report, const struct incident *incident, struct output *output)
{
    const struct timeline *timeline = incident->timeline;
    struct picture picture = {.report = report, .timeline = timeline, .output = output};
    char name[24];

    for (int core = 0; core < CORE_LIMIT; core++) {
        picture.core_rows[core] = picture.first_lane_row;
        picture.first_lane_row += report->cores.use[core].seen;
    }

    size_t height = ROW_HEIGHT * (picture.first_lane_row + timeline->lane_count);
    output_printf(output,
                  "<svg class=timeline height=%zu role=img aria-label='The tasks around this incident'>\n",
                  height + AXIS_HEIGHT);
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
