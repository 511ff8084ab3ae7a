#include "analysis/stats/sensors.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stats/coverage.h"

#define FALL_LOOK_BACK_NS (10 * NS_PER_S)
/* Sensors are polled, so a fall is stamped a little after it took effect. */
#define FALL_NOTICED_WITHIN_NS (500 * NS_PER_MS)

static enum sensor_kind kind_of(const char *name)
{
    if (strcasestr(name, "temp"))
        return SENSOR_TEMPERATURE;
    if (!strcasestr(name, "clock") && !strcasestr(name, "freq") && !strcasestr(name, "hz"))
        return SENSOR_OTHER;
    if (strstr(name, "highest clock"))
        return SENSOR_HIGHEST_CLOCK;
    if (strcasestr(name, "cpu"))
        return SENSOR_CPU_CLOCK;
    return strcasestr(name, "ddr") ? SENSOR_DDR_CLOCK : SENSOR_BPU_CLOCK;
}

const struct sensor *sensors_find(const struct sensors *sensors, const char *name)
{
    array_for_each(known, &sensors->list) {
        if (strcmp((*known)->name, name) == 0)
            return *known;
    }
    return NULL;
}

static struct sensor *sensor_for(struct sensors *sensors, const char *name)
{
    const struct sensor *known = sensors_find(sensors, name);

    if (known)
        return sensors->list.items[known->index];
    if (sensors->list.count >= SENSOR_LIMIT)
        return NULL;

    struct sensor *sensor = allocate(sizeof(*sensor));
    sensor->name = name;
    sensor->kind = kind_of(name);
    sensor->index = sensors->list.count;
    return *array_append(&sensors->list) = sensor;
}

static const struct reading *change_at(const struct sensor *sensor, uint64_t number)
{
    return &sensor->changes[number % SENSOR_CHANGES_KEPT];
}

struct sensor *sensors_take(struct sensors *sensors, const struct counter *counter)
{
    struct sensor *sensor = sensor_for(sensors, counter->name);
    struct reading reading = {counter->time, counter->thousandths / 1000.0};

    if (!sensor)
        return NULL;
    sensor->read_at = counter->time;
    if (!sensor->change_count || change_at(sensor, sensor->change_count - 1)->value != reading.value)
        sensor->changes[sensor->change_count++ % SENSOR_CHANGES_KEPT] = reading;
    return sensor;
}

static bool is_deeper(double from, double to, const struct clock_fall *than)
{
    return to < FALL_TO_SHARE * from && (!than->sensor || to * than->from < than->to * from);
}

void sensor_select_reading(struct sensor *sensor, uint64_t wall_clock_ns)
{
    const struct reading *reading = change_at(sensor, sensor->change_count - 1);

    sensor->min = sensor->selected ? MIN(sensor->min, reading->value) : reading->value;
    sensor->max = sensor->selected ? MAX(sensor->max, reading->value) : reading->value;
    sensor->last = reading->value;
    sensor->selected = true;
    if (sensor_is_clock(sensor) && is_deeper(sensor->max, reading->value, &sensor->deepest_fall))
        sensor->deepest_fall =
            (struct clock_fall){sensor, reading->time, wall_clock_ns, sensor->max, reading->value};
}

static void find_fall(const struct sensor *sensor, struct span span, struct clock_fall *deepest)
{
    double peak = 0;

    for (uint64_t i = elapsed(SENSOR_CHANGES_KEPT, sensor->change_count); i < sensor->change_count; i++) {
        const struct reading *reading = change_at(sensor, i);
        uint64_t until = i + 1 < sensor->change_count ? change_at(sensor, i + 1)->time : UINT64_MAX;

        if (reading->time > span.to + FALL_NOTICED_WITHIN_NS)
            break;
        if (until > span.from && is_deeper(peak, reading->value, deepest))
            *deepest = (struct clock_fall){sensor, reading->time, 0, peak, reading->value};
        if (until > elapsed(FALL_LOOK_BACK_NS, span.from))
            peak = MAX(peak, reading->value);
    }
}

struct clock_fall sensors_find_fall(const struct sensors *sensors, struct span span, bool of_bpu)
{
    struct clock_fall own = {0}, memory = {0};

    array_for_each(sensor, &sensors->list) {
        if ((*sensor)->kind == (of_bpu ? SENSOR_BPU_CLOCK : SENSOR_CPU_CLOCK))
            find_fall(*sensor, span, &own);
        else if ((*sensor)->kind == SENSOR_DDR_CLOCK)
            find_fall(*sensor, span, &memory);
    }
    return own.sensor ? own : memory;
}

struct time_below sensor_time_below(const struct sensor *sensor, struct span span, double limit)
{
    double known_ns = 0, below_ns = 0, sum = 0;

    for (uint64_t i = elapsed(SENSOR_CHANGES_KEPT, sensor->change_count); i < sensor->change_count; i++) {
        const struct reading *reading = change_at(sensor, i);
        uint64_t until = i + 1 < sensor->change_count ? change_at(sensor, i + 1)->time : UINT64_MAX;
        double ns = span_overlap(span, (struct span){reading->time, until});

        known_ns += ns;
        if (reading->value < limit) {
            below_ns += ns;
            sum += ns * reading->value;
        }
    }
    return below_ns > 0 ? (struct time_below){below_ns / known_ns, sum / below_ns} : (struct time_below){0};
}

const char *sensor_alias(const char *name)
{
    const char *alias = strstr(name, "hwmon0 temp");

    if (!alias || alias == name)
        return NULL;
    return strcmp(alias, "hwmon0 temp2 (C)") == 0 ? "hwmon0 temp2, the BPU on X5 (C)" : alias;
}

char *clock_fall_text(const struct clock_fall *fall)
{
    static const char *const names[] = {
        [SENSOR_BPU_CLOCK] = "BPU", [SENSOR_DDR_CLOCK] = "DDR", [SENSOR_CPU_CLOCK] = "CPU"};

    return format_text("the %s clock fell from %.0f to %.0f%s", names[fall->sensor->kind], fall->from,
                       fall->to, strcasestr(fall->sensor->name, "mhz") ? " MHz" : "");
}

void sensors_free(struct sensors *sensors)
{
    array_for_each(sensor, &sensors->list)
        free(*sensor);
    free(sensors->list.items);
}
