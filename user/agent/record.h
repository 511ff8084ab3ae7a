/* Makes of a call the events that its row of the probe table describes. */
#pragma once

#include "agent/call.h"

void record_saves(struct call *call);
void record_event(const struct call *call, const struct event_spec *spec, int type);
