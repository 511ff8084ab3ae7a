/* Lets each source look into a process as soon as an event comes, while the process is still there. */
#pragma once

#include "capture/targets.h"

/* Sends the event on to the targets' notes, after any notes that it leads to. */
void lookups_take(struct targets *targets, struct process *process, const struct event *event);
