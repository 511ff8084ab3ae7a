/*
 * The closer: a helper process that removes our tracefs events, also after we have exited or were killed.
 *
 * The last close of a perf event on a tracefs event waits for RCU grace periods, under a lock of the whole
 * kernel. So each tracefs event gets two perf events. The one on the traced processes places the breakpoints,
 * and closing it removes them at once. The other, the anchor, is on the closer. It holds the BPF program and
 * is closed last.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

/* Does nothing where a helper could not outlive us. */
void closer_start(void);
/* Also calls tracefs_end(). Gives the closer a moment to finish, and then leaves it to go on alone. */
void closer_stop(void);

/* 0 if there is no closer. */
pid_t closer_pid(void);
/* Gives it a copy of the event's anchor. From then on, we must not remove the event ourselves. */
void closer_hold(int event, int anchor);
/* Call it after closing our own descriptors of the event. */
void closer_release(int event);
