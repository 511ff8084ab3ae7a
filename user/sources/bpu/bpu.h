/* The BPU's runtimes, DNN 1.x and UCP, as a source. */
#pragma once

#include "model/source.h"

extern const struct source bpu_source;

/* Its parts. */
extern const struct probe_set bpu_probes;
