/* Turns the events of our own traces into records. */
#pragma once

#include "formats/chrome/json.h"
#include "formats/input/window.h"

/* True if the event is surely ours. Unless `everything`, it leaves out what only a timeline shows. */
bool trace_read_event(struct record_window *window, const struct fields *fields, bool everything);

/* CATEGORY_COUNT if the event is no span, instant or flow of ours. */
enum category annotation_category(const struct fields *fields);

/* The name of a process or thread. */
void trace_read_name(struct record_window *window, const struct fields *fields);
