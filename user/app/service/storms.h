/* Rate limiting. A storm is repeated incidents of one kind and model; it gets fewer and fewer traces. */
#pragma once

#include "app/service/alarm.h"
#include "app/service/folder.h"

#define STORM_LIMIT (SPARED_LIMIT - 1)

struct storm {
    const char *model;
    enum trigger trigger;
    bool of_long_stalls; /* these form a storm of their own, with more traces */
    uint64_t latest, incidents, untraced, traces;
    uint64_t worst_ns, held_until;
    uint64_t first_trace; /* its file's number, or 0 */
    uint64_t batch;       /* the latest that has one of its incidents */
};

/* All zeros has no storms. A batch is the incidents that share a trace; batches are numbered from 1. */
struct storms {
    struct storm list[STORM_LIMIT];
    size_t count;
};

/* Counts the alarm in its storm. */
struct storm *storms_add(struct storms *storms, const struct alarm *alarm);
bool storm_deserves_trace(const struct storm *storm, const struct alarm *alarm);
void storm_join_batch(struct storm *storm, const struct alarm *alarm, uint64_t batch);

/* A batch is closed, and its trace is about to be written. */
void storms_close_batch(struct storms *storms, uint64_t batch, uint64_t now);
/* That trace now has this number. */
void storms_note_trace(struct storms *storms, uint64_t batch, uint64_t number);
struct spared storms_first_traces(const struct storms *storms);
/* Ends every pause, and starts counting traces anew. */
void storms_resume(struct storms *storms);
/* Ends those with no incident since `time`, and says how many incidents each had. */
void storms_end_before(struct storms *storms, uint64_t time);
