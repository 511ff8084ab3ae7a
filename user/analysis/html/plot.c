/* Charts of latency, rate, load, clocks and temperatures, on one time axis. */
#include <math.h>
#include <stdlib.h>

#include "analysis/html/incident_list.h"
#include "analysis/html/sections.h"
#include "analysis/report/frame_output.h"
#include "analysis/report/memory.h"
#include "analysis/stats/charts.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

#define TOP 8
#define HEIGHT 84
#define BOTTOM (TOP + HEIGHT)
#define AXIS_HEIGHT 18
#define MARKED_ENTRIES 20
#define LINE_COUNT_LIMIT 16
/* With fewer, a steady rate would look ragged. */
#define TASKS_PER_STEP 25
#define LEAST_STEPS 16
/* A capture repeats an unchanged reading every second while the BPU works. */
#define TEMPERATURE_LASTS_NS (2 * NS_PER_S)

struct line {
    const char *name;
    size_t colour;
    bool dotted;                 /* a dot for each value, since those between are not known */
    double values[BIN_COUNT];    /* NAN where there is none */
    size_t incidents[BIN_COUNT]; /* the number of the one that a dot belongs to, or 0 */
};

struct plot {
    const struct report *report;
    struct output *output;
    const listed_incidents *incidents;
    size_t bins_per_step;
    const char *title, *subtitle, *unit;
    uint64_t step_ns; /* of one value */
    bool from_zero, logarithmic;
    bool tabs_to_marks; /* every chart has the same marks, so one is enough */
    size_t line_count;
    struct line lines[LINE_COUNT_LIMIT];
};

struct scale {
    double low, high, step;
    bool logarithmic;
};

static size_t value_count(const struct plot *plot, const struct report *report)
{
    return MIN(BIN_COUNT, (report->length_ns + plot->step_ns - 1) / plot->step_ns);
}

static bool find_scale(struct scale *scale, const struct plot *plot, size_t count)
{
    double low = INFINITY, high = -INFINITY;

    for (const struct line *line = plot->lines; line < plot->lines + plot->line_count; line++) {
        for (size_t i = 0; i < count; i++) {
            low = fmin(low, line->values[i]);
            high = fmax(high, line->values[i]);
        }
    }
    if (low > high)
        return false;
    /* One stall must not flatten all the rest. */
    if (plot->logarithmic && low > 0 && high > 10 * low) {
        *scale = (struct scale){floor(log10(low)), ceil(log10(high)), 1, true};
        scale->step = ceil((scale->high - scale->low) / 4);
        return true;
    }
    low = plot->from_zero ? MIN(low, 0) : low;

    double step = round_step(MAX(high - low, high > low ? fabs(high) / 1000 : MAX(1, fabs(high) / 1000)), 4);
    *scale = (struct scale){floor(low / step) * step, ceil(high / step - 1e-6) * step, step, false};
    scale->high = MAX(scale->high, scale->low + step);
    return true;
}

static double y_of(const struct scale *scale, double value)
{
    return BOTTOM - HEIGHT * (value - scale->low) / (scale->high - scale->low);
}

static double x_of(const struct report *report, double place)
{
    return 100 * MIN(1, place / report->length_ns);
}

static void write_scale(const struct scale *scale, struct output *output)
{
    for (int i = 0; scale->low + (i - 0.01) * scale->step <= scale->high; i++) {
        double value = scale->low + i * scale->step, y = y_of(scale, value);

        output_printf(output,
                      "<line class=grid x2=100%% y1=%.1f y2=%.1f /><text class=end x=-6 y=%.1f>%g</text>\n",
                      y, y, y + 4, scale->logarithmic ? pow(10, value) : value);
    }
}

/* Times of day, unless the axis is several captures end to end. */
static uint64_t wall_clock_of_axis(const struct report *report)
{
    return report->capture_count == 1 ? report_wall_clock(report, report->extent.from) : 0;
}

