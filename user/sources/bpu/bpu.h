/* The BPU's runtimes, DNN 1.x and UCP, as a source. */
#pragma once

#include "model/source.h"

extern const struct source bpu_source;

/* Its parts. */
extern const struct probe_set bpu_probes;
void bpu_look_up(const struct lookup *lookup);

/* The state of its lookups: where a model object holds its name. */
struct name_place {
    bool is_sure;
    int offset;
};
