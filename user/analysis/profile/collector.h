/* Makes profiles of records, live or saved, and says what they show. */
#pragma once

#include "analysis/profile/phase_filter.h"
#include "analysis/profile/place.h"
#include "lib/base/output.h"

/* All zeros is an empty one. */
struct collector {
    struct profile_source source;
    struct output *archive; /* gets the records too; may be NULL */

    bool with_idle_threads; /* of the runtime, off the CPU */

    struct profile whole;
    struct profile phases[PHASE_COUNT]; /* complete after RECORD_END, if the sampling `has_phases` */

    struct builder builder;
    struct phase_filter *filter;
    struct place_cache places;
    uint64_t idle_ns; /* that was left out */
};

/* A record_handler, whose context is the collector. */
void collector_take(void *context, const struct profile_record *record,
                    const struct thread_snapshot *snapshot);
/* Reads an archive, or folded stacks, whose weights `off_cpu` tells. Says why it fails. */
bool collector_load(struct collector *collector, const char *path, bool off_cpu);
void collector_clear(struct collector *collector);

/* Gives one of the collector's profiles its title and subtitle. */
void collector_set_titles(struct profile *profile, const struct collector *collector);
/* Warns of lost samples, truncated stacks and an empty profile. */
void collector_warn(const struct collector *collector);
