/* One chart of lines over the report's time axis. */
#pragma once

#include "analysis/html/sections.h"
#include "analysis/stats/charts.h"

#define LINE_COUNT_LIMIT 16

struct line {
    const char *name;
    size_t colour;
    bool dotted;              /* a dot for each value, since those between are not known */
    double values[BIN_COUNT]; /* NAN where there is none */
};

struct plot {
    const char *title, *unit;
    uint64_t step_ns; /* of one value */
    bool from_zero, logarithmic;
    size_t line_count;
    struct line lines[LINE_COUNT_LIMIT];
};

/* Writes nothing if it has no values. */
void plot_write(const struct plot *plot, const struct report *report, struct output *output);
