/* Charts of latency, rate, load, clocks and temperatures, on one time axis. */
#include <math.h>
#include <stdlib.h>

#include "analysis/html/sections.h"
#include "analysis/stats/charts.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

#define TOP 8
#define HEIGHT 84
#define BOTTOM (TOP + HEIGHT)
#define AXIS_HEIGHT 18
#define MARKED_INCIDENTS 20
#define LINE_COUNT_LIMIT 16
/* With fewer, a steady rate would look ragged. */
#define TASKS_PER_STEP 25
#define LEAST_STEPS 16

struct line {
    const char *name;
    size_t colour;
    bool dotted;              /* a dot for each value, since those between are not known */
    double values[BIN_COUNT]; /* NAN where there is none */
};

struct plot {
    const struct report *report;
    struct output *output;
    size_t bins_per_step;
    const char *title, *unit;
    uint64_t step_ns; /* of one value */
    bool from_zero, logarithmic;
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
    return PLOT_LEFT + PLOT_WIDTH * MIN(1, place / report->length_ns);
}

static void write_scale(const struct scale *scale, struct output *output)
{
    for (int i = 0; scale->low + (i - 0.01) * scale->step <= scale->high; i++) {
        double value = scale->low + i * scale->step, y = y_of(scale, value);

        output_printf(output, "<path class=grid d='M%d %.1fh%d'/><text class=end x=%d y=%.1f>%g</text>\n",
                      PLOT_LEFT, y, PLOT_WIDTH, PLOT_LEFT - 6, y + 4,
                      scale->logarithmic ? pow(10, value) : value);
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

static void write_time_axis(const struct report *report, struct output *output)
{
    uint64_t step = tick_step_ns(report->length_ns), wall_clock = wall_clock_of_axis(report);
    uint64_t zero = wall_clock ? wall_clock : elapsed(report->first.time, report->extent.from);

    for (uint64_t place = (step - zero % step) % step; place <= report->length_ns; place += step) {
        double x = x_of(report, place);

        output_printf(output, "<path class=grid d='M%.1f %dv%d'/><text class=%s x=%.1f y=%d>", x, TOP,
                      HEIGHT + 3, x > PICTURE_WIDTH - 40 ? "end" : "middle", x, BOTTOM + AXIS_HEIGHT - 3);
        if (wall_clock)
            output_printf(output, "%.*s</text>\n", step < NS_PER_S ? 12 : 8,
                          format_time_of_day(zero + place).text);
        else
            output_printf(output, "%g s</text>\n", (double)(zero + place) / NS_PER_S);
    }
}

static void write_incident_marks(const struct report *report, struct output *output)
{
    for (size_t i = 0; i < MIN(report->detector.incidents.kept.count, MARKED_INCIDENTS); i++) {
        double x = x_of(report, report->detector.incidents.kept.items[i]->place);

        output_printf(output,
                      "<a href='#incident-%zu'><path class=mark d='M%.1f %dV%dl-4 -%dh8l-4 %d'/>"
                      "<title>incident %zu</title></a>\n",
                      i + 1, x, BOTTOM, TOP, TOP - 1, TOP - 1, i + 1);
    }
}

static void write_line(const struct plot *plot, const struct line *line, const struct scale *scale,
                       const struct report *report, struct output *output)
{
    size_t count = value_count(plot, report);

    output_printf(output, "<path class='%s c%zu' d='", line->dotted ? "dots" : "line", line->colour);
    for (size_t i = 0; i < count; i++) {
        double y = y_of(scale, scale->logarithmic ? log10(line->values[i]) : line->values[i]);
        double from = x_of(report, (double)i * plot->step_ns), to = x_of(report, (i + 1.0) * plot->step_ns);

        if (isnan(y))
            continue;
        if (line->dotted)
            output_printf(output, "M%.1f %.1fh0", (from + to) / 2, y);
        else
            output_printf(output, "%c%.1f %.1fH%.1f", i && !isnan(line->values[i - 1]) ? 'L' : 'M', from, y,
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
    output_printf(output, "<figure class=plot><figcaption><b>%s</b>, %s", plot->title, plot->unit);
    for (const struct line *line = plot->lines; line < end; line++) {
        output_printf(output, " <span class='key c%zu'>", line->colour);
        write_marked_up(output, "", line->name, "</span>");
    }
    output_printf(output,
                  "</figcaption>\n<svg viewBox='0 0 %d %d' role=img aria-label='%s over time' data-left=%d "
                  "data-step=%.4f>\n",
                  PICTURE_WIDTH, BOTTOM + AXIS_HEIGHT, plot->title, PLOT_LEFT,
                  (double)PLOT_WIDTH * plot->step_ns / report->length_ns);
    write_scale(&scale, output);
    write_time_axis(report, output);
    write_incident_marks(report, output);
    for (const struct line *line = plot->lines; line < end; line++)
        write_line(plot, line, &scale, report, output);
    output_printf(output, "<path class=cursor d='M0 %dv%d' visibility=hidden /></svg></figure>\n", TOP,
                  HEIGHT);
}

static void begin_plot(struct plot *plot, const char *title, const char *unit, size_t bins_per_step)
{
    *plot = (struct plot){.report = plot->report,
                          .output = plot->output,
                          .bins_per_step = bins_per_step,
                          .title = title,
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
    }
    plot->logarithmic = !as_rate;
    plot_write(plot);
}

static void add_sensors(struct plot *plot, enum sensor_kind first, enum sensor_kind last)
{
    array_for_each(entry, &plot->report->sensors.list) {
        const struct sensor *sensor = *entry;
        double held = NAN;

        if (sensor->kind < first || sensor->kind > last || plot->line_count == LINE_COUNT_LIMIT)
            continue;

        struct line *line = add_line(plot, sensor->name, COLOUR_COUNT - 1 - plot->line_count % COLOUR_COUNT);
        for (size_t step = 0; step < BIN_COUNT; step++) {
            struct bin bin = bin_at(plot, sensor, step);

            line->values[step] = !bin.count ? held : sensor_is_clock(sensor) ? bin.least : bin.most;
            held = bin.count ? bin.last : held;
        }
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

void write_over_time(const struct report *report, struct output *output)
{
    if (!report->length_ns)
        return;

    struct plot *plot = allocate(sizeof(*plot));
    size_t bins = report->length_ns / charts_bin_ns(report->charts) + 1;
    size_t steps = MAX(LEAST_STEPS, report->tasks / TASKS_PER_STEP), wide = (bins + steps - 1) / steps;
    plot->report = report;
    plot->output = output;
    output_printf(output, "<section id=over-time><h2>Over time</h2>\n");
    begin_plot(plot, "Latency", "the worst of each moment, ms", 1);
    plot_models(plot, false);
    begin_plot(plot, "Rate", "tasks a second", wide);
    plot_models(plot, true);
    begin_plot(plot, "Load", "% busy", wide);
    plot_load(plot);
    begin_plot(plot, "Clocks", "MHz", 1);
    add_sensors(plot, SENSOR_BPU_CLOCK, SENSOR_CPU_CLOCK);
    plot_write(plot);
    begin_plot(plot, "Temperature", "&deg;C", 1);
    add_sensors(plot, SENSOR_TEMPERATURE, SENSOR_TEMPERATURE);
    plot->from_zero = false;
    plot_write(plot);
    output_printf(output, "</section>\n");
    free(plot);
}
