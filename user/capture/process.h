/* A process that is chosen or that hit a probe, and the probed files that it has mapped. */
#pragma once

#include "capture/probes/files.h"
#include "capture/switches.h"
#include "model/source.h"

struct probed_mapping {
    uint64_t start, end, offset;
    struct probed_file *file;
};

struct process {
    struct process *prev, *next; /* in the targets' list */
    pid_t pid;
    bool chosen;
    uint64_t since; /* it has been this program, and known to us */
    role_set roles;
    ARRAY(struct probed_mapping) mappings;

    bool needs_scan, has_ended;
    uint64_t runtime_found_at, thread_exited_at, first_event_at; /* each 0 until then */
    bool is_new;                                                 /* we saw it start */
    bool tried_to_enter, entered, said_missing;
    bool is_unreached;     /* the probes on a file of its runtime are not in its code */
    bool misses_matches;   /* likewise the probes of --probe */
    uint64_t attached_at;  /* when the last probe on its runtime went live */
    bool may_miss_returns; /* a probe on a return went live after `since` */
    uint64_t alive_at;     /* it had not begun to exit */

    struct table looked_up; /* addresses, by the kind of note */
    void *lookup_states[SOURCE_LIMIT];
    struct switches *switches; /* NULL without thread states */
};

struct process *process_new(pid_t pid, bool chosen, uint64_t since);
void process_free(struct process *process, struct backend *backend);
void process_inherit(struct process *child, const struct process *parent);

/*
 * These probe what is new. They return the latest time at which the probes on a newly found library went
 * live, or 0 if they found none.
 */
uint64_t process_add_mapping(struct process *process, struct files *files, const struct mapping *mapping,
                             uint64_t time);
uint64_t process_scan(struct process *process, struct files *files);

/* The name of the function whose entry is probed at `address`, or NULL. */
const char *process_function_at(const struct process *process, uint64_t address);
/* The offset that the row's getter loads, in the code of its library; or 0. */
int32_t process_member_offset(const struct process *process, const struct probe_row *row);
/* Says so if that was before all its probes were live. */
void process_note_first_event(struct process *process, uint64_t time);
/* Says what is lost for each library or symbol that it lacks. */
void process_say_missing(struct process *process);
