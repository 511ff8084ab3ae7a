/* A live capture as a row of frames: the statistics since the last one, and how things stand now. */
#pragma once

#include "analysis/report/state.h"

struct flight {
    struct sink sink; /* takes the tasks that have not ended */
    uint64_t tasks;
    struct task oldest; /* if there are any; without its steps */
    const char *doing;
};

struct live {
    struct sink sink;
    struct report *whole; /* finds the incidents, and knows the names and sensors */
    struct report *frame; /* since `frame_start` */
    uint64_t frame_start, now, lost_events;
    struct flight flight;
    uint64_t incident_count;
    struct incident last_incident; /* if there was any */
};

void live_init(struct live *live);
void live_free(struct live *live);

/* Makes `frame` ready to be shown, and empties `flight`. */
void live_end_frame(struct live *live);
void live_begin_frame(struct live *live);
