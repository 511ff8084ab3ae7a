/* Which other processes use the CPUs that a thread waits for, from their CPU times in /proc. */
#pragma once

#include "lib/base/table.h"
#include "model/hotspot.h"

/* All zeros has read nothing. */
struct cpu_rivals {
    struct table ticks; /* each process's CPU time at the last reading, plus 1 */
    uint64_t read_at;
};

/* Reads the times, and sends a HOTSPOT_RIVAL for each process that was busy since the last reading. */
void cpu_rivals_read(struct cpu_rivals *rivals, struct track waiter, struct stream *stream, uint64_t time);
void cpu_rivals_clear(struct cpu_rivals *rivals);
