/*
 * When the threads of a process are off the CPU, from perf records; it needs no tracepoint. The records do
 * not tell when a sleeper was woken, so its wait for a CPU comes from the kernel's sum in
 * /proc/PID/schedstat.
 */
#pragma once

#include <sys/types.h>

#include "model/stream.h"

struct switches;

/* Unless `always`, it pauses while the process switches so often that watching would slow it. */
struct switches *switches_new(pid_t pid, bool always, struct stream *stream);
/* Takes NULL. */
void switches_free(struct switches *switches);

/* Sends a NOTE_OFF_CPU for each period that has ended, and NOTE_SWITCHES when watching starts or stops. */
void switches_drain(struct switches *switches);
