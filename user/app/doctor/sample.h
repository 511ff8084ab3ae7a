/* A short capture, with the driver's own view of its last moments. */
#pragma once

#include "app/doctor/fc_time.h"
#include "capture/options.h"

#define SAMPLE_SECONDS 2
#define FC_TIME_SIZE 8192

struct sample {
    struct sink sink;
    int events;          /* a file in the format of --save-events, or -1 */
    const char *backend; /* NULL if there was no capture */
    uint64_t wall_clock_offset;
    uint64_t pairings[PAIRING_EXACT + 1], unnamed, lost_events;
    run_array runs;
    char fc_time[CORE_LIMIT][FC_TIME_SIZE]; /* empty where the driver has none */
};

/* If there can be no capture, it says why. With no pids in `options`, it only reads the driver's lists. */
struct sample *sample_take(const struct capture_options *options);
void sample_free(struct sample *sample);
