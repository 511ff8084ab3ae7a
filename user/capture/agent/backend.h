/* The back end for kernels without uprobes: an agent inside each process makes the events. */
#pragma once

#include "capture/backend.h"

/* Says why it fails. `options` must outlive the result. */
struct backend *agent_backend_open(const struct capture_options *options);

/* Whether the agent has a way into what is to be traced. */
bool agent_backend_can_enter(const struct capture_options *options);
