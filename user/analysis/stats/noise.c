#include "analysis/stats/noise.h"

#include <stdlib.h>

#include "lib/base/memory.h"

#define LEAST_BATCHES (BATCH_LIMIT / 2.0)
/* So few batches cannot tell a higher correlation from this one. */
#define MOST_CORRELATION 0.8
#define NORMAL_99 2.576

void batches_keep_percentiles(struct batches *batches)
{
    batches->values = allocate(BATCH_LIMIT * sizeof(*batches->values));
}

static void halve(struct batches *batches)
{
    for (size_t i = 1; i < BATCH_LIMIT; i++) {
        batches->all[i / 2].sum += batches->all[i].sum;
        batches->all[i / 2].count += batches->all[i].count;
        batches->all[i] = (struct batch){0};
        if (batches->values) {
            histogram_merge(&batches->values[i / 2], &batches->values[i]);
            histogram_free(&batches->values[i]);
        }
    }
    batches->doublings++;
}

void batches_add(struct batches *batches, uint64_t value)
{
    if (batches->count >> batches->doublings == BATCH_LIMIT)
        halve(batches);

    size_t index = batches->count++ >> batches->doublings;
    batches->all[index].sum += value;
    batches->all[index].count++;
    if (batches->values)
        histogram_add(&batches->values[index], value);
}

void batches_free(struct batches *batches)
{
    for (size_t i = 0; batches->values && i < BATCH_LIMIT; i++)
        histogram_free(&batches->values[i]);
    free(batches->values);
}

/* Student's t for 99%, within 1% from 7 degrees of freedom. */
static double student_99(double degrees)
{
    return NORMAL_99 + 4.9 / degrees + 11 / (degrees * degrees);
}

struct noise noise_of_ratio(const struct batch *batches, size_t count)
{
    double sum = 0, values = 0, used = 0, squares = 0, products = 0, previous = 0;

    for (size_t i = 0; i < count; i++) {
        sum += batches[i].sum;
        values += batches[i].count;
        used += batches[i].count > 0;
    }
    if (used < LEAST_BATCHES || values < LEAST_NOISE_VALUES)
        return UNKNOWN_NOISE;
    for (size_t i = 0; i < count; i++) {
        double residual = batches[i].sum - batches[i].count * sum / values;

        squares += residual * residual;
        products += residual * previous;
        previous = residual;
    }
    if (squares == 0)
        return (struct noise){0, 0};

    /* Batches that resemble their neighbours count for less. The estimate is too low by about 1 / used. */
    double correlation = MIN(MOST_CORRELATION, MAX(0, products / squares + 1 / used));
    double variance = squares * used / (used - 1) * (1 + correlation) / (1 - correlation);
    double margin = student_99(used - 1) * sqrt(variance) / values;
    return (struct noise){margin, margin};
}

struct noise noise_of_mean(const struct batches *batches)
{
    return noise_of_ratio(batches->all, BATCH_LIMIT);
}

/* Woodruff's method: the noise of the share of values above the percentile gives a range of ranks. */
static struct noise noise_by_rank(const struct batches *batches, const struct histogram *all,
                                  unsigned percent)
{
    uint64_t value = histogram_percentile(all, percent);
    double share = percent / 100.0, count = all->count;
    struct batch above[BATCH_LIMIT];

    for (size_t i = 0; i < BATCH_LIMIT; i++)
        above[i] = (struct batch){histogram_count_from(&batches->values[i], value), batches->all[i].count};

    double margin = noise_of_ratio(above, BATCH_LIMIT).above;
    double if_independent = NORMAL_99 * sqrt(share * (1 - share) / count);
    /* The true percentile may then lie above every value that was seen. */
    if (isnan(margin) || share + if_independent >= 1)
        return UNKNOWN_NOISE;
    margin = MAX(margin, if_independent);
    return (struct noise){elapsed(histogram_at_rank(all, MAX(0, floor(count * (share - margin)))), value),
                          elapsed(value, histogram_at_rank(all, ceil(count * (share + margin))))};
}

struct noise noise_of_percentile(const struct batches *batches, unsigned percent)
{
    struct histogram all = {0};

    if (!batches->values)
        return UNKNOWN_NOISE;
    for (size_t i = 0; i < BATCH_LIMIT; i++)
        histogram_merge(&all, &batches->values[i]);

    struct noise noise = noise_by_rank(batches, &all, percent);
    histogram_free(&all);
    return noise;
}
