/* A message's type is not known, so its first bytes must show that they are a header's stamp. */
#pragma once

#include "lib/base/common.h"

/* How far each is ahead of our clock. */
struct ros_clocks {
    bool are_known;
    uint64_t wall, raw;
};

/* What one topic has had at the two places where a stamp can be. All zeros has seen nothing. */
struct stamp_history {
    struct stamp_place {
        uint64_t stamp, time;
        unsigned steady_steps;
        bool was_trusted; /* so the take of the same message is too */
    } places[2];
};

struct header_stamp {
    uint64_t ns;   /* 0 if the message has none */
    uint64_t time; /* the same on our clock; 0 if it is from a clock that we do not know */
};

/* `words` are the first 16 bytes of a message that was seen at `now`. */
struct header_stamp stamp_find(struct stamp_history *history, const struct ros_clocks *clocks,
                               const uint64_t words[2], uint64_t now);
