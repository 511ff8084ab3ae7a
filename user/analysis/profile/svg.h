/* A flame graph. It is a whole picture without its script, which adds zooming and searching. */
#pragma once

#include "analysis/profile/profile.h"
#include "lib/base/output.h"

/* One <svg> element, good as a file and, any number of times, inside HTML. */
void svg_write(struct profile *profile, struct output *output);
