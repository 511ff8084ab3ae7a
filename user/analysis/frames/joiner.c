/* Items come when they end, but ties depend on when they began. So they are held for a while, and sorted. */
#include "analysis/frames/joiner.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/frames/state.h"

#define HOLD_NS (300 * NS_PER_MS)
#define HELD_LIMIT 16384
/* A shorter wait that fails is a poll. */
#define LONG_WAIT_NS (50 * NS_PER_MS)
#define SWEEP_PERIOD_NS (100 * NS_PER_MS)
/* An end of an arrow must lie inside a slice, by more than the viewers' rounding. */
#define INSIDE_NS 20

struct held_action {
    struct action action;
    uint64_t due;
    bool is_loss;
    bool is_wait;      /* for the task `action.task_id` of another thread */
    bool is_passed_on; /* its item was; else this has it */
    enum item_kind kind;
    struct annotation annotation;
    char packed[];
};

static void sweep(struct joiner *joiner)
{
    joiner->swept_at = joiner->joined;
    frame_threads_forget(joiner, 0, elapsed(FORGET_AFTER_NS, joiner->joined));
    frames_send_idle(joiner);
}

static void reach(struct joiner *joiner, uint64_t time)
{
    joiner->joined = MAX(joiner->joined, time);
    if (joiner->joined - joiner->swept_at >= SWEEP_PERIOD_NS || frames_are_too_many(joiner))
        sweep(joiner);
}

static void join_held(struct joiner *joiner, struct held_action *held)
{
    struct action *action = &held->action;
    struct frame_claim claim = {0};

    reach(joiner, action->time);

    struct frame_thread *thread = held->is_loss ? NULL : frame_thread_get(joiner, action->stage.track);
    if (held->is_loss)
        frames_discard(joiner, elapsed(HOLD_NS, action->time) + 1);
    if (thread && held->is_wait) {
        pickups_take_wait(joiner, thread, action);
        return;
    }
    if (thread)
        message_note_callback_work(joiner, thread, action);
    if (action->stage.has_key && (action->stage.role == STAGE_PUBLISH || action->stage.role == STAGE_TAKE) &&
        !message_may_be_frame(joiner, &action->stage)) {
        /* Such a publish is about something else. A take still ends the thread's work on its frame. */
        thread = action->stage.role == STAGE_TAKE ? thread : NULL;
        action->stage.has_key = false;
    }
    if (thread && joiner->has_stages)
        claim = ties_take(joiner, thread, action);
    if (thread)
        rounds_take(joiner, thread, action, claim.frame);
    if (thread && action->kind == KIND_TASK)
        thread->released_at = action->released_at;
    if (held->is_passed_on)
        return;
    if (claim.frame && claim.tie == TIE_EXACT && action->stage.role != STAGE_CAPTURE)
        held->annotation.frame_id = claim.frame->id;
    annotation_send(joiner->next, held->kind, held->annotation, held->packed);
}

/* Joins what has been held long enough, or all that is held. */
static void release(struct joiner *joiner, bool all)
{
    while (joiner->first_held < joiner->held.count) {
        struct held_action *held = joiner->held.items[joiner->first_held];

        if (!all && held->due > joiner->now && joiner->held.count - joiner->first_held < HELD_LIMIT)
            break;
        joiner->first_held++;
        join_held(joiner, held);
        free(held);
    }
    if (joiner->first_held == joiner->held.count && !all)
        reach(joiner, elapsed(HOLD_NS, joiner->now));
    if (joiner->first_held > joiner->held.count / 2) {
        joiner->held.count -= joiner->first_held;
        memmove(joiner->held.items, joiner->held.items + joiner->first_held,
                joiner->held.count * sizeof(void *));
        joiner->first_held = 0;
    }
}

static struct held_action *hold(struct joiner *joiner, const struct action *action, size_t packed_size)
{
    struct held_action *held = allocate(sizeof(*held) + packed_size);
    size_t low = joiner->first_held, high = joiner->held.count;

