/* The board's clocks, temperatures and loads, as far as a report needs them. */
#pragma once

#include "lib/base/memory.h"
#include "model/core.h"
#include "model/item.h"

#define SENSOR_LIMIT 48
/* A clock counts as low below this share of its highest rate. */
#define FALL_TO_SHARE 0.9
#define SENSOR_CHANGES_KEPT 512
/* A sensor that is on is read more often than this. The BPU's is not read while the BPU is idle. */
#define SENSOR_READING_LASTS_NS (15 * NS_PER_S)

/* Guessed from the counter's name. */
enum sensor_kind {
    SENSOR_BPU_CLOCK,
    SENSOR_DDR_CLOCK,
    SENSOR_CPU_CLOCK,
    SENSOR_HIGHEST_CLOCK, /* what a clock can reach */
    SENSOR_TEMPERATURE,
    SENSOR_OTHER
};

struct reading {
    uint64_t time;
    double value;
};

struct clock_fall {
    const struct sensor *sensor; /* NULL: none fell */
    uint64_t time, wall_clock_ns;
    double from, to;
};

struct sensor {
    const char *name;
    enum sensor_kind kind;
    size_t index;
    bool selected; /* the next three have a value */
    double min, max, last;
    uint64_t read_at;
    struct clock_fall deepest_fall;
    uint64_t change_count;
    struct reading changes[SENSOR_CHANGES_KEPT];
};

/* All zeros is an empty set. */
struct sensors {
    ARRAY(struct sensor *) list;
};

/* Returns the counter's sensor, or NULL if there are too many. */
struct sensor *sensors_take(struct sensors *sensors, const struct counter *counter);
/* Counts the reading just taken in the sensor's range and its deepest fall. */
void sensor_select_reading(struct sensor *sensor, uint64_t wall_clock_ns);
/* The deepest fall, shortly before or during `span`, of the DDR clock and the BPU's or else the CPUs'. */
struct clock_fall sensors_find_fall(const struct sensors *sensors, struct span span, bool of_bpu);
/* NULL if there is none of that name. */
const struct sensor *sensors_find(const struct sensors *sensors, const char *name);

/* The time within a span, as far as it is remembered, in which a sensor was below a value. */
struct time_below {
    double share; /* of the time that has readings */
    double mean;  /* of the sensor in that time */
};

struct time_below sensor_time_below(const struct sensor *sensor, struct span span, double limit);
void sensors_free(struct sensors *sensors);

/*
 * A sensor that is named by its board also keeps the name that it has on an unknown board, since scripts use
 * that as a key. NULL for any other sensor.
 */
const char *sensor_alias(const char *name);

/* As in "the BPU clock fell from 1000 to 500 MHz". The caller frees it. */
char *clock_fall_text(const struct clock_fall *fall);

static inline bool sensor_is_clock(const struct sensor *sensor)
{
    return sensor->kind <= SENSOR_CPU_CLOCK;
}
