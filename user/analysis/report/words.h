/* Numbers and sentences, as reports spell them. */
#pragma once

#include <stdio.h>

#include "lib/base/units.h"

#define PAGE_WIDTH 80

struct short_text format_figure(double value);           /* three digits or so: 0.25, 8.1, 205 */
struct short_text format_time(double ns);                /* 250 us, 8.1 ms, 2.5 s */
struct short_text format_percent(double percent);        /* 38%, 0.4% */
struct short_text format_time_of_day(uint64_t epoch_ns); /* 14:02:31.204 */
struct short_text format_counted(uint64_t count, const char *one, const char *many); /* 1,188 tasks */

/* Adds to a text from malloc, or to NULL. */
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2);

/* Users' text may be in these. Prints it folded, from `column` on; later lines start at `indent`. */
void print_folded(FILE *to, const char *text, size_t column, size_t indent);
/* The same after a label, for a text from malloc; nothing for NULL. */
void print_and_free(FILE *to, const char *label, char *text);
/* Prints it in exactly `width` columns, with the middle left out if need be. */
void print_cell(FILE *to, const char *text, size_t width);
size_t printed_width(const char *text);

static inline double percent_of(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}
