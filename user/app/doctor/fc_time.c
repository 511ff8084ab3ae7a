#include "app/doctor/fc_time.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stats/histogram.h"

/* The driver gives whole milliseconds, and stamps a little after our probe. */
#define TOLERANCE_NS (2 * NS_PER_MS)
#define ROW_LIMIT 256

struct row {
    uint64_t start, duration; /* ns; `start` is the middle of the driver's millisecond */
};

typedef ARRAY(struct row) row_array;

static uint64_t distance(uint64_t one, uint64_t other)
{
    return one > other ? one - other : other - one;
}

static uint64_t hand_over(const struct run *run)
{
    return run->start - run->queue_ns;
}

/* X3's driver reads the wall clock; others may not. */
static uint64_t to_monotonic(uint64_t time, uint64_t wall_clock_offset)
{
    return time >= wall_clock_offset ? time - wall_clock_offset : time;
}

/* A row is "index id:hwid group:user priority start_ms end_ms NNNus". */
static row_array parse(const char *text, uint64_t wall_clock_offset)
{
    row_array rows = {0};

    for (const char *line = text; line && rows.count < ROW_LIMIT; line = strchr(line + 1, '\n')) {
        uint64_t start_ms, duration_us;

        /* NOLINTNEXTLINE(cert-err34-c): the widths rule out overflow */
        if (sscanf(line + (*line == '\n'), "%*[0-9] %*s %*s %*s %13" SCNu64 " %*s %12" SCNu64, &start_ms,
                   &duration_us) == 2)
            *array_append(&rows) =
                (struct row){to_monotonic(start_ms * NS_PER_MS + NS_PER_MS / 2, wall_clock_offset),
                             duration_us * NS_PER_US};
        if (!*line)
            break;
    }
    return rows;
}

/* Of the runs that were handed over at about that time, the one that also ends nearest. */
static const struct run *find_run(const struct row *row, int core, const run_array *runs, bool *taken)
{
    const struct run *best = NULL;
    uint64_t least = UINT64_MAX;

    array_for_each(run, runs) {
        uint64_t early = distance(hand_over(run), row->start);
        uint64_t error = elapsed(NS_PER_MS / 2, early) + distance(run->end - hand_over(run), row->duration);

        if (run->core == core && !taken[run - runs->items] && early <= TOLERANCE_NS && error < least) {
            best = run;
            least = error;
        }
    }
    if (best)
        taken[best - runs->items] = true;
    return best;
}

static void match_rows(struct fc_comparison *result, const row_array *rows, int core, const run_array *runs)
{
    bool *taken = allocate(runs->count + 1);
    struct histogram errors = {0};
    uint64_t free_since = 0;

    array_for_each(row, rows) {
        const struct run *run = find_run(row, core, runs, taken);
        uint64_t end = row->start + row->duration;

        if (run)
            histogram_add(&errors, distance(run->end - hand_over(run), row->duration));
        /* What the first row had to wait for is no longer listed. */
        if (run && row > rows->items) {
            result->driver_core_ns += elapsed(MAX(row->start, free_since), end);
            result->our_core_ns += run->end - run->start;
        }
        free_since = MAX(free_since, end);
    }
    result->matched = errors.count;
    result->median_error_ns = histogram_percentile(&errors, 50);
    result->worst_error_ns = errors.max;
    histogram_free(&errors);
    free(taken);
}

struct fc_comparison fc_time_compare(const char *text, int core, const run_array *runs,
                                     uint64_t wall_clock_offset)
{
    row_array rows = parse(text, wall_clock_offset);
    struct histogram driver = {0}, ours = {0};

    array_for_each(row, &rows)
        histogram_add(&driver, row->duration);
    array_for_each(run, runs) {
        if (run->core == core)
            histogram_add(&ours, run->end - hand_over(run));
    }

    struct fc_comparison result = {.listed = rows.count,
                                   .driver_ns = histogram_percentile(&driver, 50),
                                   .our_ns = histogram_percentile(&ours, 50)};
    match_rows(&result, &rows, core, runs);
    histogram_free(&driver);
    histogram_free(&ours);
    free(rows.items);
    return result;
}
