/* The doctor's report. It is printed as it grows, and kept for the bundle. */
#pragma once

#include <stdio.h>

#include "lib/base/common.h"

struct sheet {
    FILE *screen, *copy;
    char *text; /* as of the last sheet_text() */
    size_t size;
};

enum mark {
    MARK_FACT,
    MARK_OK,
    MARK_LACK,
    MARK_UNKNOWN,
};

void sheet_open(struct sheet *sheet, FILE *screen);
void sheet_close(struct sheet *sheet);
const char *sheet_text(struct sheet *sheet);

/* Pass users' text through PRINTABLE(). */
void sheet_print(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
void sheet_section(struct sheet *sheet, const char *title);
void sheet_row(struct sheet *sheet, enum mark mark, const char *topic, const char *format, ...)
    PRINTF_LIKE(4);
/* Lines under the last row. */
void sheet_more(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);

struct lack {
    const char *topic, *state;
    const char *lost, *mend; /* may have several lines */
};

void sheet_lack(struct sheet *sheet, const struct lack *lack);
/* A row that says `fine` if all is well, and otherwise the lack. */
void sheet_check(struct sheet *sheet, bool is_well, const char *fine, const struct lack *lack);
