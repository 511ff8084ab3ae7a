#include "analysis/stats/frames.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stats/models.h"
#include "lib/base/names.h"
#include "lib/base/text.h"

struct kept_frame *frame_copy(const struct frame *frame)
{
    struct kept_frame *kept = allocate(sizeof(*kept) + frame->stage_count * sizeof(*frame->stages));

    kept->frame = *frame;
    kept->frame.stages = kept->stages;
    for (size_t i = 0; i < frame->stage_count; i++)
        kept->stages[i] = frame->stages[i];
    return kept;
}

bool stage_may_be_sleep(const struct pipeline_stage *stage)
{
    return stage->kind == KIND_OTHER && text_starts_with(stage->name, "outside ");
}

struct pipeline *pipelines_find(const struct pipelines *pipelines, const char *name)
{
    array_for_each(pipeline, &pipelines->list) {
        if ((*pipeline)->name == name || strcmp((*pipeline)->name, name) == 0)
            return *pipeline;
    }
    return NULL;
}

static struct pipeline *pipeline_named(struct pipelines *pipelines, const char *name)
{
    struct pipeline *pipeline = pipelines_find(pipelines, name);

    if (pipeline)
        return pipeline;
    if (pipelines->list.count >= PIPELINE_LIMIT && strcmp(name, OTHER_NAME) != 0)
        return pipeline_named(pipelines, OTHER_NAME);
    pipeline = *array_append(&pipelines->list) = allocate(sizeof(*pipeline));
    pipeline->name = name_from(name);
    pipeline->tie = TIE_EXACT;
    return pipeline;
}

static bool is_same_step(const struct pipeline_stage *stage, const struct frame_stage *step)
{
    return stage->kind == step->kind && (stage->name == step->name || strcmp(stage->name, step->name) == 0);
}

/* Returns the number of stages if there is none. The search begins at `from`, where it usually is. */
static size_t find_stage(const struct pipeline *pipeline, const struct frame_stage *step, size_t from)
{
    size_t count = pipeline->stages.count;

    for (size_t i = from; i < from + count; i++) {
        size_t index = i < count ? i : i - count;

        if (is_same_step(pipeline->stages.items[index], step))
            return index;
    }
    return count;
}

static void insert_stage(struct pipeline *pipeline, const struct frame_stage *step, size_t index)
{
    struct pipeline_stage *stage = allocate(sizeof(*stage));
    struct pipeline_stage **place = array_append(&pipeline->stages);

    for (; place > pipeline->stages.items + index; place--)
        *place = place[-1];
    *place = stage;
    pipeline->has_tasks |= step->kind == KIND_TASK;
    stage->kind = step->kind;
    stage->name = name_from(step->name);
    stage->track = step->track;
    stage->tie = TIE_EXACT;
    /* The frames so far spent no time in it. */
    histogram_add_zeros(&stage->time, pipeline->latency.count);
    stage->recent.count = pipeline->recent.count;
}

/* `*next` is the place after the frame's stages so far. A new stage goes there, which keeps the order. */
static struct pipeline_stage *stage_of(struct pipeline *pipeline, const struct frame_stage *step,
                                       size_t *next)
{
    static const struct frame_stage other = {.kind = KIND_OTHER, .name = OTHER_NAME};
    size_t index = find_stage(pipeline, step, *next);

    if (index == pipeline->stages.count) {
        if (index >= PIPELINE_STAGE_LIMIT && step != &other)
            return stage_of(pipeline, &other, next);
        insert_stage(pipeline, step, index = *next);
    }
    *next = MAX(*next, index + 1);
    return pipeline->stages.items[index];
}

static void describe_stage(struct pipeline_stage *stage, const struct frame_stage *step)
{
    stage->many_threads |= stage->track.thread != step->track.thread;
    stage->track = step->track;
    stage->place = step->place;
    stage->stream = step->stream;
    stage->tie = MIN(stage->tie, step->tie);
}

