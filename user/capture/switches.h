/* When the threads of a process leave the CPU and get it back, from perf records. It needs no tracepoint. */
#pragma once

#include <sys/types.h>

#include "model/stream.h"

struct switches;

/* Unless `always`, it pauses while the process switches so often that watching would slow it. */
struct switches *switches_new(pid_t pid, bool always);
/* Takes NULL. */
void switches_free(struct switches *switches);

/* Sends a NOTE_OFF_CPU for each stretch that has ended, and NOTE_SWITCHES when watching starts or stops. */
void switches_drain(struct switches *switches, struct stream *stream);
