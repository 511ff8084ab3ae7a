/* A report as one HTML file that needs no network. Its size does not grow with the number of tasks. */
#pragma once

#include "analysis/report/report.h"
#include "lib/base/output.h"

/* After ITEM_END, for a report made with the option `charts`. */
void html_write_report(const struct report *report, struct output *output);
