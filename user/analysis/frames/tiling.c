/* Gives each instant of a frame to one stage, along the way that led to its result. */
#include "analysis/frames/state.h"

#include <string.h>

struct tiling {
    struct joiner *joiner;
    const struct open_frame *frame;
    struct span span;
    struct span on_path[VISIT_LIMIT]; /* the part of each visit that counts; all zeros for a side branch */
    int path[VISIT_LIMIT], path_length;
    enum frame_ending ending;
    const struct piece *last_task; /* before the instant that is being given */
};

static uint64_t visit_end(const struct open_frame *frame, int index)
{
    uint64_t end = frame->visits[index].to;

    array_for_each(piece, &frame->pieces) {
        if (piece->visit == index &&
            (!frame->visits[index].to || piece->kind == KIND_TASK || piece->kind == KIND_CALLBACK))
            end = MAX(end, piece->end);
    }
    return MAX(end, frame->visits[index].from);
}

/* A result that was passed on to a task, or to another traced thread, is only a step on the way. */
static const struct piece *last_result(const struct open_frame *frame)
{
    const struct piece *result = NULL;
    uint64_t tasks_end = 0;

    array_for_each(piece, &frame->pieces) {
        if (piece->kind == KIND_TASK)
            tasks_end = MAX(tasks_end, piece->end);
        else if (is_result(piece->role) && !piece->failed && (!result || piece->end > result->end))
            result = piece;
    }
    for (int i = 0; result && !tasks_end && i < frame->visit_count; i++) {
        if (frame->visits[i].parent == result->visit && frame->visits[i].from >= result->begin)
            return NULL;
    }
    return result && result->end >= tasks_end ? result : NULL;
}

/* Sets the frame's end, and returns the visit in which it lies. */
static int find_end(struct tiling *tiling, enum frame_fate fate)
{
    const struct open_frame *frame = tiling->frame;
    const struct piece *result = fate == FRAME_FINISHED ? last_result(frame) : NULL;
    int last = 0;

    if (frame->marked_end || result) {
        tiling->span.to = frame->marked_end ? frame->marked_end : result->end;
        return frame->marked_end ? frame->last_visit : result->visit;
    }
    for (int i = 0; i < frame->visit_count; i++) {
        uint64_t end = frame->visits[i].is_void ? 0 : visit_end(frame, i);

        if (end >= tiling->span.to) {
            tiling->span.to = end;
            last = i;
        }
    }
    tiling->ending = frame->visits[last].end_unseen ? ENDS_AT_LAST_CALL : ENDS_AT_TURN;
    return last;
}

/* What a thread does after it has published the frame does not delay it. The take may even end first. */
static uint64_t passed_on_at(const struct open_frame *frame, const struct visit *taker, uint64_t taken_at)
{
    array_for_each(piece, &frame->pieces) {
        if (taker->place == WAIT_IN_TOPIC && piece->role == STAGE_PUBLISH && piece->visit == taker->parent &&
            piece->stream == taker->stream && piece->begin + NS_PER_US < taken_at)
            return MIN(piece->end, taken_at - NS_PER_US);
    }
    return taken_at;
}

static void find_path(struct tiling *tiling, int last)
{
    const struct open_frame *frame = tiling->frame;
    uint64_t until = tiling->span.to;

    for (int i = last; i != NO_VISIT; i = frame->visits[i].parent) {
        uint64_t to = i == last ? until : MIN(until, visit_end(frame, i));

        if (frame->visits[i].is_void && i != last)
            continue;
        until = MIN(frame->visits[i].from, to);
        tiling->on_path[i] = (struct span){until, to};
        memmove(tiling->path + 1, tiling->path, tiling->path_length++ * sizeof(*tiling->path));
        tiling->path[0] = i;
        until = passed_on_at(frame, &frame->visits[i], until);
    }
}

/* The part of the piece that counts. A task always counts, whichever thread ran it. */
static struct span span_of(const struct tiling *tiling, const struct piece *piece)
{
    struct span visit = piece->kind == KIND_TASK ? tiling->span : tiling->on_path[piece->visit];

    /* The executor's steps from a take to its callback are not the user's code. */
    if (piece->kind == KIND_CALLBACK && piece->stream && piece->begin < visit.from + SAME_MOMENT_NS)
        return (struct span){visit.from, MIN(piece->end, visit.to)};
    return (struct span){MAX(piece->begin, visit.from), MIN(piece->end, visit.to)};
}

