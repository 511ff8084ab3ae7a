#include "sources/ros2/stamps.h"

#define OLDEST_WALL_NS (60 * NS_PER_S)
#define OLDEST_RAW_NS (3 * NS_PER_S)
/* A board that has no battery and no network starts in 1970. */
#define SET_WALL_CLOCK_NS (900000000 * NS_PER_S)
#define CLOCK_SLACK_NS (100 * NS_PER_MS)
/* A stamp of another clock, as from a recording, is trusted after this many steps at about our clock's pace.
 */
#define STEADY_STEPS 4
#define PACE_FACTOR 8
#define LARGEST_JUMP_NS (5 * NS_PER_S)

/* Seconds in the low half, nanoseconds in the high one. */
static uint64_t read_stamp(uint64_t word)
{
    int32_t seconds = (int32_t)word;
    uint32_t nanoseconds = word >> 32;

    return seconds >= 0 && nanoseconds < NS_PER_S ? seconds * NS_PER_S + nanoseconds : 0;
}

static bool is_recent(uint64_t time, uint64_t now, uint64_t oldest_ns)
{
    return now + CLOCK_SLACK_NS - time <= oldest_ns;
}

static uint64_t time_on_our_clock(const struct stamp_place *place, const struct ros_clocks *clocks,
                                  uint64_t stamp, uint64_t now)
{
    /* A width and a height, or a counter and a constant, look like the time since the boot for a while. */
    bool has_new_fraction = stamp % NS_PER_S != place->stamp % NS_PER_S;
    bool is_no_accident =
        place->steady_steps == STEADY_STEPS ||
        (stamp % NS_PER_S > NS_PER_MS && (has_new_fraction || (stamp == place->stamp && place->was_trusted)));

    if (!clocks->are_known)
        return 0;
    if ((is_no_accident || stamp > SET_WALL_CLOCK_NS) && is_recent(stamp - clocks->wall, now, OLDEST_WALL_NS))
        return stamp - clocks->wall;
    return is_no_accident && is_recent(stamp - clocks->raw, now, OLDEST_RAW_NS) ? stamp - clocks->raw : 0;
}

/* Takes, and workers that finish out of order, bring older stamps again. */
static void follow(struct stamp_place *place, uint64_t stamp, uint64_t now)
{
    uint64_t step_ns = elapsed(place->stamp, stamp), passed_ns = elapsed(place->time, now);
    bool jumps = step_ns > passed_ns + LARGEST_JUMP_NS || stamp + LARGEST_JUMP_NS < place->stamp;
    /* A counter in the place of the seconds leaves the nanoseconds as they are. */
    bool is_steady =
        step_ns % NS_PER_S && step_ns < PACE_FACTOR * passed_ns && passed_ns < PACE_FACTOR * step_ns;

    if (!jumps && !step_ns)
        return;
    if (jumps || place->steady_steps < STEADY_STEPS)
        place->steady_steps = !jumps && is_steady ? place->steady_steps + 1 : 0;
    place->stamp = stamp;
    place->time = now;
}

struct header_stamp stamp_find(struct stamp_history *history, const struct ros_clocks *clocks,
                               const uint64_t words[2], uint64_t now)
{
    /* The vendor's HbmMsg1080P and its like have an index before the stamp. */
    const uint64_t stamps[] = {read_stamp(words[0]), read_stamp(words[0] >> 32 | words[1] << 32)};
    struct header_stamp found = {0};

    for (size_t i = 0; i < COUNT_OF(stamps); i++) {
        struct stamp_place *place = &history->places[i];
        uint64_t time = stamps[i] ? time_on_our_clock(place, clocks, stamps[i], now) : 0;

        place->was_trusted = time;
        follow(place, stamps[i], now);
        if (stamps[i] && !found.time && (time || (!found.ns && place->steady_steps == STEADY_STEPS)))
            found = (struct header_stamp){stamps[i], time};
    }
    return found;
}
