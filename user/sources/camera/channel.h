/* One channel of a camera: how old each frame is, and how many were skipped before it. */
#pragma once

#include "model/stage.h"
#include "sources/camera/frame_info.h"

struct clock_offsets {
    bool is_known;
    uint64_t ahead[FRAME_CLOCK_COUNT]; /* of ours, modulo 2^64 */
};

/* All zeros is one that has given no frame. */
struct camera_channel {
    const char *layout;
    const char *clock_name; /* NULL until a clock fits */
    enum frame_clock clock;
    bool uses_wall_stamp;
    uint64_t frames, with_id, with_age, dropped, age_sum_ns;

    uint64_t last_id, last_taken_at, last_got_at;
    uint64_t run_steps, run_began_at; /* of the ids that have counted up since the last restart */
};

/*
 * Sets the stage's key, origin and drops; its times must be set. Since `watched_since`, no call was missed.
 * Returns false if the camera seems to have been restarted.
 */
bool channel_take(struct camera_channel *channel, const struct frame_info *info,
                  const struct clock_offsets *clocks, uint64_t watched_since, struct stage *stage);
