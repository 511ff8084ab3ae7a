/* Where a stalled thread was. The flight recorder finds that out, and its traces keep it in their instants.
 */
#pragma once

#include "analysis/incidents/incidents.h"
#include "model/item.h"

#define STALL_ARGUMENT_COUNT 4

struct recorded_stall {
    uint32_t pid;
    struct span span;
    const char *where; /* as in "thread app was in write, called by save_log" */
    bool is_placed;    /* an incident has it */
};

typedef ARRAY(struct recorded_stall) stall_list;

/* The arguments for an instant of CATEGORY_INCIDENT at `time`. */
void stall_write_arguments(const struct recorded_stall *stall, uint64_t time,
                           struct argument arguments[STALL_ARGUMENT_COUNT]);
/* Adds the stall of such an instant, if it has one and the list has room. */
void stalls_take(stall_list *stalls, const struct annotation *instant);
/* At the end of a capture: gives each stall to the incident that it overlaps most. */
void stalls_place(stall_list *stalls, struct incidents *incidents);