/* The innermost piece at `time`, or NULL. Lowers `*until` to when that may change. */
static const struct piece *piece_at(const struct tiling *tiling, uint64_t time, uint64_t *until)
{
    const struct piece *best = NULL;

    array_for_each(piece, &tiling->frame->pieces) {
        struct span span = span_of(tiling, piece);
        int rank = best ? (piece->kind == KIND_TASK) - (best->kind == KIND_TASK) : 1;

        if (span.to <= MAX(time, span.from))
            continue;
        *until = MIN(*until, span.from > time ? span.from : span.to);
        /* Of two tasks at once, the earlier keeps its whole time. */
        if (span.from <= time &&
            (rank ? rank > 0 : (piece->begin >= best->begin) != (piece->kind == KIND_TASK)))
            best = piece;
    }
    return best;
}

/* The next publish of that visit's process, unless the process also runs a task; or NULL. */
static const struct piece *next_publish(const struct open_frame *frame, int index, uint64_t time)
{
    const struct piece *next = NULL;

    array_for_each(piece, &frame->pieces) {
        if (frame->visits[piece->visit].track.pid != frame->visits[index].track.pid)
            continue;
        if (piece->kind == KIND_TASK)
            return NULL;
        if (!next && piece->role == STAGE_PUBLISH && piece->begin >= time)
            next = piece;
    }
    return next;
}

static const char *name_own_code(const struct tiling *tiling, int index, uint64_t time)
{
    const struct open_frame *frame = tiling->frame;
    const struct piece *task = tiling->last_task ? NULL : frame_first_task(frame, NO_VISIT);
    const struct piece *publish = next_publish(frame, index, time);

    if (frame->visits[index].may_be_asleep)
        return "outside of tasks";
    /* Each node's code is a stage of its own. */
    if (publish)
        return frame_phrase(tiling->joiner, "code before ", publish->name);
    if (tiling->last_task)
        return frame_phrase(tiling->joiner, "code after ", tiling->last_task->name);
    return task && task->begin >= time ? frame_phrase(tiling->joiner, "code before ", task->name)
                                       : "own code";
}

static const char *name_wait(const struct tiling *tiling, int index)
{
    const struct open_frame *frame = tiling->frame;
    const struct visit *visit = &frame->visits[index];
    const struct piece *next = frame_first_task(frame, index);

    if (visit->place != WAIT_IN_QUEUE)
        return frame_phrase(tiling->joiner, visit->place == WAIT_IN_TOPIC ? "topic " : "in ", visit->stream);
    array_for_each(piece, &frame->pieces) {
        bool is_minor = piece->role >= STAGE_ALLOCATE && piece->role <= STAGE_FREE;

        if (!next && piece->visit == index && !is_minor)
            next = piece;
    }
    return frame_phrase(tiling->joiner, "queue before ", next ? next->name : "the end");
}

/* Where no piece is, the frame is in a thread's own code, or waits for the next thread. */
static struct frame_stage stage_between(const struct tiling *tiling, uint64_t time, uint64_t until)
{
    const struct open_frame *frame = tiling->frame;
    const int *index = tiling->path;

    while (index < tiling->path + tiling->path_length - 1 && tiling->on_path[*index].to <= time)
        index++;

    const struct visit *visit = &frame->visits[*index];
    struct span span = tiling->on_path[*index];
    struct frame_stage stage = {KIND_OTHER, visit->tie, .track = visit->track, time, until, NO_TASK};

    if (time >= span.from) {
        stage.end = span.to > time ? MIN(until, span.to) : until;
        stage.name = name_own_code(tiling, *index, time);
        return stage;
    }
    stage.end = MIN(until, span.from);
    stage.stream = visit->stream;
    if (index == tiling->path &&
        (frame->source == FRAME_FROM_CAMERA || (frame->got_at && !frame->has_begin_mark))) {
        stage.kind = KIND_CAMERA;
        stage.name = "sensor to program";
        stage.stream = frame->origin->name;
        stage.anchor = frame->pieces.count ? frame->pieces.items[0].anchor : 0;
    } else if (index == tiling->path && frame->source == FRAME_FROM_TOPIC && frame->has_age) {
        stage.kind = KIND_CAMERA;
        stage.name = STAMP_TO_PUBLISH;
    } else {
        stage.kind = KIND_WAIT;
        stage.name = name_wait(tiling, *index);
        stage.place = visit->place;
    }
    return stage;
}

