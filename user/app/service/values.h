/* The kinds of value that a setting can have. */
#pragma once

#include "lib/base/common.h"

struct value_type {
    bool (*parse)(const char *text, void *field);
    const char *expected;
};

extern const struct value_type switch_value;                                 /* bool */
extern const struct value_type path_value;                                   /* const char *; NULL is off */
extern const struct value_type limit_value;                                  /* struct limit */
extern const struct value_type window_value, optional_time, interval_value;  /* uint64_t */
extern const struct value_type memory_value, file_size_value, reserve_value; /* uint64_t */

/* yes, true, on or 1, or their opposites. */
bool parse_switch(const char *text, bool *on);
