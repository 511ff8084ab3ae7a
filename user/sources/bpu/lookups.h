/* Turns the addresses in an event into notes with names, at once, while the process is still there. */
#pragma once

#include "capture/targets.h"

void lookups_take(struct targets *targets, struct process *process, const struct event *event);