static void add_stage(struct joiner *joiner, struct frame_stage stage)
{
    struct frame_stage *last = joiner->stages.count ? &joiner->stages.items[joiner->stages.count - 1] : NULL;

    if (last && (joiner->stages.count == FRAME_STAGE_LIMIT ||
                 (last->name == stage.name && last->anchor == stage.anchor &&
                  last->task_id == stage.task_id && last->track.thread == stage.track.thread)))
        last->end = stage.end;
    else
        *array_append(&joiner->stages) = stage;
}

static void divide_time(struct tiling *tiling)
{
    for (uint64_t time = tiling->span.from; time < tiling->span.to;) {
        uint64_t until = tiling->span.to;
        const struct piece *piece = piece_at(tiling, time, &until);
        struct frame_stage stage = piece ? (struct frame_stage){piece->kind,
                                                                piece->tie,
                                                                piece->name,
                                                                tiling->frame->visits[piece->visit].track,
                                                                time,
                                                                until,
                                                                piece->task_id,
                                                                .stream = piece->stream,
                                                                .anchor = piece->anchor}
                                         : stage_between(tiling, time, until);

        if (piece && piece->kind == KIND_TASK)
            tiling->last_task = piece;
        add_stage(tiling->joiner, stage);
        time = stage.end;
    }
}

/* Shows where a frame was left, if that was in a topic. */
static void add_last_topic(struct tiling *tiling)
{
    struct joiner *joiner = tiling->joiner;
    const struct frame_stream *last = NULL;

    array_for_each(piece, &tiling->frame->pieces) {
        const struct frame_stream *topic =
            piece->role == STAGE_PUBLISH ? table_get(&joiner->streams, 0, (uintptr_t)piece->stream) : NULL;

        if (topic && topic->taker.thread && !frame_has_piece(tiling->frame, STAGE_TAKE, piece->stream))
            last = topic;
    }
    if (!last || joiner->stages.count == FRAME_STAGE_LIMIT)
        return;
    /* How long it lay there is not known, but a stage cannot be empty. */
    tiling->span.to += NS_PER_US;
    *array_append(&joiner->stages) = (struct frame_stage){KIND_WAIT,
                                                          TIE_EXACT,
                                                          frame_phrase(joiner, "topic ", last->name),
                                                          last->taker,
                                                          tiling->span.to - NS_PER_US,
                                                          tiling->span.to,
                                                          NO_TASK,
                                                          WAIT_IN_TOPIC,
                                                          .stream = last->name};
}

/* A library call that merely follows on the same thread cannot change the latency, so it does not count. */
static void describe_ties(const struct tiling *tiling, struct frame *result)
{
    const struct open_frame *frame = tiling->frame;

    for (const int *index = tiling->path; index < tiling->path + tiling->path_length; index++) {
        result->tie = MIN(result->tie, frame->visits[*index].tie);
        result->queue_unseen |= frame->visits[*index].queue_unseen;
    }
    array_for_each(piece, &frame->pieces) {
        struct span span = span_of(tiling, piece);

        if (span.from < span.to &&
            (piece->kind == KIND_TASK || (is_result(piece->role) && !frame->marked_end)))
            result->tie = MIN(result->tie, piece->tie);
    }
}

void frame_send(struct joiner *joiner, const struct open_frame *frame, const char *pipeline,
                enum frame_fate fate)
{
    struct tiling tiling = {joiner, frame, .span = {frame->begin, 0}};
    int last = find_end(&tiling, fate);

    tiling.span.to = MAX(tiling.span.from, tiling.span.to);
    joiner->stages.count = 0;
    find_path(&tiling, last);
    divide_time(&tiling);
    if (fate == FRAME_ABANDONED && frame->hops % 2)
        add_last_topic(&tiling);

    struct frame result = {pipeline,
                           frame->source,
                           frame->id_tie,
                           fate,
                           frame->pid,
                           frame->id,
                           1,
                           tiling.span.from,
                           tiling.span.to,
                           frame->has_age,
                           .stages = joiner->stages.items,
                           .stage_count = joiner->stages.count,
                           .ending = tiling.ending,
                           .usual_sleep_ns = frame->usual_sleep_ns};
    describe_ties(&tiling, &result);
    sink_send(joiner->next, ITEM_FRAME, .frame = &result);
}
