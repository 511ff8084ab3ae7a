/* The frames that are under way, and when each is over. */
#include "analysis/frames/state.h"

#include <stdlib.h>
#include <string.h>

#define FRAME_LIMIT 4096
#define STREAM_LIMIT 1024
/* A frame may yet be shown or published this long after its last stage. */
#define AFTER_TASK_NS (500 * NS_PER_MS)
/* A frame with no task may be in a queue, or its task may be slow, since a task is seen when it ends. */
#define BEFORE_TASK_NS (2 * NS_PER_S)

struct frame_stream *frame_stream_get(struct joiner *joiner, uint32_t pid, const char *name)
{
    struct frame_stream *stream = table_get(&joiner->streams, pid, (uintptr_t)name);

    if (!stream && (pid || name) && table_count(&joiner->streams) >= STREAM_LIMIT)
        return frame_stream_get(joiner, 0, NULL);
    if (!stream) {
        table_put(&joiner->streams, pid, (uintptr_t)name, stream = allocate(sizeof(*stream)));
        stream->name = name ? name : "(other)";
    }
    stream->used_at = joiner->joined;
    return stream;
}

struct open_frame *frame_open(struct joiner *joiner, struct frame_stream *origin, enum frame_source source,
                              uint32_t pid, uint64_t begin)
{
    struct open_frame *frame = allocate(sizeof(*frame));

    frame->serial = ++joiner->last_serial;
    frame->origin = origin;
    frame->source = source;
    frame->pid = pid;
    frame->begin = begin;
    frame->active_at = joiner->joined;
    frame->id_tie = frame->capture_tie = TIE_EXACT;
    return *array_append(&joiner->frames) = frame;
}

static int compare_serial(const void *serial, const void *slot)
{
    uint64_t wanted = *(const uint64_t *)serial, found = (*(struct open_frame *const *)slot)->serial;

    return (wanted > found) - (wanted < found);
}

struct open_frame *frame_find(const struct joiner *joiner, uint64_t serial)
{
    struct open_frame **slot = serial && joiner->frames.count
                                   ? bsearch(&serial, joiner->frames.items, joiner->frames.count,
                                             sizeof(struct open_frame *), compare_serial)
                                   : NULL;

    return slot ? *slot : NULL;
}

struct open_frame *frame_by_id(const struct joiner *joiner, uint64_t group, uint64_t id)
{
    return frame_find(joiner, (uintptr_t)table_get(&joiner->ids, group, id));
}

static bool is_gone(void *joiner, uint64_t group, uint64_t id, void *serial)
{
    (void)group, (void)id;
    return !frame_find(joiner, (uintptr_t)serial);
}

void frame_set_id(struct joiner *joiner, uint64_t group, uint64_t id, uint64_t serial)
{
    /* A frame has at most four ids, so each sweep removes half. */
    if (table_count(&joiner->ids) > 8 * joiner->frames.count + 256)
        table_sweep(&joiner->ids, is_gone, joiner);
    table_put(&joiner->ids, group, id, (void *)(uintptr_t)serial);
}

void pieces_add(piece_array *pieces, struct piece piece)
{
    if (pieces->count < PIECE_LIMIT) {
        *array_append(pieces) = piece;
        return;
    }

    struct piece *last = &pieces->items[pieces->count - 1];
    *last = (struct piece){KIND_OTHER,           .tie = MIN(last->tie, piece.tie),
                           .visit = piece.visit, .name = "(too many stages)",
                           .begin = last->begin, .end = MAX(last->end, piece.end),
                           .task_id = NO_TASK};
}

