/* Times, sizes and counts as people write them. */
#pragma once

#include "lib/base/common.h"

/* Seconds, or a number with ns, us, ms, s, m, h or d. */
bool parse_duration(const char *text, uint64_t *ns);
/* Bytes, or a number with K, M or G (powers of 1024), optionally followed by B or iB. */
bool parse_size(const char *text, uint64_t *bytes);
/* A whole decimal number from `least` to `most`. */
bool parse_integer(const char *text, int64_t least, int64_t most, int64_t *value);
/* ISO 8601, as in 2026-03-01T14:02:31.5+08:00; local time if it has no offset. The seconds may be left out.
 */
bool parse_wall_clock(const char *text, uint64_t *epoch_ns);

/* Returned by value, so that `format_count(n).text` works as an argument. */
struct short_text {
    char text[40];
};

struct short_text format_count(uint64_t count);         /* 1,188 */
struct short_text format_size(uint64_t bytes);          /* 1.6 MB */
struct short_text format_wall_clock(uint64_t epoch_ns); /* ISO 8601, local, with microseconds and offset */

struct short_text format_figure(double value);           /* three digits or so: 0.25, 8.1, 205 */
struct short_text format_time(double ns);                /* 250 us, 8.1 ms, 2.5 s */
struct short_text format_percent(double percent);        /* 38%, 0.4% */
struct short_text format_time_of_day(uint64_t epoch_ns); /* 14:02:31.204 */
struct short_text format_counted(uint64_t count, const char *one, const char *many); /* 1,188 tasks */

static inline double percent_of(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

/* The kernel's CLOCK_MONOTONIC, as in BPF and perf events, even if we are in a time namespace. */
uint64_t monotonic_ns(void);
/* How far the clock of our time namespace is ahead of that. */
int64_t monotonic_offset_ns(void);
uint64_t wall_clock_ns(void);
