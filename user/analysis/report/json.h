/* The report for scripts, and the pieces of it that `top --json` shares. */
#pragma once

#include "analysis/report/state.h"
#include "lib/base/json_writer.h"

/* After ITEM_END. */
void report_print_json(const struct report *report, FILE *to);

/* The members `models` and `cores`. */
void json_statistics(struct json_writer *json, const struct report *report);
void json_incident(struct json_writer *json, const char *key, const struct incident *incident);
