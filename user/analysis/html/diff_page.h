/* A comparison as one HTML page that needs nothing else. */
#pragma once

#include "analysis/diff/diff.h"
#include "lib/base/output.h"

void html_write_diff(const struct comparison *comparison, struct output *output);