static void count_abandoned(struct pipeline *pipeline, const struct frame *frame)
{
    size_t next = 0;

    pipeline->abandoned += frame->count;
    for (size_t i = 0; i < frame->stage_count; i++) {
        struct pipeline_stage *stage = stage_of(pipeline, &frame->stages[i], &next);

        /* A finished frame knows better which thread takes it from a queue. */
        if (!stage->occurrences)
            describe_stage(stage, &frame->stages[i]);
        if (i + 1 == frame->stage_count)
            stage->abandoned += frame->count;
    }
}

static void sum_stages(struct pipeline *pipeline, const struct frame *frame, bool selected)
{
    size_t next = 0;

    for (const struct frame_stage *step = frame->stages; step < frame->stages + frame->stage_count; step++) {
        struct pipeline_stage *stage = stage_of(pipeline, step, &next);

        stage->frame_ns += elapsed(step->begin, step->end);
        if (!selected)
            continue;
        if (!stage->occurrences++) {
            stage->track = step->track;
            stage->many_threads = false;
        }
        describe_stage(stage, step);
    }
}

static const struct frame_stage *longest_step(const struct frame *frame, const struct pipeline_stage *stage)
{
    const struct frame_stage *longest = NULL;

    for (const struct frame_stage *step = frame->stages; step < frame->stages + frame->stage_count; step++) {
        if (is_same_step(stage, step) &&
            (!longest || elapsed(step->begin, step->end) > elapsed(longest->begin, longest->end)))
            longest = step;
    }
    return longest;
}

static void find_grown_stage(struct frame_check *check, const struct frame *frame)
{
    int64_t most = INT64_MIN;

    check->usual_ns = window_median(window_get(&check->pipeline->recent, BASELINE_FRESH));
    array_for_each(entry, &check->pipeline->stages) {
        struct pipeline_stage *stage = *entry;
        uint64_t usual_ns = window_median(window_get(&stage->recent, BASELINE_FRESH));
        int64_t growth = growth_over(usual_ns, stage->frame_ns);

        if (!stage->frame_ns || growth <= most)
            continue;
        most = growth;
        check->grown = stage;
        check->grown_ns = stage->frame_ns;
        check->grown_usual_ns = usual_ns;
    }
    check->longest = check->grown ? longest_step(frame, check->grown) : NULL;
}

/* When the samples are full, every second one goes, and new ones are taken half as often. */
static void keep_sample(struct pipeline *pipeline, const struct frame *frame)
{
    if (pipeline->latency.count & ((1ULL << pipeline->sample_doublings) - 1))
        return;
    if (pipeline->samples.count == FRAME_SAMPLE_LIMIT) {
        for (size_t i = 0; i < FRAME_SAMPLE_LIMIT / 2; i++) {
            free(pipeline->samples.items[2 * i + 1]);
            pipeline->samples.items[i] = pipeline->samples.items[2 * i];
        }
        pipeline->samples.count /= 2;
        pipeline->sample_doublings++;
    }
    *array_append(&pipeline->samples) = frame_copy(frame);
}

void pace_add(struct pace *pace, uint64_t time)
{
    uint64_t known_ns = span_length(pace->span);

    pace->intervals += pace->span.to != 0;
    span_extend(&pace->span, (struct span){time, time});
    pace->ns += span_length(pace->span) - known_ns;
}

double pace_rate(const struct pace *pace)
{
    return pace->ns ? (double)pace->intervals * NS_PER_S / pace->ns : 0;
}

