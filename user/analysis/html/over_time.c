/* Latency, rate, load, clocks and temperatures, on one time axis. */
#include <math.h>
#include <stdlib.h>

#include "analysis/html/plot.h"
#include "lib/base/names.h"

/* With fewer, a steady rate would look ragged. */
#define TASKS_A_STEP 25
#define LEAST_STEPS 16

struct sheet {
    const struct report *report;
    struct output *output;
    size_t bins_a_step;
    struct plot plot;
};

static void begin_plot(struct sheet *sheet, const char *title, const char *unit, size_t bins_a_step)
{
    sheet->bins_a_step = bins_a_step;
    sheet->plot = (struct plot){.title = title,
                                .unit = unit,
                                .step_ns = bins_a_step * charts_bin_ns(sheet->report->charts),
                                .from_zero = true};
}

static struct line *add_line(struct sheet *sheet, const char *name, size_t colour)
{
    struct line *line = &sheet->plot.lines[sheet->plot.line_count++];

    line->name = name;
    line->colour = colour;
    return line;
}

static struct bin bin_at(const struct sheet *sheet, const void *subject, size_t step)
{
    const struct series *series = charts_find(sheet->report->charts, subject);
    struct bin bin = {0};

    for (size_t i = step * sheet->bins_a_step; series && i < MIN(BIN_COUNT, (step + 1) * sheet->bins_a_step);
         i++)
        bin_merge(&bin, &series->bins[i]);
    return bin;
}

/* The last step is cut short by the end, and says nothing if little of it is left. */
static double length_of_step(const struct sheet *sheet, size_t step)
{
    uint64_t whole = sheet->plot.step_ns, left = elapsed(step * whole, sheet->report->length_ns);

    return left < whole / 2 ? NAN : (double)MIN(whole, left);
}

static void plot_models(struct sheet *sheet, bool as_rate)
{
    report_for_each_model(model, sheet->report) {
        if (sheet->plot.line_count == COLOUR_COUNT)
            break;

        struct line *line = add_line(sheet, model->name, colour_of(sheet->report, model->name));
        line->dotted = !as_rate;
        for (size_t step = 0; step < BIN_COUNT; step++) {
            struct bin bin = bin_at(sheet, model, step);

            if (as_rate)
                line->values[step] = (double)bin.count * NS_PER_S / length_of_step(sheet, step);
            else
                line->values[step] = bin.count ? bin.most / NS_PER_MS : NAN;
        }
    }
    sheet->plot.logarithmic = !as_rate;
    plot_write(&sheet->plot, sheet->report, sheet->output);
}

static void add_sensors(struct sheet *sheet, enum sensor_kind first, enum sensor_kind last)
{
    array_for_each(entry, &sheet->report->sensors.list) {
        const struct sensor *sensor = *entry;
        double held = NAN;

        if (sensor->kind < first || sensor->kind > last || sheet->plot.line_count == LINE_COUNT_LIMIT)
            continue;

        struct line *line =
            add_line(sheet, sensor->name, COLOUR_COUNT - 1 - sheet->plot.line_count % COLOUR_COUNT);
        for (size_t step = 0; step < BIN_COUNT; step++) {
            struct bin bin = bin_at(sheet, sensor, step);

            line->values[step] = !bin.count ? held : sensor_is_clock(sensor) ? bin.least : bin.most;
            held = bin.count ? bin.last : held;
        }
    }
}

static void plot_load(struct sheet *sheet)
{
    for (int core = 0; core < CORE_LIMIT; core++) {
        const struct core_use *use = &sheet->report->cores.use[core];
        char name[24];

        if (!use->seen)
            continue;
        snprintf(name, sizeof(name), "core %d", core);

        struct line *line = add_line(sheet, name_from(name), COLOUR_COUNT - 1 - core);
        for (size_t step = 0; step < BIN_COUNT; step++) {
            double percent = 100 * bin_at(sheet, use, step).sum / length_of_step(sheet, step);

            line->values[step] = percent > 100 ? 100 : percent;
        }
    }
    add_sensors(sheet, SENSOR_OTHER, SENSOR_OTHER);
    plot_write(&sheet->plot, sheet->report, sheet->output);
}

void write_over_time(const struct report *report, struct output *output)
{
    if (!report->length_ns)
        return;

    struct sheet *sheet = allocate(sizeof(*sheet));
    size_t bins = report->length_ns / charts_bin_ns(report->charts) + 1;
    size_t steps = MAX(LEAST_STEPS, report->tasks / TASKS_A_STEP), wide = (bins + steps - 1) / steps;
    sheet->report = report;
    sheet->output = output;
    output_printf(output, "<section id=over-time><h2>Over time</h2>\n");
    begin_plot(sheet, "Latency", "the worst of each moment, ms", 1);
    plot_models(sheet, false);
    begin_plot(sheet, "Rate", "tasks a second", wide);
    plot_models(sheet, true);
    begin_plot(sheet, "Load", "% busy", wide);
    plot_load(sheet);
    begin_plot(sheet, "Clocks", "MHz", 1);
    add_sensors(sheet, SENSOR_BPU_CLOCK, SENSOR_CPU_CLOCK);
    plot_write(&sheet->plot, report, output);
    begin_plot(sheet, "Temperature", "&deg;C", 1);
    add_sensors(sheet, SENSOR_TEMPERATURE, SENSOR_TEMPERATURE);
    sheet->plot.from_zero = false;
    plot_write(&sheet->plot, report, output);
    output_printf(output, "</section>\n");
    free(sheet);
}
