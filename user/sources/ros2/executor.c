#include "sources/ros2/executor.h"

#define SHORTEST_IDLE_NS (500 * NS_PER_US)
#define SHORTEST_CALLBACK_NS (200 * NS_PER_US)
#define SHORTEST_BLOCK_NS NS_PER_MS
/* A thread that is preempted between two callbacks seems idle too, but not for this share of the time. */
#define LEAST_IDLE_SHARE 0.2

void idle_spans_add(struct idle_spans *idle, struct span span)
{
    if (span_length(span) >= SHORTEST_IDLE_NS)
        idle->spans[idle->count++ % IDLE_SPAN_LIMIT] = span;
}

void past_callbacks_add(struct past_callbacks *callbacks, struct past_callback callback)
{
    if (span_length(callback.span) >= SHORTEST_CALLBACK_NS)
        callbacks->all[callbacks->count++ % PAST_CALLBACK_LIMIT] = callback;
}

static uint64_t overlap_ns(struct span span, struct span window)
{
    return elapsed(MAX(span.from, window.from), MIN(span.to, window.to));
}

static uint64_t idle_time_in(const struct idle_spans *idle, struct span window)
{
    uint64_t ns = 0;

    for (size_t i = 0; i < MIN(idle->count, IDLE_SPAN_LIMIT); i++)
        ns += overlap_ns(idle->spans[i], window);
    return ns;
}

/* An executor does not sleep while a message is there, so the message came no earlier than that. */
static uint64_t earliest_arrival(const struct idle_spans *idle, uint64_t sent)
{
    for (size_t age = 0; age < MIN(idle->count, IDLE_SPAN_LIMIT); age++) {
        uint64_t woke = idle->spans[(idle->count - 1 - age) % IDLE_SPAN_LIMIT].to;

        if (woke <= sent)
            break;
        if (idle_time_in(idle, (struct span){sent, woke}) >= LEAST_IDLE_SHARE * (woke - sent))
            return woke;
    }
    return sent;
}

/* The threads of one executor take turns with the callbacks of a group. A take then follows one's end at
 * once. */
static const struct past_callback *released_by(const struct past_callbacks *callbacks,
                                               const struct stage *take)
{
    const struct past_callback *last = &callbacks->all[(callbacks->count - 1) % PAST_CALLBACK_LIMIT];

    return callbacks->count && last->tid != take->track.thread &&
                   last->span.to > take->origin + SHORTEST_BLOCK_NS &&
                   elapsed(last->span.to, take->begin) < SHORTEST_IDLE_NS
               ? last
               : NULL;
}

/* Of the callbacks with that name, or of all if it is NULL; of that thread, or of all if it is 0. */
static uint64_t callback_time_in(const struct past_callbacks *callbacks, struct span window, const char *name,
                                 uint32_t tid)
{
    uint64_t ns = 0;

    for (size_t i = 0; i < MIN(callbacks->count, PAST_CALLBACK_LIMIT); i++) {
        const struct past_callback *callback = &callbacks->all[i];

        if ((!name || callback->name == name) && (!tid || callback->tid == tid))
            ns += overlap_ns(callback->span, window);
    }
    return ns;
}

static const char *longest_callback_in(const struct past_callbacks *callbacks, struct span window,
                                       uint32_t tid)
{
    const char *name = NULL;
    uint64_t most_ns = 0;

    for (size_t i = 0; i < MIN(callbacks->count, PAST_CALLBACK_LIMIT); i++) {
        const struct past_callback *callback = &callbacks->all[i];
        uint64_t ns = callback->name != name && callback->span.to > window.from
                          ? callback_time_in(callbacks, window, callback->name, tid)
                          : 0;

        if (ns > most_ns) {
            name = callback->name;
            most_ns = ns;
        }
    }
    return name;
}

void executor_explain_take(struct stage *take, uint64_t received, uint64_t watched_since,
                           const struct idle_spans *idle, const struct past_callbacks *callbacks)
{
    const struct past_callback *other = released_by(callbacks, take);
    uint32_t tid = other ? 0 : take->track.thread;
    uint64_t arrival = received ? received : other ? take->origin : earliest_arrival(idle, take->origin);
    struct span queued = {arrival, take->begin};

    take->queued_ns = span_length(queued);
    if (take->queued_ns < SHORTEST_BLOCK_NS)
        return;
    if (callback_time_in(callbacks, queued, NULL, tid) > take->queued_ns / 2)
        take->blocker = longest_callback_in(callbacks, queued, tid);
    else if (other && !received)
        take->queued_ns = elapsed(MAX(other->span.from, take->origin), take->begin);
    else if (arrival >= watched_since && idle_time_in(idle, queued) < take->queued_ns / 2)
        take->blocker = OUTSIDE_OF_CALLBACKS;
}
