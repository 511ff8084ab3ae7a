/* Uprobes as tracefs events. These outlive a killed tracer, though they no longer fire. */
#pragma once

#include "lib/base/common.h"

/* Whether `uprobe_events` can be reached; if nobody has mounted tracefs, we do so privately. */
bool tracefs_is_usable(void);
/* Whether we could look into tracefs, and it has no `uprobe_events`. */
bool tracefs_lacks_uprobes(void);
/* From Linux 5.4 an event can have many probes, which are then removed in one go. */
bool tracefs_can_group(void);

/* Returns the new event's number among ours, or a negative errno. */
int tracefs_add_event(int file, const uint64_t *offsets, size_t count, bool on_return);
/* For perf_event_attr's `config`; or a negative errno. */
int tracefs_event_id(int number);
void tracefs_remove_event(int number);

/* Removes the events of our tracers that no longer run. */
void tracefs_remove_stale_events(void);
