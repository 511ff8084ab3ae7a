#pragma once

#include "model/source.h"

/* As in event.h. */
enum mark_event_type {
    EVENT_MARK_BEGIN = 72, /* the name's address, the frame's id; the name */
    EVENT_MARK_OTHER = 73, /* a BPUTRACED_KIND_* of bputraced.h, the frame's id */
};

extern const struct source marks_source;
