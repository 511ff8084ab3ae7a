/* The calls that move a frame outside the BPU's runtime: cameras, scalers, codecs, displays and OpenCV. */
#pragma once

#include "model/source.h"

extern const struct source camera_source;
extern const struct probe_set camera_probes;

/* What was found out about one channel of a camera. */
struct camera_facts {
    uint32_t pid;
    const char *stream;
    const char *layout, *clock; /* each NULL if none fits */
    uint64_t frames, with_id, with_age, dropped;
    uint64_t age_sum_ns;
    const uint8_t *raw; /* the latest frame's struct */
    size_t raw_size;
};

/* Visits the cameras of the processes that have not ended. The facts last only for the call. */
void camera_visit(struct decoder *decoder, void (*visit)(void *context, const struct camera_facts *facts),
                  void *context);
