/* --stacks: a stage that samples beside a capture, and adds a flame graph for each phase before its end. */
#pragma once

#include "capture/options.h"
#include "model/item.h"

/* `command` is the held child's pid, or 0. Every item goes on to `next`. Says why it fails. */
struct sink *stacks_open(const struct capture_options *options, pid_t command, struct sink *next);
/* Takes NULL. */
void stacks_close(struct sink *sink);
