/* Turns the events of our own traces into records. */
#pragma once

#include "formats/chrome/json.h"
#include "formats/input/window.h"

/* True if the event is surely ours. Unless `everything`, it leaves out what only a timeline shows. */
bool trace_read_event(struct window *window, const struct fields *fields, bool everything);

/* The name of a process or thread. */
void trace_read_name(struct window *window, const struct fields *fields);
