/*
 * Sorts samples by the phases that they fall into. A phase is known only once its task is over, and a
 * sleep only once it ends, so both are held for a while.
 */
#pragma once

#include "analysis/profile/builder.h"
#include "analysis/profile/profile.h"

struct sieve;

/* Adds to `profiles`, whose `off_cpu` must be set before the first sample. */
struct sieve *sieve_new(struct profile profiles[PHASE_COUNT]);
/* Sorts what is still held first. */
void sieve_free(struct sieve *sieve);

void sieve_add_sample(struct sieve *sieve, const struct stack_sample *sample);
void sieve_add_phase(struct sieve *sieve, const struct profile_record *record);
