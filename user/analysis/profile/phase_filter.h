/*
 * Sorts samples by the phases that they fall into. A phase is known only once its task is over, and a
 * sleep only once it ends, so both are held for a while.
 */
#pragma once

#include "analysis/profile/builder.h"
#include "analysis/profile/profile.h"

struct phase_filter;

/* Adds to `profiles`, whose `off_cpu` must be set before the first sample. */
struct phase_filter *phase_filter_new(struct profile profiles[PHASE_COUNT]);
/* Sorts what is still held first. */
void phase_filter_free(struct phase_filter *filter);

void phase_filter_add_sample(struct phase_filter *filter, const struct stack_sample *sample);
void phase_filter_add_phase(struct phase_filter *filter, const struct profile_record *record);
