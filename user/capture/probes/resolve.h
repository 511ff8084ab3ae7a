#pragma once

#include "capture/disasm/tracker.h"
#include "model/probes.h"

/* Where a probe stands, relative to the entry or call whose values it spec. */
struct site_state {
    const struct architecture *architecture;
    struct tracker tracker;
    int32_t entry_sp_offset; /* of the entry's stack pointer from the one, where the tracker began */
    int32_t member_offset;
    bool may_tail_call;
};

void site_state_init(struct site_state *state, const struct architecture *architecture);

/* Works out the recipe for `spec` there. False if a wanted value is gone. */
bool resolve_recipe(const struct site_state *state, const struct event_spec *spec, int type,
                    struct recipe *recipe);
