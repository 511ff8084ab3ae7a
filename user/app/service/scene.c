#include "app/service/scene.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/units.h"

#define NAME_LIMIT 4096
#define SENSORS_KEPT 64
/* An idle service reads more often than this, so an older reading is of a sensor that is off. */
#define READING_LASTS_NS (15 * NS_PER_S)

struct known_name {
    uint64_t ended; /* its process; 0 while that lives */
    char text[64];
};

uint64_t wall_clock_of(uint64_t time)
{
    return wall_clock_ns() - monotonic_ns() + time;
}

static bool drop_if_ended(void *before, uint64_t pid, uint64_t thread, void *value)
{
    struct known_name *name = value;

    (void)pid, (void)thread;
    if (!name->ended || name->ended >= *(uint64_t *)before)
        return false;
    free(name);
    return true;
}

void scene_forget_before(struct scene *scene, uint64_t time)
{
    table_sweep(&scene->names, drop_if_ended, &time);
}

static bool drop_thread(void *context, uint64_t pid, uint64_t thread, void *value)
{
    size_t *to_drop = context;

    (void)pid;
    if (!thread || !*to_drop)
        return false;
    --*to_drop;
    free(value);
    return true;
}

static void take_name(struct scene *scene, const struct naming *naming)
{
    if (table_count(&scene->names) >= NAME_LIMIT)
        scene_forget_before(scene, UINT64_MAX);
    if (table_count(&scene->names) >= NAME_LIMIT)
        table_sweep(&scene->names, drop_thread, &(size_t){NAME_LIMIT / 2});
    if (table_count(&scene->names) >= NAME_LIMIT)
        return;

    struct known_name *name = allocate(sizeof(*name));
    snprintf(name->text, sizeof(name->text), "%s", naming->text);
    free(table_put(&scene->names, naming->pid, naming->thread, name));
}

static bool mark_ended(void *context, uint64_t pid, uint64_t thread, void *value)
{
    const struct process_exit *exit = context;
    struct known_name *name = value;

    (void)thread;
    if (pid == exit->pid && !name->ended)
        name->ended = exit->time;
    return false;
}

static void take_reading(struct scene *scene, const struct counter *counter)
{
    struct counter *kept = table_get(&scene->sensors, 0, (uintptr_t)counter->name);

    if (!kept && table_count(&scene->sensors) < SENSORS_KEPT)
        table_put(&scene->sensors, 0, (uintptr_t)counter->name, kept = allocate(sizeof(*kept)));
    if (kept)
        *kept = *counter;
}

static const char *kept_text(const char *text)
{
    return text ? name_from(text) : NULL;
}

static void take_start(struct scene *scene, const struct capture_start *start)
{
    scene->start = (struct capture_start){start->time, start->wall_clock_ns, kept_text(start->backend),
                                          kept_text(start->command), kept_text(start->host)};
    scene->now = start->time;
}

void scene_take(struct scene *scene, const struct item *item)
{
    if (item->kind == ITEM_COUNTER && item->counter->kind == COUNTER_BOARD)
        take_reading(scene, item->counter);
    else if (item->kind == ITEM_TICK)
        scene->now = item->tick;
    else if (item->kind == ITEM_NAME)
        take_name(scene, item->naming);
    else if (item->kind == ITEM_EXIT)
        table_sweep(&scene->names, mark_ended, (void *)item->exit);
    else if (item->kind == ITEM_LOSS)
        scene->lost_events += item->loss->events;
    else if (item->kind == ITEM_START)
        take_start(scene, item->start);
    else if (item->kind == ITEM_END)
        scene->now = item->end->time;
}

void scene_free(struct scene *scene)
{
    table_clear(&scene->names, free);
    table_clear(&scene->sensors, free);
}

struct retelling {
    uint64_t time;
    struct sink *sink;
    uint64_t now;
};

static bool send_name(void *context, uint64_t pid, uint64_t thread, void *value)
{
    const struct retelling *retelling = context;
    const struct known_name *name = value;

    if (!name->ended || name->ended >= retelling->time)
        sink_send(retelling->sink, ITEM_NAME, .naming = &(struct naming){pid, thread, name->text});
    return false;
}

void scene_introduce(struct scene *scene, uint64_t time, struct sink *sink)
{
    struct capture_start start = scene->start;

    start.time = time;
    start.wall_clock_ns = wall_clock_of(time);
    sink_send(sink, ITEM_START, .start = &start);
    table_sweep(&scene->names, send_name, &(struct retelling){time, sink, scene->now});
}

static bool send_reading(void *context, uint64_t group, uint64_t name, void *value)
{
    const struct retelling *retelling = context;
    struct counter reading = *(struct counter *)value;

    (void)group, (void)name;
    if (elapsed(reading.time, retelling->now) > READING_LASTS_NS)
        return false;
    reading.time = retelling->time;
    sink_send(retelling->sink, ITEM_COUNTER, .counter = &reading);
    return false;
}

void scene_repeat_sensors(struct scene *scene, uint64_t time, struct sink *sink)
{
    table_sweep(&scene->sensors, send_reading, &(struct retelling){time, sink, scene->now});
}
