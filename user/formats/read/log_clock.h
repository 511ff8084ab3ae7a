/* The wall clock of a vendor's log, from the dates that stand before its events. */
#pragma once

#include "formats/read/fields.h"

/* All zeros knows nothing. */
struct log_clock {
    bool known;
    uint64_t lines;
    int64_t offset_ns; /* local time, as if it were UTC, less the events' time */
};

void log_clock_learn(struct log_clock *clock, struct token prefix, uint64_t time);
/* Since 1970; 0 if unknown. */
uint64_t log_clock_at(const struct log_clock *clock, uint64_t time);