void frame_add_piece(struct open_frame *frame, struct piece piece, int index)
{
    struct visit *visit = &frame->visits[index];
    struct frame_stream *origin = frame->origin;
    /* A frame can be passed on in the middle of a mark or a call, but hardly before its task is done. */
    bool ends_first = piece.kind == KIND_TASK || piece.role == STAGE_CAPTURE || piece.role == STAGE_GET ||
                      piece.role == STAGE_TAKE;

    piece.visit = index;
    pieces_add(&frame->pieces, piece);
    visit->active_at = MAX(visit->active_at, ends_first ? piece.end : piece.begin);
    frame->active_at = MAX(frame->active_at, piece.end);
    origin->has_tasks |= piece.kind == KIND_TASK;
    if (piece.kind == KIND_TASK && !piece.failed) {
        frame->has_task = true;
        origin->last_finished = MAX(origin->last_finished, frame->serial);
    }
    if (is_result(piece.role) && !piece.failed)
        frame->has_result = origin->has_results = true;
    origin->has_library_calls |=
        piece.kind == KIND_CALL && piece.role > STAGE_WORK && piece.role < STAGE_PUBLISH;
    if ((piece.role == STAGE_PUBLISH || piece.role == STAGE_TAKE) && !piece.failed)
        message_note_hop(frame, piece.role);
}

const struct piece *frame_first_task(const struct open_frame *frame, int visit)
{
    array_for_each(piece, &frame->pieces) {
        if (piece->kind == KIND_TASK && (visit == NO_VISIT || piece->visit == visit))
            return piece;
    }
    return NULL;
}

bool frame_has_visited(const struct open_frame *frame, uint32_t pid)
{
    for (int i = 0; i < frame->visit_count; i++) {
        if (frame->visits[i].track.pid == pid)
            return true;
    }
    return frame->pid == pid;
}

bool frame_has_piece(const struct open_frame *frame, enum stage_role role, const char *stream)
{
    array_for_each(piece, &frame->pieces) {
        if (piece->role == role && piece->stream == stream)
            return true;
    }
    return false;
}

static const struct frame_process *process_of(const struct joiner *joiner, const struct open_frame *frame)
{
    static const struct frame_process gone;
    const struct frame_process *process = table_get(&joiner->processes, 0, frame->pid);

    return process ? process : &gone;
}

static bool is_finished(const struct open_frame *frame)
{
    const struct frame_stream *origin = frame->origin;

    if (frame->marked_end || (origin->marks_ends && frame->has_begin_mark))
        return frame->marked_end;
    if (origin->marks_begins && !frame->has_begin_mark)
        return false;
    if (origin->has_tasks)
        return frame->has_task;
    return !message_is_not_taken(frame) && (frame->has_result || !origin->has_results);
}

/* Without this, an unfinished frame may just be waiting. */
static bool is_left_behind(const struct open_frame *frame)
{
    return frame->serial < frame->origin->last_finished || frame->is_superseded ||
           (!frame->origin->has_tasks && frame->serial < frame->origin->last_furthest) ||
           (frame->buffer_reused && frame->origin->ties_by_buffer);
}

static bool is_visited(const struct open_frame *frame)
{
    for (const struct visit *visit = frame->visits; visit < frame->visits + frame->visit_count; visit++) {
        if (!visit->to && !visit->is_brief)
            return true;
    }
    return false;
}

static bool is_over(const struct open_frame *frame, uint64_t now)
{
    uint64_t idle_ns = elapsed(frame->active_at, now);
    bool may_move = frame->origin->marked_alone && frame->origin->marked_alone <= UNSEEN_GET_LIMIT;

    if (frame->marked_end)
        return now > frame->marked_end + (may_move ? AFTER_TASK_NS : 0);
    if (idle_ns < AFTER_TASK_NS || idle_ns >= FORGET_AFTER_NS)
        return idle_ns >= FORGET_AFTER_NS;
    if (is_visited(frame))
        return false;
    if (is_finished(frame))
        return frame->has_task || idle_ns >= BEFORE_TASK_NS;
    return idle_ns >= BEFORE_TASK_NS && (is_left_behind(frame) || !frame->origin->has_tasks);
}

