#include "analysis/stats/charts.h"

#include <stdlib.h>

#include "analysis/stats/coverage.h"

void bin_merge(struct bin *bin, const struct bin *later)
{
    if (!later->count)
        return;
    bin->least = bin->count ? MIN(bin->least, later->least) : later->least;
    bin->most = bin->count ? MAX(bin->most, later->most) : later->most;
    bin->last = later->last;
    bin->sum += later->sum;
    bin->count += later->count;
}

static void halve(struct series *series)
{
    for (size_t i = 1; i < BIN_COUNT; i++) {
        struct bin moved = series->bins[i];

        series->bins[i] = (struct bin){0};
        bin_merge(&series->bins[i / 2], &moved);
    }
}

void charts_reach(struct charts *charts, uint64_t place)
{
    for (; place / charts_bin_ns(charts) >= BIN_COUNT; charts->doublings++) {
        array_for_each(series, &charts->series)
            halve(*series);
    }
}

struct series *charts_find(const struct charts *charts, const void *subject)
{
    array_for_each(series, &charts->series) {
        if ((*series)->subject == subject)
            return *series;
    }
    return NULL;
}

void charts_add_value(struct charts *charts, const void *subject, uint64_t place, double value)
{
    struct series *series = charts_find(charts, subject);

    if (!series) {
        series = *array_append(&charts->series) = allocate(sizeof(*series));
        series->subject = subject;
    }
    charts_reach(charts, place);
    bin_merge(&series->bins[place / charts_bin_ns(charts)], &(struct bin){value, value, value, value, 1});
}

void charts_add_busy(struct charts *charts, const void *core, struct span places)
{
    charts_reach(charts, places.to);
    for (uint64_t width = charts_bin_ns(charts), next; places.from < places.to; places.from = next) {
        next = places.from + MIN(span_length(places), width - places.from % width);
        charts_add_value(charts, core, places.from, next - places.from);
    }
}

void charts_free(struct charts *charts)
{
    array_for_each(series, &charts->series)
        free(*series);
    free(charts->series.items);
}
