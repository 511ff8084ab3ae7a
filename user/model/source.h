/* A source is one traced thing, such as the BPU's runtime. The other stages know it only by this descriptor.
 */
#pragma once

#include "lib/base/table.h"
#include "model/probes.h"
#include "model/stream.h"

/* What a source may ask of a process while that is still there. Its answers enter the stream as notes. */
struct lookup {
    const struct event *event; /* that the process has just made */
    /*
     * The time for a note of what does not change. Each CPU and thread hands over its events by itself, so
     * earlier events that need the note may still come.
     */
    uint64_t since;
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
/* Sends the name of the probed function at `address`, the first time that it is asked for. */
void lookup_send_function_name(const struct lookup *lookup, uint64_t address);

struct decoder;
struct live_process;
struct live_thread;
struct sink;

struct source {
    const struct probe_set *probes;

    /* Gets each event of its `types` in a live capture, before that is put in order. It may be NULL. */
    void (*look_up)(const struct lookup *lookup);
    size_t lookup_state_size;

    /* Decoding; see model/decoder/state.h. The source gets the events and notes of these types, in order. */
    struct type_range {
        uint8_t first, last;
    } types[8];
    size_t decoder_state_size, process_state_size, thread_state_size;
    void (*take_event)(struct live_process *process, struct live_thread *thread, const struct event *event);
    /* It is needed only if `types` has notes. */
    void (*take_note)(struct decoder *decoder, const struct event *event);

    /* Each of the rest may be NULL. */
    void (*begin_process)(struct live_process *process, bool seen_from_start);
    /* It ended at `time`. Sends and frees what the source holds, and returns how many tasks had no result. */
    uint32_t (*end_process)(struct live_process *process, uint64_t time);
    /* Some of the process's events up to now may be missing. */
    void (*note_gap)(struct live_process *process);
    /* Time has passed: first for the decoder, then for each process. `expires` is set once a second. */
    void (*tick)(struct decoder *decoder);
    void (*tick_process)(struct live_process *process, bool expires);
    /* Sends what has begun and not ended; see decoder_show_live_tasks(). */
    void (*show_live)(struct live_process *process, struct sink *sink);
    /* Frees what its state in the decoder points to. */
    void (*end_decoder)(struct decoder *decoder);
};

#define SOURCE_LIMIT 8

/* Up to a NULL. app/sources.c lists them. */
extern const struct source *const sources[];

/* NOLINTBEGIN(bugprone-macro-parentheses): `source` is declared */
#define for_each_source(source) for (const struct source *const *source = sources; *source; source++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The place in `sources` of the one that has the event's type in its `types`, or NULL. */
static inline const struct source *const *source_of_event(const struct event *event)
{
    extern const struct source *const *sources_by_type[EVENT_RETURN];
    unsigned type = event_is_note(event) ? event->type : event->type & ~EVENT_RETURN;

    return type < EVENT_RETURN ? sources_by_type[type] : NULL;
}

static inline size_t source_index(const struct source *source)
{
    size_t index = 0;

    while (sources[index] != source)
        index++;
    return index;
}
