#include "app/service/storms.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define FREE_TRACES 3
#define FREE_TRACES_OF_LONG_STALLS 30
#define FIRST_PAUSE_NS (10 * NS_PER_S)
#define LONGEST_PAUSE_NS (3600 * NS_PER_S)

struct storm *storms_add(struct storms *storms, const struct alarm *alarm)
{
    struct storm *storm = storms->list, *end = storms->list + storms->count;
    bool is_long = alarm_is_long_stall(alarm);

    while (storm < end && (storm->model != alarm->model || storm->trigger != alarm->trigger ||
                           storm->of_long_stalls != is_long))
        storm++;
    if (storm == end && storms->count == STORM_LIMIT)
        storm--; /* with so many at once, the last stands for the rest */
    else if (storm == end)
        storms->list[storms->count++] =
            (struct storm){.model = alarm->model, .trigger = alarm->trigger, .of_long_stalls = is_long};
    storm->latest = MAX(storm->latest, alarm->due);
    storm->incidents++;
    return storm;
}

bool storm_deserves_trace(const struct storm *storm, const struct alarm *alarm)
{
    return alarm->due >= storm->held_until || alarm->value_ns > 2 * storm->worst_ns;
}

void storm_join_batch(struct storm *storm, const struct alarm *alarm, uint64_t batch)
{
    storm->worst_ns = MAX(storm->worst_ns, alarm->value_ns);
    storm->batch = batch;
}

void storms_close_batch(struct storms *storms, uint64_t batch, uint64_t now)
{
    for (struct storm *storm = storms->list; storm < storms->list + storms->count; storm++) {
        uint64_t free_traces = storm->of_long_stalls ? FREE_TRACES_OF_LONG_STALLS : FREE_TRACES;

        if (storm->batch == batch && ++storm->traces >= free_traces)
            storm->held_until =
                now + MIN(FIRST_PAUSE_NS << 2 * MIN(storm->traces - free_traces, 8), LONGEST_PAUSE_NS);
    }
}

void storms_note_trace(struct storms *storms, uint64_t batch, uint64_t number)
{
    for (struct storm *storm = storms->list; storm < storms->list + storms->count; storm++) {
        if (storm->batch >= batch && storm->traces && !storm->first_trace)
            storm->first_trace = number;
    }
}

struct spared storms_first_traces(const struct storms *storms)
{
    struct spared spared = {0};

    for (const struct storm *storm = storms->list; storm < storms->list + storms->count; storm++) {
        if (storm->first_trace)
            spared.numbers[spared.count++] = storm->first_trace;
    }
    return spared;
}

void storms_resume(struct storms *storms)
{
    for (struct storm *storm = storms->list; storm < storms->list + storms->count; storm++)
        storm->held_until = storm->traces = 0;
}

void storms_end_before(struct storms *storms, uint64_t time)
{
    for (size_t i = storms->count; i > 0; i--) {
        struct storm *storm = &storms->list[i - 1];

        if (storm->latest >= time)
            continue;
        if (storm->untraced)
            say("a storm is over: %s had %s incidents (%s), of which %s were only counted.",
                PRINTABLE(storm->model), format_count(storm->incidents).text, trigger_names[storm->trigger],
                format_count(storm->untraced).text);
        *storm = storms->list[--storms->count];
    }
}
