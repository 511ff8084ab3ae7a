/* Statistics, findings and incidents of a stream of items, in memory that does not grow with it. */
#pragma once

#include <stdio.h>

#include "lib/base/output.h"
#include "model/item.h"

struct incident;

/* An end of the time to report on. All zeros is none. */
struct moment {
    enum {
        MOMENT_NONE,
        MOMENT_SINCE_START,
        MOMENT_TIME_OF_DAY, /* local */
        MOMENT_SINCE_1970
    } kind;
    uint64_t ns;
};

/* All zeros are the defaults. */
struct report_options {
    struct moment from, to;
    const char *model;    /* only this one */
    uint64_t deadline_ns; /* tasks that take longer are counted, and are incidents */
    bool whole_runs;      /* for `top`: a run counts in full, even if it began before the interval */
    bool charts;          /* also keep what the HTML page draws */

    /* Gets each task that the options select. `wall_clock_ns` is of its start, or 0. */
    void (*on_task)(void *context, const struct task *task, uint64_t wall_clock_ns);
    /* With this set, ITEM_TICK drives the search, and each incident comes 1 or 2 s after its end. */
    void (*on_incident)(void *context, const struct incident *incident);
    void *context;
};

struct report *report_new(const struct report_options *options); /* NULL: defaults */
/* After ITEM_END it takes another capture, from its ITEM_START on, as part of the same report. */
struct sink *report_sink(struct report *report);
void report_free(struct report *report);

/* After ITEM_END: the headline, findings, models, cores, the board and the worst incidents. */
void report_print_text(struct report *report, FILE *to);
/* The same, with each model's statuses and steps, and more incidents. */
void report_print_details(struct report *report, FILE *to);
void report_print_json(const struct report *report, FILE *to);
/* Only the models, the cores and the board. */
void report_print_statistics(const struct report *report, FILE *to);

/* CSV has a row for each task, and the trace's keys as column names. An unknown value is an empty cell. */
void csv_write_header(struct output *output);
/* `wall_clock_ns` is of its start, or 0. */
void csv_write_task(struct output *output, const struct task *task, uint64_t wall_clock_ns);