/* We saw only the later part of it, as when tracing starts while it is under way. */
static bool began_unseen(const struct joiner *joiner, const struct open_frame *frame)
{
    const struct frame_process *process = process_of(joiner, frame);

    if (frame->source == FRAME_FROM_MARKS && !frame->has_begin_mark &&
        (process->marks_begins || (process->marks_captures && frame->origin->marked_alone)))
        return true;
    /* The next node had not started yet, or was not traced yet. */
    if (message_is_not_taken(frame) && frame->serial < frame->origin->first_furthest)
        return true;
    return frame->origin->carries_others && !frame->got_at && !frame->has_begin_mark;
}

static void free_frame(struct open_frame *frame)
{
    free(frame->pieces.items);
    free(frame);
}

/* `is_cut` is set if the capture or the process ends, and so the frame had no chance to finish. */
static void send_and_free(struct joiner *joiner, struct open_frame *frame, bool is_cut)
{
    const struct frame_stream *origin = frame->origin;
    uint64_t time = frame->got_at;

    if (origin->marks_begins)
        frame->source = FRAME_FROM_MARKS;
    if (frame->skipped)
        sink_send(joiner->next, ITEM_FRAME,
                  .frame =
                      &(struct frame){origin->name, frame->source, TIE_EXACT, FRAME_SKIPPED, frame->pid,
                                      elapsed(frame->skipped, frame->id), frame->skipped, time, .end = time});
    if (frame->visit_count && !began_unseen(joiner, frame) &&
        (frame->source != FRAME_FROM_TOPIC || messages_are_pipeline(origin))) {
        if (is_finished(frame))
            frame_send(joiner, frame, origin->name, FRAME_FINISHED);
        else if (!is_cut || is_left_behind(frame))
            frame_send(joiner, frame, origin->name, FRAME_ABANDONED);
    }
    free_frame(frame);
}

static bool forget_stream(void *time, uint64_t pid, uint64_t name, void *value)
{
    struct frame_stream *stream = value;

    (void)pid, (void)name;
    if (stream->used_at >= *(uint64_t *)time)
        return false;
    free(stream->passages.items);
    free(stream);
    return true;
}

void frames_send_idle(struct joiner *joiner)
{
    size_t kept = 0, surplus = elapsed(FRAME_LIMIT, joiner->frames.count);
    uint64_t unused_since = elapsed(6 * FORGET_AFTER_NS, joiner->joined);

    /* With room for many more, this is not needed again at once. */
    surplus += surplus ? FRAME_LIMIT / 8 : 0;
    for (size_t i = 0; i < joiner->frames.count; i++) {
        struct open_frame *frame = joiner->frames.items[i];

        frame->origin->used_at = MAX(frame->origin->used_at, joiner->joined);
        if (i < surplus || is_over(frame, joiner->joined))
            send_and_free(joiner, frame, false);
        else
            joiner->frames.items[kept++] = frame;
    }
    joiner->frames.count = kept;
    table_sweep(&joiner->streams, forget_stream, &unused_since);
}

bool frames_are_too_many(const struct joiner *joiner)
{
    return joiner->frames.count > FRAME_LIMIT;
}

/* A frame that was published may go on in another process. */
static bool stays_in(const struct open_frame *frame, uint32_t pid)
{
    return frame->pid == pid && !frame->stamp;
}

void frames_send_rest(struct joiner *joiner, uint32_t pid)
{
    size_t kept = 0;

    array_for_each(frame, &joiner->frames) {
        if (!pid || stays_in(*frame, pid))
            send_and_free(joiner, *frame, true);
        else
            joiner->frames.items[kept++] = *frame;
    }
    joiner->frames.count = kept;
    if (!pid)
        frames_discard(joiner, 0);
}

void frames_discard(struct joiner *joiner, uint64_t since)
{
    array_for_each(frame, &joiner->frames) {
        if (is_finished(*frame) && !is_visited(*frame) && (*frame)->active_at < since)
            send_and_free(joiner, *frame, true);
        else
            free_frame(*frame);
    }
    joiner->frames.count = 0;
    table_clear(&joiner->ids, NULL);
    table_clear(&joiner->buffers, free);
    if (!since)
        table_sweep(&joiner->streams, forget_stream, &(uint64_t){UINT64_MAX});
}
