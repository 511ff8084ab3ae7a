#include "analysis/profile/phase_filter.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stats/coverage.h"

/* About 8 MB each. When one is reached, the older half is sorted into the profiles and dropped. */
#define SAMPLE_LIMIT 250000
#define WINDOW_LIMIT 500000

/* In order, and disjoint. */
typedef ARRAY(struct span) windows;

struct phase_filter {
    struct profile *profiles;
    ARRAY(struct stack_sample) held;
    struct table phases; /* windows, by process and by thread and phase */
    size_t window_count;
    uint64_t horizon; /* while forgetting windows */
};

struct phase_filter *phase_filter_new(struct profile profiles[PHASE_COUNT])
{
    struct phase_filter *filter = allocate(sizeof(*filter));

    filter->profiles = profiles;
    return filter;
}

static uint64_t key_of(uint32_t thread, enum phase phase)
{
    return (uint64_t)thread * PHASE_COUNT + phase;
}

static size_t first_ending_from(const windows *all, uint64_t time)
{
    size_t low = 0;

    for (size_t high = all->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (all->items[middle].to < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t overlap(const windows *all, uint64_t from, uint64_t to)
{
    uint64_t sum = 0;

    for (size_t i = all ? first_ending_from(all, from) : 0; all && i < all->count && all->items[i].from < to;
         i++)
        sum += span_overlap(all->items[i], (struct span){from, to});
    return sum;
}

static void sort_sample(struct phase_filter *filter, const struct stack_sample *sample, enum phase phase)
{
    struct profile *profile = &filter->profiles[phase];
    uint32_t thread = phase == PHASE_SLOW_TASK ? 0 : sample->thread;
    const windows *all = table_get(&filter->phases, sample->pid, key_of(thread, phase));
    /* On the CPU, a sample is an instant and weighs 1. */
    uint64_t weight = overlap(all, sample->time, sample->time + (profile->off_cpu ? sample->weight_ns : 1));

    if (weight)
        profile_add(profile, sample->stack, weight, 1);
}

static void sort_oldest(struct phase_filter *filter, size_t count)
{
    if (!count)
        return;
    for (size_t i = 0; i < count; i++) {
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            sort_sample(filter, &filter->held.items[i], phase);
    }
    filter->held.count -= count;
    memmove(filter->held.items, filter->held.items + count, filter->held.count * sizeof(*filter->held.items));
}

static void free_windows(void *all)
{
    free(((windows *)all)->items);
    free(all);
}

void phase_filter_free(struct phase_filter *filter)
{
    if (!filter)
        return;
    sort_oldest(filter, filter->held.count);
    table_clear(&filter->phases, free_windows);
    free(filter->held.items);
    free(filter);
}

void phase_filter_add_sample(struct phase_filter *filter, const struct stack_sample *sample)
{
    if (filter->held.count == SAMPLE_LIMIT)
        sort_oldest(filter, SAMPLE_LIMIT / 2);
    *array_append(&filter->held) = *sample;
}

/* Puts `window` in the place of those from `first` until `last`. */
static void replace(windows *all, size_t first, size_t last, struct span window)
{
    size_t after = all->count - last;

    array_append(all);
    memmove(all->items + first + 1, all->items + last, after * sizeof(window));
    all->items[first] = window;
    all->count = first + 1 + after;
}

static void add_window(windows *all, struct span window)
{
    size_t first = first_ending_from(all, window.from), last = first;

    for (; last < all->count && all->items[last].from <= window.to; last++)
        span_extend(&window, all->items[last]);
    replace(all, first, last, window);
}

static bool forget_old_windows(void *context, uint64_t pid, uint64_t key, void *value)
{
    struct phase_filter *filter = context;
    windows *all = value;
    size_t old = first_ending_from(all, filter->horizon);

    (void)pid, (void)key;
    filter->window_count -= old;
    all->count -= old;
    memmove(all->items, all->items + old, all->count * sizeof(*all->items));
    if (all->count)
        return false;
    free_windows(all);
    return true;
}

static bool find_oldest_window(void *context, uint64_t pid, uint64_t key, void *all)
{
    uint64_t *oldest = context;

    (void)pid, (void)key;
    *oldest = MIN(*oldest, ((windows *)all)->items[0].to);
    return false;
}

static void flush_older_half(struct phase_filter *filter, uint64_t now)
{
    uint64_t oldest = now;
    size_t count = 0;

    table_sweep(&filter->phases, find_oldest_window, &oldest);
    filter->horizon = oldest + (now - oldest) / 2 + 1;
    for (size_t i = 0; i < filter->held.count; i++)
        count = filter->held.items[i].time < filter->horizon ? i + 1 : count;
    sort_oldest(filter, count);
    table_sweep(&filter->phases, forget_old_windows, filter);
}

void phase_filter_add_phase(struct phase_filter *filter, const struct profile_record *record)
{
    if (record->phase.kind >= PHASE_COUNT || record->phase.end <= record->time)
        return;
    if (filter->window_count >= WINDOW_LIMIT)
        flush_older_half(filter, record->phase.end);

    uint64_t key = key_of(record->thread, record->phase.kind);
    windows *all = table_get(&filter->phases, record->pid, key);
    if (!all)
        table_put(&filter->phases, record->pid, key, all = allocate(sizeof(*all)));
    filter->window_count -= all->count;
    add_window(all, (struct span){record->time, record->phase.end});
    filter->window_count += all->count;
}