    held->action = *action;
    held->due = joiner->now + HOLD_NS;
    held->is_passed_on = packed_size == 0;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (joiner->held.items[middle]->action.time <= action->time)
            low = middle + 1;
        else
            high = middle;
    }

    struct held_action **end = array_append(&joiner->held), **place = joiner->held.items + low;
    memmove(place + 1, place, (end - place) * sizeof(void *));
    /* Its states count from now on. */
    if (action->stage.track.thread)
        frame_thread_get(joiner, action->stage.track);
    return *place = held;
}

static void hold_wait(struct joiner *joiner, const struct task *task)
{
    uint64_t asked = task->asked ? MIN(task->asked, task->result) : task->result;
    struct action wait = {.stage = {.track = {task->pid, task->result_thread}, asked, task->result},
                          .task_id = task->id,
                          .time = task->result};

    hold(joiner, &wait, 0)->is_wait = true;
}

/* A task that is never released comes too late, and the wait for it would pass for the user's code. */
static void hold_failed_wait(struct joiner *joiner, const struct call *call)
{
    struct stage stage = {STAGE_WORK, "wait that failed", .track = {call->pid, call->thread}, call->begin,
                          call->end};

    joiner->now = MAX(joiner->now, call->end);
    hold(joiner, &(struct action){stage, KIND_CALL, NO_TASK, .time = call->begin}, 0);
}

static void take_task(struct joiner *joiner, const struct task *task)
{
    bool has_result = task_has_latency(task);
    struct action action = {
        .stage = {.name = task_name(task),
                  .track = {task->pid, task->thread},
                  .begin = task->start,
                  .end =
                      has_result ? task->result : MAX(task->start, task->release ? task->release : task->end),
                  .address = task->input,
                  .error = has_result ? NULL : task->status},
        .kind = KIND_TASK,
        .task_id = task->id,
        .time = task->start,
        .anchor = task->submit_shown ? task->start + INSIDE_NS : 0,
        .released_at = task->end,
        .previous_result = task->has_between ? elapsed(task->between_ns, task->start) : 0,
        .is_awaited = has_result && task->result_thread == task->thread};

    if (task->start && !task_is_cut(task) && (has_result || strcmp(task->status, STATUS_PARTIAL) != 0))
        hold(joiner, &action, 0);
    if (joiner->has_stages && has_result && task->result_thread && !action.is_awaited)
        hold_wait(joiner, task);
    if (joiner->has_stages || !task->input) {
        sink_send(joiner->next, ITEM_TASK, .task = task);
        return;
    }

    /* With nothing to tie it to, the address would only make the trace larger. */
    struct task plain = *task;
    plain.input = 0;
    sink_send(joiner->next, ITEM_TASK, .task = &plain);
}

static struct action action_of(struct joiner *joiner, const struct stage *stage)
{
    enum stage_role role = stage->role;
    bool gets = role == STAGE_CAPTURE || role == STAGE_GET || role == STAGE_ENCODE || role == STAGE_TAKE ||
                role == STAGE_ALLOCATE;
    struct action action = {*stage,
                            role >= STAGE_MARK       ? KIND_MARK
                            : role == STAGE_CALLBACK ? KIND_CALLBACK
                                                     : KIND_CALL,
                            NO_TASK, .time = gets ? stage->end : stage->begin};

    if (stage->end - stage->begin > 2 * INSIDE_NS)
        action.anchor = gets ? stage->end - INSIDE_NS : stage->begin + INSIDE_NS;
    action.stage.name = frame_name(joiner, stage->name, role >= STAGE_MARK);
    action.stage.stream = frame_name(joiner, stage->stream, false);
    action.stage.sensor = frame_name(joiner, stage->sensor, false);
    action.stage.error = stage->error ? "" : NULL;
    action.stage.caller = action.stage.blocker = NULL;
    return action;
}

