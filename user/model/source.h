/* A source is one traced thing, such as the BPU's runtime. The other stages know it only by this descriptor.
 */
#pragma once

#include "lib/base/table.h"
#include "model/probes.h"
#include "model/stream.h"

/* What a source may ask of a process while that is still there. Its answers enter the stream as notes. */
struct lookup {
    const struct event *event; /* that the process has just made */
    bool chosen;
    void *state;        /* the source's own for this process: zeros at first, and copied at a fork */
    struct table *seen; /* see lookup_is_first() */
    struct stream *notes;
    char **failure; /* may be set to a reason, from malloc, why the process will make no task */
    /* The symbol of the probed function that starts at `address`, or NULL. */
    const char *(*function_at)(const struct lookup *lookup, uint64_t address);
};

/* True once for each address, so that it is looked up once. `type` is that of the note that answers. */
bool lookup_is_first(const struct lookup *lookup, unsigned type, uint64_t address);
/* Sends a note that gives an address its name. Takes NULL. */
void lookup_send_name(const struct lookup *lookup, unsigned type, uint64_t address, bool is_guess,
                      const char *name);

struct source {
    const struct probe_set *probes;

    /* Gets each event of a live capture before it is put in order. It may be NULL. */
    void (*look_up)(const struct lookup *lookup);
    size_t lookup_state_size;
};

#define SOURCE_LIMIT 8

/* Up to a NULL. app/sources.c lists them. */
extern const struct source *const sources[];

#define for_each_source(source) for (const struct source *const *source = sources; *source; source++)
