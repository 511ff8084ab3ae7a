/* A model's latencies. Both axes are logarithmic where need be, so that one stall in a million shows. */
#include <math.h>

#include "analysis/html/sections.h"
#include "lib/base/units.h"

#define COLUMNS 48
#define WIDTH 360
#define MARGIN 28
#define TOP 26
#define HEIGHT 100
/* The histogram's own buckets are up to 1/128 wide, and a column should hold a few. */
#define LEAST_RATIO 2.2

struct axis {
    double low, ratio;
};

static double value_at(struct axis axis, double share)
{
    return axis.low * pow(axis.ratio, share);
}

static double x_at(double share)
{
    return MARGIN + (WIDTH - 2 * MARGIN) * share;
}

static void count_columns(const struct histogram *histogram, struct axis axis, uint64_t counts[COLUMNS])
{
    uint64_t rest = histogram->count;

    for (int i = 0; i < COLUMNS; i++) {
        uint64_t above =
            i + 1 < COLUMNS ? histogram_count_from(histogram, value_at(axis, (i + 1.0) / COLUMNS)) : 0;

        counts[i] = rest - above;
        rest = above;
    }
}

static void write_columns(const struct histogram *histogram, struct axis axis, struct output *output)
{
    uint64_t counts[COLUMNS], most = 1;

    count_columns(histogram, axis, counts);
    for (int i = 0; i < COLUMNS; i++)
        most = MAX(most, counts[i]);
    for (int i = 0; i < COLUMNS; i++) {
        double share = (double)i / COLUMNS, height = HEIGHT * log1p(counts[i]) / log1p(most);

        if (counts[i])
            output_printf(
                output, "<rect x=%.1f y=%.1f width=%.1f height=%.1f><title>%s from %s</title></rect>\n",
                x_at(share), TOP + HEIGHT - height, x_at(1.0 / COLUMNS) - MARGIN - 1, height,
                format_counted(counts[i], "task", "tasks").text, format_time(value_at(axis, share)).text);
    }
}

static void write_percentile(const struct histogram *histogram, struct axis axis, unsigned percent, int top,
                             struct output *output)
{
    double x =
        x_at(log(MAX(axis.low, histogram_percentile(histogram, percent)) / axis.low) / log(axis.ratio));

    output_printf(output, "<path class=rank d='M%.1f %dV%d'/><text x=%.1f y=%d>p%u</text>\n", x, top,
                  TOP + HEIGHT, x + 3, top + 9, percent);
}

void write_histogram(const struct histogram *histogram, struct output *output)
{
    if (!histogram->count)
        return;

    double low = MAX(histogram->min, 1), ratio = MAX(histogram->max, 1) / low;
    struct axis axis = {.ratio = MAX(ratio * 1.1, LEAST_RATIO)};
    axis.low = low / sqrt(axis.ratio / ratio);
    output_printf(output,
                  "<figure class=histogram><figcaption><b>Latency</b>, tasks on a log scale</figcaption>\n"
                  "<svg viewBox='0 0 %d %d' role=img aria-label='A histogram of the latency'>\n<path "
                  "class=grid d='M%d %dH%d'/>\n",
                  WIDTH, TOP + HEIGHT + 18, MARGIN, TOP + HEIGHT, WIDTH - MARGIN);
    write_columns(histogram, axis, output);
    write_percentile(histogram, axis, 50, 0, output);
    write_percentile(histogram, axis, 99, TOP / 2, output);
    for (int i = 0; i <= 4; i++)
        output_printf(output, "<text class=middle x=%.1f y=%d>%s</text>\n", x_at(i / 4.0), TOP + HEIGHT + 14,
                      format_time(value_at(axis, i / 4.0)).text);
    output_printf(output, "</svg></figure>\n");
}
