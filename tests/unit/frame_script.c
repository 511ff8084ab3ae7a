#include "frame_script.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "analysis/frames/joiner.h"
#include "lib/base/memory.h"
#include "lib/base/names.h"

struct script_entry {
    enum item_kind kind;
    struct stage stage;
    size_t number;
};

static ARRAY(struct script_entry) entries;
static ARRAY(struct frame) finished;
static ARRAY(const char *) pipelines;
struct script_result script_result;

struct track script_track(uint32_t thread)
{
    return (struct track){thread / 100 * 100, thread};
}

uint64_t script_ns(double ms)
{
    return 1000 * NS_PER_S + (int64_t)(ms * 1000 + 0.5) * 1000;
}

static void add(enum item_kind kind, struct stage stage)
{
    struct script_entry entry = {kind, stage, entries.count};

    *array_append(&entries) = entry;
}

void script_add(struct stage stage)
{
    stage.name = stage.name ? stage.name : "call";
    add(ITEM_SPAN, stage);
}

void script_task(const char *model, uint32_t thread, double from, double to, uint64_t input)
{
    add(ITEM_TASK, (struct stage){.name = name_from(model),
                                  script_track(thread),
                                  script_ns(from),
                                  script_ns(to),
                                  .address = input});
}

void script_wait(uint32_t thread, double from)
{
    entries.items[entries.count - 1].stage.key = thread;
    entries.items[entries.count - 1].stage.origin = script_ns(from);
}

void script_failed_wait(uint32_t thread, double from, double to)
{
    add(ITEM_CALL, (struct stage){.track = script_track(thread), script_ns(from), script_ns(to)});
}

void script_running(uint32_t thread, double from, double to)
{
    add(ITEM_THREAD_STATE, (struct stage){.track = script_track(thread), script_ns(from), script_ns(to)});
}

void script_loss(double time)
{
    add(ITEM_LOSS, (struct stage){.begin = script_ns(time), script_ns(time)});
}

static void take_frame(const struct frame *frame)
{
    uint64_t time = frame->begin;
    bool is_known = false;

    for (size_t i = 0; i < frame->stage_count; time = frame->stages[i++].end) {
        assert_int_equal(frame->stages[i].begin, time);
        assert_true(frame->stages[i].end > time);
        assert_non_null(frame->stages[i].name);
    }
    assert_int_equal(time, frame->end);
    script_result.longest_ns = MAX(script_result.longest_ns, frame->end - frame->begin);
    assert_true(frame->stage_count <= FRAME_STAGE_LIMIT);
    array_for_each(name, &pipelines)
        is_known |= *name == frame->pipeline;
    if (!is_known)
        *array_append(&pipelines) = frame->pipeline;
    script_result.skipped += frame->fate == FRAME_SKIPPED ? frame->count : 0;
    script_result.abandoned += frame->fate == FRAME_ABANDONED;
    if (frame->fate != FRAME_FINISHED)
        return;

    size_t size = frame->stage_count * sizeof(*frame->stages);
    struct frame *copy = array_append(&finished);
    *copy = *frame;
    copy->stages = size ? memcpy(allocate(size), frame->stages, size) : NULL;
    script_result.exact += frame->tie == TIE_EXACT;
    script_result.queue_unseen += frame->queue_unseen;
}

static void take(struct sink *sink, const struct item *item)
{
    (void)sink;
    if (item->kind == ITEM_FRAME)
        take_frame(item->frame);
    script_result.spans += item->kind == ITEM_SPAN;
    script_result.spans_with_id += item->kind == ITEM_SPAN && item->annotation->frame_id;
}

static int by_end(const void *left, const void *right)
{
    const struct script_entry *a = left, *b = right;

    if (a->stage.end != b->stage.end)
        return a->stage.end < b->stage.end ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

static void send_entry(struct sink *sink, const struct script_entry *entry)
{
    const struct stage *stage = &entry->stage;
    struct task task = {stage->track.pid,      stage->track.thread,    .id = entry->number,
                        .model = stage->name,  .status = STATUS_OK,    .input = stage->address,
                        .begin = stage->begin, .start = stage->begin,  .result = stage->end,
                        .end = stage->end,     .asked = stage->origin, .result_thread = stage->key};
    struct thread_state state = {THREAD_RUNNING, task.pid, task.thread, .from = stage->begin,
                                 .to = stage->end};

    if (entry->kind == ITEM_SPAN)
        stage_send(sink, stage);
    else if (entry->kind == ITEM_TASK)
        sink_send(sink, ITEM_TASK, .task = &task);
    else if (entry->kind == ITEM_CALL)
        sink_send(sink, ITEM_CALL,
                  .call = &(struct call){CALL_WAIT, task.pid, task.thread, stage->begin, stage->end,
                                         .error = "TIMEOUT"});
    else if (entry->kind == ITEM_THREAD_STATE)
        sink_send(sink, ITEM_THREAD_STATE, .thread_state = &state);
    else
        sink_send(sink, ITEM_LOSS, .loss = &(struct loss){stage->begin, .events = 1});
}

void script_run(double attached)
{
    struct sink results = {take}, *joiner = joiner_new(&results);

    array_for_each(frame, &finished)
        free((void *)frame->stages);
    finished.count = pipelines.count = 0;
    script_result = (struct script_result){0};
    qsort(entries.items, entries.count, sizeof(*entries.items), by_end);
    sink_send(joiner, ITEM_START, .start = &(struct capture_start){.time = script_ns(attached)});
    array_for_each(entry, &entries) {
        if (entry->stage.begin >= script_ns(attached))
            send_entry(joiner, entry);
    }
    script_result.sent_before_end = finished.count + script_result.abandoned;
    sink_send(joiner, ITEM_END,
              .end = &(struct capture_end){.time = entries.items[entries.count - 1].stage.end});
    joiner_free(joiner);
    entries.count = 0;
    script_result.finished = finished.count;
    script_result.pipelines = pipelines.count;
    if (finished.count)
        script_result.middle = finished.items[finished.count / 2];
}

double script_latency(void)
{
    return (double)(script_result.middle.end - script_result.middle.begin) / NS_PER_MS;
}

double script_stage_ms(enum stage_kind kind, const char *name)
{
    const struct frame *frame = &script_result.middle;
    uint64_t ns = 0;

    for (size_t i = 0; i < frame->stage_count; i++) {
        if (frame->stages[i].kind == kind && strcmp(frame->stages[i].name, name) == 0)
            ns += frame->stages[i].end - frame->stages[i].begin;
    }
    return (double)ns / NS_PER_MS;
}
