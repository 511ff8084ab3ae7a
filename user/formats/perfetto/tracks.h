/* Describes our rows and counters to Perfetto, as tracks with names and parents. */
#pragma once

#include "formats/layout/encoder.h"
#include "formats/perfetto/chunk.h"
#include "lib/base/table.h"

/* Zero all but `chunk` to begin. */
struct tracks {
    struct chunk *chunk;
    struct table described; /* by uuid; a process has its name, and others only mark their place */
    struct table counters;  /* their uuids, by pid and a hash of the name */
    uint64_t counters_made;
    uint64_t rows[SHORT_UUID_LIMIT]; /* the long uuid of each short one, which is a hash of it; or 0 */
    uint64_t latest[64];             /* of the described, to spare most events the table */
};

void tracks_name(struct tracks *tracks, struct track row, const char *name, enum row_kind kind);
/* These return a uuid, and describe the track if it is new. */
uint64_t tracks_row(struct tracks *tracks, struct track row);
uint64_t tracks_counter(struct tracks *tracks, uint32_t pid, const char *name, const char *unit);

void tracks_free(struct tracks *tracks);
