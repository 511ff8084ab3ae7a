/* The calls that both generations share: waits, releases, callbacks and models; and the user's own probes. */
#pragma once

#include "sources/bpu/state.h"

void api_take(struct program *program, struct thread *thread, const struct event *event);
