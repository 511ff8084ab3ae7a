/* The parts of the page; html.c lists them in order. */
#pragma once

#include "analysis/report/state.h"
#include "lib/base/output.h"

/*
 * Charts and timelines stretch with the page while their text keeps its size, so they give x in percent.
 * These are their least widths in pixels, on a phone and where page.css shows the class `wide`.
 */
#define NARROW_WIDTH 270
#define WIDE_WIDTH 640
#define CHARACTER_WIDTH 6.5

#define COLOUR_COUNT 8

void write_over_time(const struct report *report, struct output *output);
void write_incidents(const struct report *report, struct output *output);
void write_models_table(const struct report *report, struct output *output);
void write_model_details(const struct report *report, struct output *output);
void write_topics(const struct report *report, struct output *output);
void write_probes(const struct report *report, struct output *output);
void write_stacks(const struct report *report, struct output *output);
void write_timeline(const struct report *report, const struct incident *incident, struct output *output);
void write_histogram(const struct histogram *histogram, struct output *output);

/* 1, 2 or 5 times a power of ten, so that `range` has at most `steps` of it. */
double round_step(double range, unsigned steps);
/* The class of a label on a time axis: a phone has room for only some. `spacing` is in percent. */
const char *tick_class(int64_t index, double spacing, size_t characters);
/* The number of the CSS class that colours a model, the same all over the page. */
size_t colour_of(const struct report *report, const char *name);
/* The head, with the style sheet. */
void write_page_start(const char *title, struct output *output);
/* Writes users' text between two pieces of markup. */
void write_marked_up(struct output *output, const char *before, const char *text, const char *after);
