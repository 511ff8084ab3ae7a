/* The doctor's report. It is printed as it grows, and kept for the bundle. */
#pragma once

#include <stdio.h>

#include "lib/base/common.h"

struct checklist {
    FILE *screen, *copy;
    char *text; /* as of the last checklist_text() */
    size_t size;
};

enum mark {
    MARK_FACT,
    MARK_OK,
    MARK_PROBLEM,
    MARK_UNKNOWN,
};

void checklist_open(struct checklist *list, FILE *screen);
void checklist_close(struct checklist *list);
const char *checklist_text(struct checklist *list);

/* Pass users' text through PRINTABLE(). */
void checklist_print(struct checklist *list, const char *format, ...) PRINTF_LIKE(2);
void checklist_section(struct checklist *list, const char *title);
void checklist_row(struct checklist *list, enum mark mark, const char *topic, const char *format, ...)
    PRINTF_LIKE(4);
/* Lines under the last row. */
void checklist_more(struct checklist *list, const char *format, ...) PRINTF_LIKE(2);

struct problem {
    const char *topic, *state;
    const char *lost, *fix; /* may have several lines */
};

void checklist_problem(struct checklist *list, const struct problem *problem);
/* A row that says `fine` if `is_ok`, and otherwise the problem. */
void checklist_check(struct checklist *list, bool is_ok, const char *fine, const struct problem *problem);
