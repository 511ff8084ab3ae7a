#include "app/service/totals.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

#define RATE_PERIOD_NS (2 * NS_PER_S)
#define NAMES_REMEMBERED 1024
#define PROCESSES_REMEMBERED 4096

#define BOUND(seconds) (uint64_t)((seconds)*1e9L + 1) / NS_PER_US *NS_PER_US, #seconds

/* The bounds are closest together around the usual times of a camera frame. */
const struct bucket_bound bucket_bounds[FIXED_BUCKET_COUNT] = {
    {BOUND(0.0001)}, {BOUND(0.00025)}, {BOUND(0.0005)}, {BOUND(0.001)}, {BOUND(0.002)}, {BOUND(0.003)},
    {BOUND(0.005)},  {BOUND(0.007)},   {BOUND(0.01)},   {BOUND(0.015)}, {BOUND(0.02)},  {BOUND(0.033)},
    {BOUND(0.05)},   {BOUND(0.1)},     {BOUND(0.25)},   {BOUND(1)},     {BOUND(5)},     {UINT64_MAX, "+Inf"},
};

/* With no place left, it turns `label` into OTHER_NAME. */
static size_t place_for(struct totals *totals, char *label)
{
    size_t idlest = 0;

    for (size_t i = 0; i < totals->model_count; i++) {
        if (strcmp(totals->models[i]->label, label) == 0)
            return i;
        if (i < LABEL_LIMIT && totals->models[i]->latest < totals->models[idlest]->latest)
            idlest = i;
    }
    if (totals->model_count < LABEL_LIMIT || strcmp(label, OTHER_NAME) == 0) {
        totals->models[totals->model_count] = allocate(sizeof(struct model_totals));
        return totals->model_count++;
    }
    if (elapsed(totals->models[idlest]->latest, totals->now) < IDLE_LABEL_NS)
        return place_for(totals, strcpy(label, OTHER_NAME));
    table_clear(&totals->by_name, NULL);
    counters_free(&totals->models[idlest]->counters);
    *totals->models[idlest] = (struct model_totals){0};
    return idlest;
}

static struct model_totals *model_of(struct totals *totals, const char *name)
{
    struct model_totals *model = table_get(&totals->by_name, 0, (uintptr_t)name);
    char label[LABEL_SIZE];

    if (model)
        return model;
    model = totals->models[place_for(totals, text_for_terminal(label, sizeof(label), name))];
    strcpy(model->label, label);
    model->latest = totals->now;
    if (table_count(&totals->by_name) >= NAMES_REMEMBERED)
        table_clear(&totals->by_name, NULL);
    table_put(&totals->by_name, 0, (uintptr_t)name, model);
    return model;
}

static void take_task(struct totals *totals, const struct task *task)
{
    totals->tasks++;
    if (task_is_cut(task))
        return;

    struct model_totals *model = model_of(totals, task_name(task));
    counters_add(&model->counters, task, bucket_bounds);
    model->latest = task->end;
    if (table_count(&totals->processes) < PROCESSES_REMEMBERED)
        table_put(&totals->processes, 0, task->pid, totals);
}

static void take_time(struct totals *totals, uint64_t now)
{
    uint64_t period = elapsed(totals->rates_from, now);

    totals->now = now;
    if (period < RATE_PERIOD_NS)
        return;
    for (size_t i = 0; i < totals->model_count; i++) {
        struct model_totals *model = totals->models[i];

        model->per_second = (double)(model->counters.tasks - model->tasks_before) * NS_PER_S / period;
        model->tasks_before = model->counters.tasks;
    }
    totals->rates_from = now;
    /* So that a model among the others gets a label that has become free. */
    if (totals->model_count > LABEL_LIMIT)
        table_clear(&totals->by_name, NULL);
}

struct shared_memory totals_shared_memory(const struct totals *totals)
{
    struct shared_memory sum = totals->ended;

    array_for_each(process, &totals->memory.list) {
        sum.live_bytes += (*process)->live_bytes;
        sum.allocations += (*process)->allocations;
        sum.failures += (*process)->failures;
    }
    return sum;
}

static void take_exit(struct totals *totals, uint32_t pid)
{
    table_remove(&totals->processes, 0, pid);
    array_for_each(process, &totals->memory.list) {
        if ((*process)->pid == pid) {
            totals->ended.allocations += (*process)->allocations;
            totals->ended.failures += (*process)->failures;
        }
    }
    memory_forget(&totals->memory, pid);
}

void totals_take(struct totals *totals, const struct item *item)
{
    memory_take(&totals->memory, item);
    totals->topics.bounds = bucket_bounds;
    topics_take(&totals->topics, item);
    if (item->kind == ITEM_TASK)
        take_task(totals, item->task);
    else if (item->kind == ITEM_RUN && (unsigned)item->run->core < CORE_LIMIT)
        totals->core_busy_ns[item->run->core] += elapsed(item->run->start, item->run->end);
    else if (item->kind == ITEM_TICK)
        take_time(totals, item->tick);
    else if (item->kind == ITEM_EXIT)
        take_exit(totals, item->exit->pid);
    else if (item->kind == ITEM_START)
        totals->now = totals->rates_from = item->start->time;
}

void totals_count_alarm(struct totals *totals, const struct alarm *alarm)
{
    if (alarm->trigger < TRIGGER_FRAME)
        model_of(totals, alarm->model)->incidents[alarm->trigger]++;
    else
        totals->other_incidents[alarm->trigger]++;
    totals->incidents++;
}

void totals_free(struct totals *totals)
{
    for (size_t i = 0; i < totals->model_count; i++) {
        counters_free(&totals->models[i]->counters);
        free(totals->models[i]);
    }
    table_clear(&totals->by_name, NULL);
    table_clear(&totals->processes, NULL);
    topics_free(&totals->topics);
    memory_free(&totals->memory);
    frame_totals_free(&totals->frames);
}
