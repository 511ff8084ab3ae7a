/* Uprobes as tracefs events. These outlive their process, though they no longer fire. */
#pragma once

#include "lib/base/common.h"

/* Whether `uprobe_events` can be reached; if nobody has mounted tracefs, we do so privately. */
bool tracefs_is_usable(void);
/* Whether we could look into tracefs, and it has no `uprobe_events`. */
bool tracefs_lacks_uprobes(void);
/* From Linux 5.4 an event can have many probes, which are then removed in one go. */
bool tracefs_can_group(void);

/* Other tracers leave our events alone until we and each forked child have called tracefs_end(). */
void tracefs_begin(void);
void tracefs_end(void);

/* Returns the new event's number among ours, or a negative errno. */
int tracefs_add_event(int file, const uint64_t *offsets, size_t count, bool on_return);
/* For perf_event_attr's `config`; or a negative errno. */
int tracefs_event_id(int number);
/*
 * No process may have a perf event on it. The kernel checks that only for an event's last probe: it frees the
 * others while they are in use, and crashes later (seen on Linux 6.1).
 */
void tracefs_remove_event(int number);

/* Removes the events of our tracers that no longer run. Returns how many it left to their owners. */
size_t tracefs_remove_stale_events(void);

/*
 * A close that waits for a grace period blocks every other change of events. So a tracer claims tracefs while
 * it attaches or detaches, and closers pause meanwhile. Claims do not exclude each other. Closing the
 * descriptor, which may be -1, ends the claim.
 */
int tracefs_claim(void);
bool tracefs_is_claimed(void);

/* In a forked child: moves our two descriptors to `first` and the next, and closes all higher ones. */
void tracefs_keep_only_descriptors(int first);
