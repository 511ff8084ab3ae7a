#include "sources/camera/channel.h"

/* The offsets between the clocks are read a little later than the frame is. */
#define CLOCK_ERROR_NS NS_PER_MS
/* How old a frame may seem while we choose the clock. One that the call had to wait for is new. */
#define QUEUED_AGE_LIMIT_NS (10 * NS_PER_S)
#define AWAITED_AGE_LIMIT_NS NS_PER_S
#define WAIT_LEAST_NS (5 * NS_PER_MS)
#define AGE_LIMIT_NS (60 * NS_PER_S)

#define PERIOD_LEAST_NS NS_PER_MS
#define STEPS_FOR_PERIOD 8
/* A sensor slows down in the dark, and times jitter. */
#define RATE_FACTOR 4
#define RATE_SLACK_NS NS_PER_S
#define OVERTAKE_LIMIT 8

static const char *const clock_names[] = {[FRAME_CLOCK_RAW] = "CLOCK_MONOTONIC_RAW",
                                          [FRAME_CLOCK_MONOTONIC] = "CLOCK_MONOTONIC",
                                          [FRAME_CLOCK_WALL] = "the wall clock"};

struct age_test {
    const struct clock_offsets *clocks;
    uint64_t now, limit;
};

/* The stamp on our clock; 0 if the frame would be from the future, or too old. */
static uint64_t convert(const struct age_test *test, uint64_t stamp, enum frame_clock clock)
{
    uint64_t time = stamp - test->clocks->ahead[clock];

    if (!stamp || (!test->clocks->is_known && clock != FRAME_CLOCK_MONOTONIC) ||
        time > test->now + CLOCK_ERROR_NS || elapsed(time, test->now) > test->limit)
        return 0;
    return MIN(time, test->now);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

/* The two monotonic clocks can both fit. A second stamp on the wall clock then decides. */
static uint64_t choose_clock(struct camera_channel *channel, const struct frame_info *info,
                             const struct age_test *test)
{
    uint64_t by_wall = convert(test, info->wall_stamp, FRAME_CLOCK_WALL), best = 0;

    for (enum frame_clock clock = 0; clock < FRAME_CLOCK_COUNT; clock++) {
        uint64_t time = info->stamp_clocks >> clock & 1 ? convert(test, info->stamp, clock) : 0;
        bool is_closer = by_wall && distance(time, by_wall) + CLOCK_ERROR_NS / 10 < distance(best, by_wall);

        if (time && (!best || is_closer)) {
            best = time;
            channel->clock = clock;
        }
    }
    if (!best && !by_wall)
        return 0;
    channel->uses_wall_stamp = !best;
    channel->clock = best ? channel->clock : FRAME_CLOCK_WALL;
    channel->clock_name = best ? clock_names[channel->clock] : "the wall clock, in its second stamp";
    return best ?: by_wall;
}

static uint64_t find_origin(struct camera_channel *channel, const struct frame_info *info,
                            const struct clock_offsets *clocks, const struct stage *stage)
{
    struct age_test test = {clocks, stage->end, AGE_LIMIT_NS};
    uint64_t stamp = channel->uses_wall_stamp ? info->wall_stamp : info->stamp;

    /* A stamp of the raw clock could pass for a monotonic one. */
    if (!clocks->is_known && info->stamp_clocks >> FRAME_CLOCK_RAW & 1)
        return 0;

    uint64_t origin = channel->clock_name ? convert(&test, stamp, channel->clock) : 0;

    test.limit = stage->end - stage->begin >= WAIT_LEAST_NS ? AWAITED_AGE_LIMIT_NS : QUEUED_AGE_LIMIT_NS;
    return origin ?: choose_clock(channel, info, &test);
}

/* Whether the sensor can have taken that many frames since the last one, without a stop. */
static bool is_plausible(const struct camera_channel *channel, uint64_t steps, uint64_t taken_at)
{
    uint64_t passed = elapsed(channel->last_taken_at, taken_at);
    uint64_t period = channel->run_steps < STEPS_FOR_PERIOD
                          ? 0
                          : elapsed(channel->run_began_at, channel->last_taken_at) / channel->run_steps;

    return steps <= (RATE_FACTOR * passed + RATE_SLACK_NS) / MAX(period, PERIOD_LEAST_NS) &&
           (!period || passed <= RATE_FACTOR * steps * period + RATE_SLACK_NS);
}

/* Two threads that read one channel can return in either order. */
static bool was_overtaken(const struct camera_channel *channel, const struct frame_info *info,
                          const struct stage *stage)
{
    return info->id < channel->last_id && channel->last_id - info->id <= OVERTAKE_LIMIT &&
           stage->begin < channel->last_got_at;
}

static bool count_drops(struct camera_channel *channel, const struct frame_info *info, uint64_t watched_since,
                        struct stage *stage)
{
    unsigned bits = (info->id | channel->last_id) >> info->id_bits ? 32 : info->id_bits;
    uint64_t steps = (info->id - channel->last_id) & ((1ULL << bits) - 1);
    uint64_t taken_at = stage->origin ?: stage->end;
    bool goes_on = channel->frames && is_plausible(channel, steps, taken_at);

    /* After lost events, the program may have got the frames that we did not see. */
    if (goes_on && steps && channel->last_got_at > watched_since)
        stage->dropped = steps - 1;
    channel->run_steps = goes_on ? channel->run_steps + steps : 0;
    channel->run_began_at = goes_on ? channel->run_began_at : taken_at;
    channel->last_id = info->id;
    channel->last_taken_at = taken_at;
    channel->last_got_at = stage->end;
    return goes_on || !channel->frames;
}

bool channel_take(struct camera_channel *channel, const struct frame_info *info,
                  const struct clock_offsets *clocks, uint64_t watched_since, struct stage *stage)
{
    /* A sensor that is set up without ids gives 0 each time. */
    stage->has_key = info->id != channel->last_id;
    stage->key = info->id;
    stage->origin = find_origin(channel, info, clocks, stage);

    bool goes_on = was_overtaken(channel, info, stage) || count_drops(channel, info, watched_since, stage);
    channel->layout = info->layout ?: channel->layout;
    channel->frames++;
    channel->with_id += stage->has_key;
    channel->with_age += stage->origin != 0;
    channel->age_sum_ns += stage->origin ? stage->end - stage->origin : 0;
    channel->dropped += stage->dropped;
    return goes_on;
}