static uint64_t tick_step_ns(uint64_t length_ns)
{
    static const unsigned seconds[] = {10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600};

    for (size_t i = 0; length_ns > 40 * NS_PER_S && i < COUNT_OF(seconds); i++) {
        if (length_ns <= 8 * seconds[i] * NS_PER_S)
            return seconds[i] * NS_PER_S;
    }
    return MAX(NS_PER_MS, (uint64_t)llround(round_step(length_ns, 8)));
}

/* The time at the axis's left end: of day, or else since the start. */
static uint64_t zero_of_axis(const struct report *report)
{
    uint64_t wall_clock = wall_clock_of_axis(report);

    return wall_clock ? wall_clock : elapsed(report->first.time, report->extent.from);
}

static void write_time_axis(const struct report *report, struct output *output)
{
    uint64_t step = tick_step_ns(report->length_ns), zero = zero_of_axis(report);
    int characters = step < NS_PER_S ? 12 : 8;

    for (uint64_t place = (step - zero % step) % step; place <= report->length_ns; place += step) {
        double x = x_of(report, place);

        output_printf(output,
                      "<line class=grid x1=%.2f%% x2=%.2f%% y1=%d y2=%d /><text class='%s' x=%.2f%% y=%d>", x,
                      x, TOP, BOTTOM + 3, tick_class(place / step, x_of(report, step), characters), x,
                      BOTTOM + AXIS_HEIGHT - 3);
        if (wall_clock_of_axis(report))
            output_printf(output, "%.*s</text>\n", characters, format_time_of_day(zero + place).text);
        else
            output_printf(output, "%g s</text>\n", (double)(zero + place) / NS_PER_S);
    }
}

/* Where each step begins, and where the last one ends. */
static void write_step_times(const struct plot *plot)
{
    const struct report *report = plot->report;

    for (size_t i = 0; i <= value_count(plot, report); i++) {
        uint64_t time = zero_of_axis(report) + MIN(i * plot->step_ns, report->length_ns);

        if (wall_clock_of_axis(report))
            output_printf(plot->output, "%s,", format_time_of_day(time).text);
        else
            output_printf(plot->output, "%.3f s,", (double)time / NS_PER_S);
    }
}

static void write_mark(const struct plot *plot, const struct listed_incident *listed)
{
    const struct incident *incident = listed->incident;

    output_printf(plot->output,
                  "<a href='#incident-%zu'%s><title>incident %zu: %s</title>"
                  "<svg x=%.2f%% class='mark%s'><path d='M0 %dl-4 -%dh8z'/><line y1=%d y2=%d /></svg></a>\n",
                  listed->number, plot->tabs_to_marks ? "" : " tabindex=-1", listed->number,
                  cause_name(incident->culprit.cause), x_of(plot->report, incident->place),
                  incident->culprit.cause == CAUSE_ERROR ? " error" : "", TOP, TOP - 1, TOP, BOTTOM);
}

static void write_marks(const struct plot *plot)
{
    array_for_each(listed, plot->incidents) {
        if (heads_entry(listed) && listed->rank < MARKED_ENTRIES)
            write_mark(plot, listed);
    }
}

static double y_of_step(const struct scale *scale, const struct line *line, size_t step)
{
    return y_of(scale, scale->logarithmic ? log10(line->values[step]) : line->values[step]);
}

static void write_linked_dots(const struct plot *plot, const struct line *line, const struct scale *scale)
{
    for (size_t i = 0; i < value_count(plot, plot->report); i++) {
        double from = x_of(plot->report, (double)i * plot->step_ns),
               to = x_of(plot->report, (i + 1.0) * plot->step_ns);

        if (line->incidents[i])
            output_printf(plot->output,
                          "<a href='#incident-%zu' tabindex=-1 aria-label='incident %zu'>"
                          "<circle class='stall c%zu' cx=%.2f%% cy=%.1f r=3 data-step=%zu /></a>\n",
                          line->incidents[i], line->incidents[i], line->colour, (from + to) / 2,
                          y_of_step(scale, line, i), i);
    }
}

