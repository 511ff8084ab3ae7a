#include "analysis/diff/input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"
#include "model/frame.h"
#include "model/stage.h"

#define STAGE_SERIES_LIMIT 4096
/* A thread's first task has no states. If more have none, recording was paused or threads are short-lived. */
#define LEAST_SHARE_WITH_STATES 0.9

struct series_set {
    struct batches series[SERIES_COUNT];
    uint64_t last_result, guessed_latencies;
};

static const struct batches no_values;
/* Their addresses name the two series of `totals`. */
static const char cpu_total, frame_total;

static struct series_set *get_set(struct table *table, const char *name)
{
    struct series_set *set = table_get(table, 0, (uintptr_t)name);

    if (!set && table_count(table) <= MODEL_LIMIT) {
        table_put(table, 0, (uintptr_t)name, set = allocate(sizeof(*set)));
        batches_keep_percentiles(&set->series[SERIES_LATENCY]);
    }
    return set;
}

static void add_result(struct series_set *set, uint64_t start, uint64_t result)
{
    batches_add(&set->series[SERIES_LATENCY], elapsed(start, result));
    if (set->last_result)
        batches_add(&set->series[SERIES_INTERVAL], elapsed(set->last_result, result));
    set->last_result = MAX(set->last_result, result);
}

static void take_task(void *context, const struct task *task, uint64_t wall_clock_ns)
{
    struct diff_input *input = context;
    struct series_set *set =
        task_is_cut(task)
            ? NULL
            : get_set(&input->models, models_get(&input->report->models, task_name(task))->name);

    (void)wall_clock_ns;
    if (!set)
        return;
    if (task->has_between)
        batches_add(&set->series[SERIES_BETWEEN], task->between_ns);
    if (task_has_latency(task))
        add_result(set, task->start, task->result);
    for (enum part part = 0; task_has_parts(task) && part < PART_COUNT; part++)
        batches_add(&set->series[part], task->part_ns[part]);
}

static uint64_t stage_key(int kind, const char *name)
{
    return (uint64_t)(uintptr_t)name * STAGE_KIND_COUNT + kind;
}

/* A step that a frame has several times counts once, with its sum. */
static void take_stage(struct diff_input *input, const struct frame *frame, const struct frame_stage *stage,
                       uint64_t earlier_frames)
{
    uint64_t group = (uintptr_t)name_from(frame->pipeline), ns = 0;
    uint64_t key = stage_key(stage->kind, name_from(stage->name));
    struct batches *series = table_get(&input->stages, group, key);

    if (!series && table_count(&input->stages) < STAGE_SERIES_LIMIT)
        table_put(&input->stages, group, key, series = allocate(sizeof(*series)));
    if (!series || series->count > earlier_frames)
        return;
    while (series->count < earlier_frames)
        batches_add(series, 0);
    for (const struct frame_stage *same = stage; same < frame->stages + frame->stage_count; same++)
        ns += same->kind == stage->kind && same->name == stage->name ? elapsed(same->begin, same->end) : 0;
    batches_add(series, ns);
}

static uint64_t place_of(const struct diff_input *input, uint64_t time)
{
    return input->report->length_ns + elapsed(input->report->current.time, time);
}

static void take_frame(struct diff_input *input, const struct frame *frame)
{
    struct series_set *set = get_set(&input->pipelines, name_from(frame->pipeline));

    input->frames++;
    charts_add_value(&input->totals, &frame_total, place_of(input, frame->end), 1);
    if (!set)
        return;
    for (size_t i = 0; i < frame->stage_count; i++)
        take_stage(input, frame, &frame->stages[i], set->series[SERIES_LATENCY].count);
    set->guessed_latencies += frame->queue_unseen;
    add_result(set, frame->begin, frame->end);
}

static void take(struct sink *sink, const struct item *item)
{
    struct diff_input *input = CONTAINER_OF(sink, struct diff_input, sink);
    struct sink *report = report_sink(input->report);
    struct stage stage;

    if (item->kind == ITEM_FRAME && item->frame->fate == FRAME_FINISHED) {
        take_frame(input, item->frame);
    } else if (item->kind == ITEM_THREAD_STATE && item->thread_state->kind == THREAD_RUNNING) {
        charts_add_busy(&input->totals, &cpu_total,
                        (struct span){place_of(input, item->thread_state->from),
                                      place_of(input, item->thread_state->to)});
    } else if (item->kind == ITEM_TASK && task_has_latency(item->task)) {
        input->tasks++;
        input->tasks_with_states += item->task->states.has_between || item->task->states.has_late;
    } else if (stage_read(&stage, item) && stage.role == STAGE_CAPTURE && !stage.error) {
        input->camera_gets++;
        input->camera_gets_with_id += stage.has_key;
    }
    report->take(report, item);
}

