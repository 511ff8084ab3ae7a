#include "app/service/trace_preamble.h"

#include <stdio.h>
#include <stdlib.h>

#include "analysis/stats/sensors.h"
#include "lib/base/memory.h"
#include "lib/base/names.h"
#include "lib/base/units.h"
#include "model/frame.h"

#define NAME_LIMIT 4096
#define SENSORS_KEPT 64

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

void preamble_forget_before(struct trace_preamble *preamble, uint64_t time)
{
    table_sweep(&preamble->names, drop_if_ended, &time);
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

static void take_name(struct trace_preamble *preamble, const struct naming *naming)
{
    if (table_count(&preamble->names) >= NAME_LIMIT)
        preamble_forget_before(preamble, UINT64_MAX);
    if (table_count(&preamble->names) >= NAME_LIMIT)
        table_sweep(&preamble->names, drop_thread, &(size_t){NAME_LIMIT / 2});
    if (table_count(&preamble->names) >= NAME_LIMIT)
        return;

    struct known_name *name = allocate(sizeof(*name));
    snprintf(name->text, sizeof(name->text), "%s", naming->text);
    free(table_put(&preamble->names, naming->pid, naming->thread, name));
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

static void take_reading(struct trace_preamble *preamble, const struct counter *counter)
{
    struct counter *kept = table_get(&preamble->sensors, 0, (uintptr_t)counter->name);

    if (!kept && table_count(&preamble->sensors) < SENSORS_KEPT)
        table_put(&preamble->sensors, 0, (uintptr_t)counter->name, kept = allocate(sizeof(*kept)));
    if (kept)
        *kept = *counter;
}

static const char *kept_text(const char *text)
{
    return text ? name_from(text) : NULL;
}

static void take_start(struct trace_preamble *preamble, const struct capture_start *start)
{
    preamble->start = (struct capture_start){start->time,
                                             start->wall_clock_ns,
                                             kept_text(start->backend),
                                             kept_text(start->command),
                                             kept_text(start->host),
                                             kept_text(start->launch)};
    preamble->now = start->time;
}

void preamble_take(struct trace_preamble *preamble, const struct item *item)
{
    if (item->kind == ITEM_COUNTER && item->counter->kind == COUNTER_BOARD)
        take_reading(preamble, item->counter);
    else if (item->kind == ITEM_TICK)
        preamble->now = item->tick;
    else if (item->kind == ITEM_NAME)
        take_name(preamble, item->naming);
    else if (item->kind == ITEM_EXIT)
        table_sweep(&preamble->names, mark_ended, (void *)item->exit);
    else if (item->kind == ITEM_LOSS)
        preamble->lost_events += item->loss->events;
    else if (item->kind == ITEM_START)
        take_start(preamble, item->start);
    else if (item->kind == ITEM_END)
        preamble->now = item->end->time;
}

void preamble_free(struct trace_preamble *preamble)
{
    table_clear(&preamble->names, free);
    table_clear(&preamble->sensors, free);
}

struct preamble_sender {
    uint64_t time;
    struct sink *sink;
    uint64_t now;
};

static bool send_name(void *context, uint64_t pid, uint64_t thread, void *value)
{
    const struct preamble_sender *sender = context;
    const struct known_name *name = value;

    if (!name->ended || name->ended >= sender->time)
        sink_send(sender->sink, ITEM_NAME, .naming = &(struct naming){pid, thread, name->text});
    return false;
}

void preamble_send(struct trace_preamble *preamble, uint64_t time, struct sink *sink)
{
    struct capture_start start = preamble->start;

    start.time = time;
    start.wall_clock_ns = wall_clock_of(time);
    sink_send(sink, ITEM_START, .start = &start);
    table_sweep(&preamble->names, send_name, &(struct preamble_sender){time, sink, preamble->now});
}

static bool send_reading(void *context, uint64_t group, uint64_t name, void *value)
{
    const struct preamble_sender *sender = context;
    struct counter reading = *(struct counter *)value;

    (void)group, (void)name;
    if (elapsed(reading.time, sender->now) > SENSOR_READING_LASTS_NS)
        return false;
    reading.time = sender->time;
    sink_send(sender->sink, ITEM_COUNTER, .counter = &reading);
    return false;
}

void preamble_send_sensors(struct trace_preamble *preamble, uint64_t time, struct sink *sink)
{
    table_sweep(&preamble->sensors, send_reading, &(struct preamble_sender){time, sink, preamble->now});
}

static void take_task(struct partial_trace *partial, struct task task)
{
    /* No arrow may lead to a slice that is not in this trace. */
    if (task.begin <= partial->whole_from) {
        task.submit_shown = false;
        task.result_thread = 0;
    }
    partial->tasks++;
    sink_send(partial->next, ITEM_TASK, .task = &task);
}

static void take(struct sink *sink, const struct item *item)
{
    struct partial_trace *partial = CONTAINER_OF(sink, struct partial_trace, sink);

    if (item->kind == ITEM_LOSS)
        partial->lost_events += item->loss->events;
    if (item->kind == ITEM_TASK)
        take_task(partial, *item->task);
    else if (item->kind != ITEM_FRAME || item->frame->begin > partial->whole_from)
        partial->next->take(partial->next, item);
}

void partial_trace_begin(struct partial_trace *partial, struct trace_preamble *preamble, uint64_t time,
                         struct sink *next)
{
    *partial = (struct partial_trace){.sink.take = take, .next = next, .whole_from = time};
    preamble_send(preamble, time, next);
}

void partial_trace_end(struct partial_trace *partial, uint64_t time, const char *reason)
{
    struct capture_end end = {
        .time = time, .tasks = partial->tasks, .lost_events = partial->lost_events, .reason = reason};

    sink_send(partial->next, ITEM_END, .end = &end);
}