static void write_line(const struct plot *plot, const struct line *line, const struct scale *scale,
                       const struct report *report, struct output *output)
{
    size_t count = value_count(plot, report);

    output_printf(output, "<path class='%s c%zu' d='", line->dotted ? "dots" : "line", line->colour);
    for (size_t i = 0; i < count; i++) {
        double y = y_of_step(scale, line, i);
        double from = x_of(report, (double)i * plot->step_ns), to = x_of(report, (i + 1.0) * plot->step_ns);

        if (isnan(y))
            continue;
        if (line->dotted)
            output_printf(output, "M%.2f %.1fh0", (from + to) / 2, y);
        else
            output_printf(output, "%c%.2f %.1fH%.2f", i && !isnan(line->values[i - 1]) ? 'L' : 'M', from, y,
                          to);
    }
    write_marked_up(output, "' data-name='", line->name, "' data-values='");
    for (size_t i = 0; i < count; i++)
        output_printf(output, "%s,", isnan(line->values[i]) ? "" : format_figure(line->values[i]).text);
    output_printf(output, "'/>\n");
}

/* Writes nothing if it has no values. */
static void plot_write(const struct plot *plot)
{
    const struct report *report = plot->report;
    struct output *output = plot->output;
    const struct line *end = plot->lines + plot->line_count;
    struct scale scale;

    if (!find_scale(&scale, plot, value_count(plot, report)))
        return;
    output_printf(output, "<figure class=plot><figcaption><b>%s</b>, %s", plot->title, plot->subtitle);
    for (const struct line *line = plot->lines; line < end; line++) {
        output_printf(output, " <span class='key c%zu'>", line->colour);
        write_marked_up(output, "", line->name, "</span>");
    }
    output_printf(output,
                  "</figcaption>\n<svg height=%d tabindex=0 role=group aria-label='%s over time' "
                  "data-unit='%s' data-step=%.8f data-times='",
                  BOTTOM + AXIS_HEIGHT, plot->title, plot->unit, (double)plot->step_ns / report->length_ns);
    write_step_times(plot);
    output_printf(output, "'>\n");
    write_scale(&scale, output);
    write_time_axis(report, output);
    write_marks(plot);
    output_printf(output, "<svg class=lines viewBox='0 0 100 %d' preserveAspectRatio=none>\n",
                  BOTTOM + AXIS_HEIGHT);
    for (const struct line *line = plot->lines; line < end; line++)
        write_line(plot, line, &scale, report, output);
    output_printf(output, "</svg>\n");
    for (const struct line *line = plot->lines; line < end; line++)
        write_linked_dots(plot, line, &scale);
    output_printf(output, "<line class=cursor y1=%d y2=%d visibility=hidden /></svg></figure>\n", TOP,
                  BOTTOM);
}

static void begin_plot(struct plot *plot, const char *title, const char *subtitle, const char *unit,
                       size_t bins_per_step)
{
    *plot = (struct plot){.report = plot->report,
                          .output = plot->output,
                          .incidents = plot->incidents,
                          .bins_per_step = bins_per_step,
                          .title = title,
                          .subtitle = subtitle,
                          .unit = unit,
                          .step_ns = bins_per_step * charts_bin_ns(plot->report->charts),
                          .from_zero = true};
}

static struct line *add_line(struct plot *plot, const char *name, size_t colour)
{
    struct line *line = &plot->lines[plot->line_count++];

    line->name = name;
    line->colour = colour;
    return line;
}

static struct bin bin_at(const struct plot *plot, const void *subject, size_t step)
{
    const struct series *series = charts_find(plot->report->charts, subject);
    struct bin bin = {0};

    for (size_t i = step * plot->bins_per_step;
         series && i < MIN(BIN_COUNT, (step + 1) * plot->bins_per_step); i++)
        bin_merge(&bin, &series->bins[i]);
    return bin;
}

/* The last step is cut short by the end, and says nothing if little of it is left. */
static double length_of_step(const struct plot *plot, size_t step)
{
    uint64_t whole = plot->step_ns, left = elapsed(step * whole, plot->report->length_ns);

    return left < whole / 2 ? NAN : (double)MIN(whole, left);
}