static void count_finished(const struct frame_check *check, const struct frame *frame)
{
    struct pipeline *pipeline = check->pipeline;
    uint64_t latency_ns = elapsed(frame->begin, frame->end);

    if (!pipeline->worst || latency_ns > pipeline->latency.max) {
        free(pipeline->worst);
        pipeline->worst = frame_copy(frame);
        pipeline->worst_wall_clock_ns = 0;
    }
    keep_sample(pipeline, frame);
    histogram_add(&pipeline->latency, latency_ns);
    /* The last frame of the earlier process may come late. */
    if (frame->begin >= pipeline->restarted_at) {
        pace_add(&pipeline->begins, frame->begin);
        pace_add(&pipeline->ends, frame->end);
    }
    pipeline->tie = MIN(pipeline->tie, frame->tie);
    pipeline->queue_unseen += frame->queue_unseen;
    pipeline->without_age += !frame->has_age;
    pipeline->endings[frame->ending]++;
    pipeline->usual_sleep_ns = frame->usual_sleep_ns;
    pipeline->late += check->is_late;
    pipeline->over_deadline += check->over_deadline;
}

static void take_finished(struct frame_check *check, const struct frame *frame, uint64_t deadline_ns,
                          bool selected)
{
    struct pipeline *pipeline = check->pipeline;
    uint64_t latency_ns = elapsed(frame->begin, frame->end);

    sum_stages(pipeline, frame, selected);
    check->is_late = frame_is_late(&pipeline->recent, latency_ns);
    check->over_deadline = deadline_ns && latency_ns > deadline_ns;
    if (check->is_late || check->over_deadline)
        find_grown_stage(check, frame);
    /* The input may have come late, and not the frame. If the pause is long, it is a gap. */
    if (check->grown && stage_may_be_sleep(check->grown))
        check->is_late = false;
    window_add(&pipeline->recent, latency_ns);
    array_for_each(stage, &pipeline->stages) {
        window_add(&(*stage)->recent, (*stage)->frame_ns);
        if (selected)
            histogram_add(&(*stage)->time, (*stage)->frame_ns);
        (*stage)->frame_ns = 0;
    }
    if (selected)
        count_finished(check, frame);
}

static void restart_pace(struct pipeline *pipeline, uint64_t time)
{
    pipeline->restarted_at = time;
    pipeline->begins.span = pipeline->ends.span = (struct span){0};
}

struct frame_check pipelines_take(struct pipelines *pipelines, const struct frame *frame, bool selected)
{
    struct pipeline *pipeline = pipeline_named(pipelines, frame->pipeline);
    struct frame_check check = {.pipeline = pipeline};

    pipeline->source = MAX(pipeline->source, frame->source);
    if (is_restart(&pipeline->highest_pid, frame->pid, elapsed(pipeline->begins.span.to, frame->begin),
                   pipeline->begins.intervals, pipeline->begins.ns))
        restart_pace(pipeline, frame->begin);
    pipeline->pid = frame->pid;
    if (frame->fate == FRAME_FINISHED)
        take_finished(&check, frame, pipelines->deadline_ns, selected);
    else if (selected && frame->fate == FRAME_SKIPPED)
        pipeline->skipped += frame->count;
    else if (selected)
        count_abandoned(pipeline, frame);
    return check;
}

void pipelines_begin_capture(struct pipelines *pipelines)
{
    array_for_each(pipeline, &pipelines->list) {
        restart_pace(*pipeline, 0);
        (*pipeline)->highest_pid = 0;
    }
}

static bool is_shown(const struct pipeline *pipeline, const char *model)
{
    const struct frame_stage task = {.kind = KIND_TASK, .name = model};

    /* Hide a loop with no finished round: its tasks may only have been released too late. */
    return (pipeline->latency.count || (pipeline_dropped(pipeline) && pipeline->source != FRAME_FROM_LOOP)) &&
           (!model || find_stage(pipeline, &task, 0) < pipeline->stages.count);
}

static bool feeds_a_model(const struct pipeline *pipeline)
{
    return pipeline->has_tasks && pipeline->source != FRAME_FROM_LOOP;
}

