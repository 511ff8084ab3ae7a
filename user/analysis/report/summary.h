/* The lines that the text and the page share. The caller frees each. */
#pragma once

#include "analysis/report/state.h"
#include "lib/base/units.h"

char *summary_of_capture(const struct report *report);
char *summary_of_model(const struct report *report, const struct model *model);
char *summary_of_core(const struct report *report, int core);
/* NULL without sensors. */
char *summary_of_board(const struct report *report);

/* The time of day, or else the seconds since the start. */
struct short_text incident_time(const struct report *report, const struct incident *incident);