/* A dot is the slowest task of its step, so it leads to an incident only if it is this task. */
static void link_dot(const struct plot *plot, struct line *line, const struct listed_incident *listed,
                     struct span task)
{
    const struct incident *incident = listed->incident;
    size_t step = (incident->place + task.from - incident->culprit.time) / plot->step_ns;

    if (step < BIN_COUNT && !line->incidents[step] &&
        fabs(line->values[step] * NS_PER_MS - span_length(task)) < NS_PER_US)
        line->incidents[step] = listed->number;
}

static void link_dots(const struct plot *plot, struct line *line, const struct model *model)
{
    array_for_each(listed, plot->incidents) {
        const struct anomaly *culprit = &listed->incident->culprit;

        if (culprit->cause == CAUSE_GAP || culprit->cause == CAUSE_FRAME)
            continue;
        if (culprit->task.model == model)
            link_dot(plot, line, listed, culprit->task.span);
        array_for_each(delayed, &listed->incident->delayed) {
            if (delayed->model == model)
                link_dot(plot, line, listed, delayed->span);
        }
    }
}

static void plot_models(struct plot *plot, bool as_rate)
{
    report_for_each_model(model, plot->report) {
        if (plot->line_count == COLOUR_COUNT)
            break;

        struct line *line = add_line(plot, model->name, colour_of(plot->report, model->name));
        line->dotted = !as_rate;
        for (size_t step = 0; step < BIN_COUNT; step++) {
            struct bin bin = bin_at(plot, model, step);

            if (as_rate)
                line->values[step] = (double)bin.count * NS_PER_S / length_of_step(plot, step);
            else
                line->values[step] = bin.count ? bin.most / NS_PER_MS : NAN;
        }
        if (!as_rate)
            link_dots(plot, line, model);
    }
    plot->logarithmic = !as_rate;
    plot_write(plot);
}

static void plot_frames(struct plot *plot, bool as_drops)
{
    report_for_each_pipeline(pipeline, plot->report)
    {
        if (plot->line_count == COLOUR_COUNT || pipeline->source == FRAME_FROM_LOOP)
            continue; /* a loop would repeat its models' chart */

        struct line *line = add_line(plot, pipeline->name, COLOUR_COUNT - 1 - plot->line_count);
        line->dotted = !as_drops;
        for (size_t step = 0; step < BIN_COUNT; step++) {
            struct bin bin = bin_at(plot, as_drops ? (const void *)&pipeline->skipped : pipeline, step);
            double ms = bin.count ? bin.most / NS_PER_MS : NAN;

            line->values[step] = as_drops ? bin.sum * NS_PER_S / length_of_step(plot, step) : ms;
        }
        array_for_each(listed, plot->incidents) {
            if (!as_drops && listed->incident->frame.check.pipeline == pipeline)
                link_dot(plot, line, listed, listed->incident->frame.span);
        }
    }
    plot->logarithmic = !as_drops;
    plot_write(plot);
}

/* A value holds until the next reading only if that comes in time. Otherwise nobody read the sensor. */
static void fill_readings(const struct plot *plot, struct line *line, const struct sensor *sensor)
{
    uint64_t lasts_ns = sensor->kind == SENSOR_TEMPERATURE ? TEMPERATURE_LASTS_NS : SENSOR_READING_LASTS_NS;
    size_t next = value_count(plot, plot->report);

    for (size_t step = next; step-- > 0;) {
        struct bin bin = bin_at(plot, sensor, step);

        line->values[step] = !bin.count ? NAN : sensor_is_clock(sensor) ? bin.least : bin.most;
        if (!bin.count)
            continue;
        if ((next - step - 1) * plot->step_ns < lasts_ns) {
            while (--next > step)
                line->values[next] = bin.last;
        }
        next = step;
    }
}