static int compare_pipelines(const void *left, const void *right)
{
    const struct pipeline *a = *(struct pipeline *const *)left, *b = *(struct pipeline *const *)right;

    /* One that never reached a result has no latency to lead with. */
    if (!a->latency.count != !b->latency.count)
        return a->latency.count ? -1 : 1;
    if (feeds_a_model(a) != feeds_a_model(b))
        return feeds_a_model(a) ? -1 : 1;
    if (a->source != b->source)
        return a->source > b->source ? -1 : 1;
    if (a->latency.count != b->latency.count)
        return a->latency.count > b->latency.count ? -1 : 1;
    return strcmp(a->name, b->name);
}

size_t pipelines_sort(struct pipelines *pipelines, const char *model)
{
    size_t shown = 0;

    array_for_each(entry, &pipelines->list) {
        struct pipeline *pipeline = *entry;

        if (!is_shown(pipeline, model))
            continue;
        *entry = pipelines->list.items[shown];
        pipelines->list.items[shown++] = pipeline;
    }
    if (shown > 1)
        qsort(pipelines->list.items, shown, sizeof(struct pipeline *), compare_pipelines);
    return shown;
}

static void free_pipeline(struct pipeline *pipeline)
{
    array_for_each(stage, &pipeline->stages) {
        histogram_free(&(*stage)->time);
        free(*stage);
    }
    array_for_each(sample, &pipeline->samples)
        free(*sample);
    histogram_free(&pipeline->latency);
    free(pipeline->stages.items);
    free(pipeline->samples.items);
    free(pipeline->worst);
    free(pipeline);
}

void pipelines_free(struct pipelines *pipelines)
{
    array_for_each(pipeline, &pipelines->list)
        free_pipeline(*pipeline);
    free(pipelines->list.items);
    *pipelines = (struct pipelines){0};
}

double pipeline_rate(const struct pipeline *pipeline)
{
    return pace_rate(&pipeline->ends);
}

double pipeline_input_rate(const struct pipeline *pipeline)
{
    uint64_t count = pipeline->latency.count;

    return count ? pace_rate(&pipeline->begins) * (count + pipeline_dropped(pipeline)) / count : 0;
}

const struct pipeline_stage *pipeline_largest_stage(const struct pipeline *pipeline)
{
    const struct pipeline_stage *largest = NULL;

    array_for_each(stage, &pipeline->stages) {
        if ((*stage)->time.sum > (largest ? largest->time.sum : 0))
            largest = *stage;
    }
    return largest;
}

const struct pipeline_stage *pipeline_dropping_stage(const struct pipeline *pipeline)
{
    const struct pipeline_stage *most = NULL;

    array_for_each(stage, &pipeline->stages) {
        if ((*stage)->abandoned > (most ? most->abandoned : 0))
            most = *stage;
    }
    return most;
}

static uint64_t distance_from_median(const struct histogram *time, uint64_t ns)
{
    uint64_t median = histogram_percentile(time, 50);

    return MAX(ns, median) - MIN(ns, median);
}

static uint64_t distance_from_usual(const struct pipeline *pipeline, const struct frame *frame)
{
    uint64_t distance = distance_from_median(&pipeline->latency, elapsed(frame->begin, frame->end));

    array_for_each(stage, &pipeline->stages) {
        uint64_t ns = 0;

        for (size_t i = 0; i < frame->stage_count; i++) {
            if (is_same_step(*stage, &frame->stages[i]))
                ns += elapsed(frame->stages[i].begin, frame->stages[i].end);
        }
        distance += distance_from_median(&(*stage)->time, ns);
    }
    return distance;
}

const struct frame *pipeline_usual_frame(const struct pipeline *pipeline)
{
    const struct frame *usual = NULL;
    uint64_t least = UINT64_MAX;

    array_for_each(sample, &pipeline->samples) {
        uint64_t distance = distance_from_usual(pipeline, &(*sample)->frame);

        if (distance < least) {
            least = distance;
            usual = &(*sample)->frame;
        }
    }
    return usual;
}