static void take_annotation(struct joiner *joiner, const struct item *item)
{
    struct stage stage;
    bool is_stage = stage_read(&stage, item) &&
                    !(stage.role == STAGE_PUBLISH && stage.stream && is_side_topic(stage.stream));
    struct action action = is_stage ? action_of(joiner, &stage) : (struct action){0};
    char packed[ANNOTATION_PACKED_LIMIT];

    if (!is_stage || item->annotation->category == CATEGORY_PROBE) {
        if (is_stage)
            hold(joiner, &action, 0);
        joiner->next->take(joiner->next, item);
        return;
    }

    size_t size = annotation_pack(item->annotation, packed);
    struct held_action *held = hold(joiner, &action, size);
    held->kind = item->kind;
    held->annotation = *item->annotation;
    memcpy(held->packed, packed, size);
    joiner->has_stages = true;
}

/* Of one process, or of all if `pid` is 0. */
static void finish(struct joiner *joiner, uint32_t pid)
{
    release(joiner, true);
    frame_threads_leave(joiner, pid);
    frames_send_rest(joiner, pid);
    frame_threads_forget(joiner, pid, UINT64_MAX);
}

static void take(struct sink *sink, const struct item *item)
{
    struct joiner *joiner = CONTAINER_OF(sink, struct joiner, sink);

    if (item->kind == ITEM_START)
        joiner->now = joiner->joined = joiner->swept_at = joiner->last_round = 0;
    else if (item->kind == ITEM_END)
        finish(joiner, 0);
    else if (item->kind == ITEM_EXIT && table_get(&joiner->processes, 0, item->exit->pid))
        finish(joiner, item->exit->pid);
    else if (item->kind == ITEM_THREAD_STATE)
        frame_thread_take_state(joiner, item->thread_state);
    else if (item->kind == ITEM_CALL && item->call->error && item->call->kind == CALL_WAIT &&
             elapsed(item->call->begin, item->call->end) >= LONG_WAIT_NS)
        hold_failed_wait(joiner, item->call);

    bool moves_time = item->kind == ITEM_TASK || item->kind == ITEM_TICK || item->kind == ITEM_LOSS ||
                      item->kind == ITEM_SPAN || item->kind == ITEM_INSTANT;
    if (moves_time)
        joiner->now = MAX(joiner->now, item_end(item));
    if (item->kind == ITEM_LOSS && item->loss->events)
        hold(joiner, &(struct action){.time = item->loss->time}, 0)->is_loss = true;
    if (item->kind == ITEM_TASK)
        take_task(joiner, item->task);
    else if (is_annotation(item->kind))
        take_annotation(joiner, item);
    else
        joiner->next->take(joiner->next, item);
    if (moves_time)
        release(joiner, false);
}

struct sink *joiner_new(struct sink *next)
{
    struct joiner *joiner = allocate(sizeof(*joiner));

    joiner->sink.take = take;
    joiner->next = next;
    return &joiner->sink;
}

void joiner_show_held(struct sink *sink, struct sink *to)
{
    const struct joiner *joiner = CONTAINER_OF(sink, struct joiner, sink);

    for (size_t i = joiner->first_held; i < joiner->held.count; i++) {
        const struct held_action *held = joiner->held.items[i];

        if (!held->is_passed_on)
            annotation_send(to, held->kind, held->annotation, held->packed);
    }
}

static void ignore(struct sink *sink, const struct item *item)
{
    (void)sink, (void)item;
}

void joiner_free(struct sink *sink)
{
    if (!sink)
        return;

    struct joiner *joiner = CONTAINER_OF(sink, struct joiner, sink);
    joiner->next = &(struct sink){ignore};
    finish(joiner, 0);
    table_clear(&joiner->names, NULL);
    table_clear(&joiner->phrases, NULL);
    free(joiner->held.items);
    free(joiner->frames.items);
    free(joiner->stages.items);
    free(joiner);
}
