#pragma once

#include "capture/disasm/tracker.h"
#include "sources/bpu/probes.h"

/* Where a probe stands, relative to the entry or call whose values it wants. */
struct standpoint {
    const struct architecture *architecture;
    struct tracker tracker;
    int32_t frame_offset; /* of the frame from the stack pointer, where the tracker began */
    int32_t task_offset;
};

void standpoint_init(struct standpoint *standpoint, const struct architecture *architecture);

/* Works out the recipe for `wants` there. False if a wanted value is gone. */
bool resolve_recipe(const struct standpoint *standpoint, const struct wants *wants, int type,
                    struct recipe *recipe);