void diff_input_init(struct diff_input *input, const char *model, const struct diff_input *old)
{
    *input = (struct diff_input){
        .sink.take = take,
        .report =
            report_new(&(struct report_options){.model = model, .on_task = take_task, .context = input}),
    };
    if (model)
        models_get(&input->report->models, model);
    if (!old)
        return;
    array_for_each(known, &old->report->models.list) {
        if (strcmp((*known)->name, OTHER_NAME) != 0)
            models_get(&input->report->models, (*known)->name);
    }
}

static void free_set(void *value)
{
    struct series_set *set = value;

    for (int series = 0; series < SERIES_COUNT; series++)
        batches_free(&set->series[series]);
    free(set);
}

void diff_input_free(struct diff_input *input)
{
    table_clear(&input->models, free_set);
    table_clear(&input->pipelines, free_set);
    table_clear(&input->stages, free);
    charts_free(&input->totals);
    report_free(input->report);
}

static const struct batches *find_series(const struct table *table, const char *name, int series)
{
    const struct series_set *set = table_get(table, 0, (uintptr_t)name);

    return set ? &set->series[series] : &no_values;
}

const struct batches *diff_model_series(const struct diff_input *input, const char *name, int series)
{
    return find_series(&input->models, name, series);
}

const struct batches *diff_pipeline_series(const struct diff_input *input, const char *name, int series)
{
    return find_series(&input->pipelines, name, series);
}

const struct batches *diff_stage_series(const struct diff_input *input, const char *pipeline, int kind,
                                        const char *name)
{
    const struct batches *series = table_get(&input->stages, (uintptr_t)pipeline, stage_key(kind, name));

    return series ? series : &no_values;
}

bool diff_latency_is_guessed(const struct diff_input *input, const char *pipeline)
{
    const struct series_set *set = table_get(&input->pipelines, 0, (uintptr_t)pipeline);

    /* Fewer than 1% cannot move the 99th percentile far. */
    return set && set->guessed_latencies > set->series[SERIES_LATENCY].count / 100;
}

/* Each batch ends with a bin in which a frame ended, so it holds whole frames. Returns the frames. */
static uint64_t batch_cpu_time(const struct bin *cpu, const struct bin *frames, struct batch *batches)
{
    uint64_t all = 0, done = 0;
    size_t first = 0;

    while (first < BIN_COUNT && !frames[first].count)
        first++;
    for (size_t i = first + 1; i < BIN_COUNT; i++)
        all += frames[i].count;
    double pending_ns = 0;
    for (size_t i = first + 1; done < all; i++) {
        struct batch *batch = &batches[done * BATCH_LIMIT / all];

        pending_ns += cpu[i].sum;
        if (!frames[i].count)
            continue;
        batch->sum += pending_ns;
        batch->count += frames[i].count;
        done += frames[i].count;
        pending_ns = 0;
    }
    return all;
}

struct estimate diff_cpu_per_frame(const struct diff_input *input)
{
    const struct series *cpu = charts_find(&input->totals, &cpu_total);
    const struct series *frames = charts_find(&input->totals, &frame_total);
    const struct estimate unknown = {NAN, UNKNOWN_NOISE};
    struct batch batches[BATCH_LIMIT] = {0};
    double sum = 0;

    if (!cpu || !frames || input->tasks_with_states < LEAST_SHARE_WITH_STATES * input->tasks)
        return unknown;

    uint64_t counted = batch_cpu_time(cpu->bins, frames->bins, batches);
    for (size_t i = 0; i < BATCH_LIMIT; i++) {
        /* Frames take some CPU time, so recording was paused here. */
        if (batches[i].count > 0 && batches[i].sum == 0)
            return unknown;
        sum += batches[i].sum;
    }
    return counted ? (struct estimate){sum / counted, noise_of_ratio(batches, BATCH_LIMIT)} : unknown;
}
