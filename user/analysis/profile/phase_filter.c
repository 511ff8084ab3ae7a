#include "analysis/profile/phase_filter.h"

#include <stdlib.h>
#include <string.h>

/* About 8 MB each. When one is reached, the older half is settled. */
#define SAMPLE_LIMIT 250000
#define WINDOW_LIMIT 500000

struct window {
    uint64_t from, to;
};

/* In order, and disjoint. */
typedef ARRAY(struct window) windows;

struct sieve {
    struct profile *profiles;
    ARRAY(struct stack_sample) held;
    struct table phases; /* windows, by process and by thread and phase */
    size_t window_count;
    uint64_t horizon; /* while forgetting windows */
};

struct sieve *sieve_new(struct profile profiles[PHASE_COUNT])
{
    struct sieve *sieve = allocate(sizeof(*sieve));

    sieve->profiles = profiles;
    return sieve;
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
        sum += elapsed(MAX(from, all->items[i].from), MIN(to, all->items[i].to));
    return sum;
}

static void sort_sample(struct sieve *sieve, const struct stack_sample *sample, enum phase phase)
{
    struct profile *profile = &sieve->profiles[phase];
    uint32_t thread = phase == PHASE_SLOW_TASK ? 0 : sample->thread;
    const windows *all = table_get(&sieve->phases, sample->pid, key_of(thread, phase));
    /* On the CPU, a sample is an instant and weighs 1. */
    uint64_t weight = overlap(all, sample->time, sample->time + (profile->off_cpu ? sample->weight_ns : 1));

    if (weight)
        profile_add(profile, sample->stack, weight, 1);
}

static void sort_oldest(struct sieve *sieve, size_t count)
{
    if (!count)
        return;
    for (size_t i = 0; i < count; i++) {
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            sort_sample(sieve, &sieve->held.items[i], phase);
    }
    sieve->held.count -= count;
    memmove(sieve->held.items, sieve->held.items + count, sieve->held.count * sizeof(*sieve->held.items));
}

static void free_windows(void *all)
{
    free(((windows *)all)->items);
    free(all);
}

void sieve_free(struct sieve *sieve)
{
    if (!sieve)
        return;
    sort_oldest(sieve, sieve->held.count);
    table_clear(&sieve->phases, free_windows);
    free(sieve->held.items);
    free(sieve);
}

void sieve_add_sample(struct sieve *sieve, const struct stack_sample *sample)
{
    if (sieve->held.count == SAMPLE_LIMIT)
        sort_oldest(sieve, SAMPLE_LIMIT / 2);
    *array_append(&sieve->held) = *sample;
}

/* Puts `window` in the place of those from `first` until `last`. */
static void replace(windows *all, size_t first, size_t last, struct window window)
{
    size_t after = all->count - last;

    array_append(all);
    memmove(all->items + first + 1, all->items + last, after * sizeof(window));
    all->items[first] = window;
    all->count = first + 1 + after;
}

static void add_window(windows *all, struct window window)
{
    size_t first = first_ending_from(all, window.from), last = first;

    for (; last < all->count && all->items[last].from <= window.to; last++)
        window =
            (struct window){MIN(window.from, all->items[last].from), MAX(window.to, all->items[last].to)};
    replace(all, first, last, window);
}

static bool forget_old_windows(void *context, uint64_t pid, uint64_t key, void *value)
{
    struct sieve *sieve = context;
    windows *all = value;
    size_t old = first_ending_from(all, sieve->horizon);

    (void)pid, (void)key;
    sieve->window_count -= old;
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

static void settle_older_half(struct sieve *sieve, uint64_t now)
{
    uint64_t oldest = now;
    size_t count = 0;

    table_sweep(&sieve->phases, find_oldest_window, &oldest);
    sieve->horizon = oldest + (now - oldest) / 2 + 1;
    for (size_t i = 0; i < sieve->held.count; i++)
        count = sieve->held.items[i].time < sieve->horizon ? i + 1 : count;
    sort_oldest(sieve, count);
    table_sweep(&sieve->phases, forget_old_windows, sieve);
}

void sieve_add_phase(struct sieve *sieve, const struct profile_record *record)
{
    if (record->phase.kind >= PHASE_COUNT || record->phase.end <= record->time)
        return;
    if (sieve->window_count >= WINDOW_LIMIT)
        settle_older_half(sieve, record->phase.end);

    uint64_t key = key_of(record->thread, record->phase.kind);
    windows *all = table_get(&sieve->phases, record->pid, key);
    if (!all)
        table_put(&sieve->phases, record->pid, key, all = allocate(sizeof(*all)));
    sieve->window_count -= all->count;
    add_window(all, (struct window){record->time, record->phase.end});
    sieve->window_count += all->count;
}
