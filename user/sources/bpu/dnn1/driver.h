/* DNN 1.x's FCs: built by libhbrt, then written to the driver and read back, all under one interrupt id. */
#pragma once

#include "sources/bpu/state.h"

void dnn1_take_driver_event(struct bpu_process *process, struct bpu_thread *thread,
                            const struct event *event);