static void add_sensors(struct plot *plot, enum sensor_kind first, enum sensor_kind last)
{
    array_for_each(entry, &plot->report->sensors.list) {
        const struct sensor *sensor = *entry;

        if (sensor->kind >= first && sensor->kind <= last && plot->line_count < LINE_COUNT_LIMIT)
            fill_readings(plot,
                          add_line(plot, sensor->name, COLOUR_COUNT - 1 - plot->line_count % COLOUR_COUNT),
                          sensor);
    }
}

static void plot_load(struct plot *plot)
{
    for (int core = 0; core < CORE_LIMIT; core++) {
        const struct core_use *use = &plot->report->cores.use[core];
        char name[24];

        if (!use->seen)
            continue;
        snprintf(name, sizeof(name), "core %d", core);

        struct line *line = add_line(plot, name_from(name), COLOUR_COUNT - 1 - core);
        for (size_t step = 0; step < BIN_COUNT; step++) {
            double percent = 100 * bin_at(plot, use, step).sum / length_of_step(plot, step);

            line->values[step] = percent > 100 ? 100 : percent;
        }
    }
    add_sensors(plot, SENSOR_OTHER, SENSOR_OTHER);
    plot_write(plot);
}

static void plot_memory(struct plot *plot)
{
    const struct report *report = plot->report;

    for (size_t i = 0; i < MIN(report->memory.list.count, COLOUR_COUNT); i++) {
        const struct process_memory *process = report->memory.list.items[i];
        struct line *line = add_line(plot, process_label(report, process->pid), COLOUR_COUNT - 1 - i);
        uint64_t end = report->capture_count == 1 ? elapsed(report->extent.from, process->ended_at) : 0;
        double held = NAN;

        for (size_t step = 0; step < BIN_COUNT; step++) {
            struct bin bin = bin_at(plot, process, step);

            line->values[step] = (bin.count ? bin.most : step * plot->step_ns < end ? held : NAN) / (1 << 20);
            held = bin.count ? bin.last : held;
        }
    }
    plot_write(plot);
}

/* The table's rate counts every task, and the chart's only those with a latency. */
static const char *rate_subtitle(const struct report *report)
{
    report_for_each_model(model, report) {
        if (model->counters.latency.count < model->counters.tasks)
            return "tasks a second, of those with a result";
    }
    return "tasks a second";
}

void write_over_time(const struct report *report, struct output *output)
{
    if (!report->length_ns)
        return;

    struct plot *plot = allocate(sizeof(*plot));
    listed_incidents incidents = list_incidents(report);
    size_t bins = report->length_ns / charts_bin_ns(report->charts) + 1;
    size_t steps = MAX(LEAST_STEPS, report->tasks / TASKS_PER_STEP), wide = (bins + steps - 1) / steps;
    plot->report = report;
    plot->output = output;
    plot->incidents = &incidents;
    output_printf(output, "<section id=over-time><h2>Over time</h2>\n");
    begin_plot(plot, "Frame latency", "the worst of each moment, ms", "ms", 1);
    plot->tabs_to_marks = !report->tasks;
    plot_frames(plot, false);
    begin_plot(plot, "Dropped frames", "a second", "frames/s", wide);
    if (report_dropped_frames(report))
        plot_frames(plot, true);
    begin_plot(plot, "Latency", "the worst of each moment, ms", "ms", 1);
    plot->tabs_to_marks = true;
    plot_models(plot, false);
    begin_plot(plot, "Rate", rate_subtitle(report), "tasks/s", wide);
    plot_models(plot, true);
    begin_plot(plot, "Load", "% busy", "%", wide);
    plot_load(plot);
    begin_plot(plot, "Shared memory", "MB", "MB", 1);
    plot_memory(plot);
    begin_plot(plot, "Clocks", "MHz", "MHz", 1);
    add_sensors(plot, SENSOR_BPU_CLOCK, SENSOR_CPU_CLOCK);
    plot_write(plot);
    begin_plot(plot, "Temperature", "&deg;C", "&deg;C", 1);
    add_sensors(plot, SENSOR_TEMPERATURE, SENSOR_TEMPERATURE);
    plot->from_zero = false;
    plot_write(plot);
    output_printf(output, "</section>\n");
    free(incidents.items);
    free(plot);
}
