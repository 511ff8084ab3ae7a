/* A failed allocation of shared memory is an incident. Those that follow it closely are its repeats. */
#pragma once

#include "analysis/incidents/incidents.h"

/* It stands where other incidents have their model's name. */
#define SHARED_MEMORY_NAME "shared memory"

/* All zeros is none. */
struct failed_allocations {
    struct anomaly first; /* its model is NULL while there is no run of failures */
    uint64_t repeats, last_at;
};

/* Takes any item. */
void failed_allocations_take(struct failed_allocations *run, struct incidents *incidents,
                             const struct item *item);

bool is_failed_allocation(const struct anomaly *anomaly);
/* As incident_text(). */
char *failed_allocation_text(const struct incident *incident);
