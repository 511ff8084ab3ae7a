/* --stacks: a stage that samples beside a capture, and adds a flame graph for each phase before its end. */
#pragma once

#include "lib/perf/selection.h"
#include "model/item.h"

/* Takes over `selection`. Passes every item on to `next`. On failure, prints why and returns NULL. */
struct sink *phase_profile_open(struct selection selection, struct sink *next);
/* Takes NULL. */
void phase_profile_close(struct sink *sink);
