/* Finds the frame of each action: by an id, by a buffer's address, else by thread and order. */
#include "analysis/frames/state.h"

#include <stdlib.h>
#include <string.h>

#define BUFFER_LIMIT 8192
/* If more frames than this wait for a thread, it probably drops some, and we cannot tell which. */
#define LONGEST_GUESSED_QUEUE 12
/* A thread that waits for less of its time than one part in this many may never wait at all. */
#define IDLE_SHARE 10
#define VOTE_LIMIT 8

/* The frame that was last put into a buffer. */
struct frame_buffer {
    uint64_t frame;
    enum tie tie;
    uint32_t writer;     /* the thread that filled it; 0 for a camera or a device */
    const char *read_by; /* the model of the last task that read it */
    bool is_flushed;
};

static void bind_address(struct joiner *joiner, uint32_t pid, uint64_t address,
                         const struct frame_buffer *buffer)
{
    if (!address)
        return;
    if (table_count(&joiner->buffers) >= BUFFER_LIMIT)
        table_clear(&joiner->buffers, free);

    struct frame_buffer *old = table_remove(&joiner->buffers, pid, address);
    struct open_frame *frame = old && !old->writer ? frame_find(joiner, old->frame) : NULL;
    if (frame && buffer && frame->serial != buffer->frame)
        frame->buffer_reused = true;
    free(old);
    if (buffer)
        table_put(&joiner->buffers, pid, address, memcpy(allocate(sizeof(*buffer)), buffer, sizeof(*buffer)));
}

/* Without a frame, the buffer now holds something unknown. */
static void bind_buffer(struct joiner *joiner, const struct stage *stage, const struct frame_claim *claim,
                        uint32_t writer)
{
    struct frame_buffer buffer = {claim->frame ? claim->frame->serial : 0, claim->tie, writer, NULL,
                                  stage->role == STAGE_FLUSH};

    bind_address(joiner, stage->track.pid, stage->address, claim->frame ? &buffer : NULL);
    bind_address(joiner, stage->track.pid, stage->physical, claim->frame ? &buffer : NULL);
}

static struct frame_buffer *find_buffer(const struct joiner *joiner, const struct stage *stage)
{
    struct frame_buffer *buffer =
        stage->address ? table_get(&joiner->buffers, stage->track.pid, stage->address) : NULL;

    return buffer || !stage->physical ? buffer
                                      : table_get(&joiner->buffers, stage->track.pid, stage->physical);
}

/* A program that frees an input which it has prepared, and that no task has read, drops the frame. */
static void free_buffer(struct joiner *joiner, const struct stage *stage)
{
    const struct frame_buffer *buffer = find_buffer(joiner, stage);
    struct open_frame *frame = buffer && buffer->is_flushed ? frame_find(joiner, buffer->frame) : NULL;

    if (frame && frame->origin->ties_by_clue)
        frame->is_superseded = true;
    bind_buffer(joiner, stage, &(struct frame_claim){0}, 0);
}

/* Guesses that were made before the first real clue were about frames from before the capture. */
static void forget_guesses(struct joiner *joiner, const struct open_frame *clued)
{
    struct frame_stream *origin = clued->origin;

    if (origin->ties_by_clue)
        return;
    origin->ties_by_clue = true;
    origin->last_finished = 0;
    array_for_each(slot, &joiner->frames) {
        struct open_frame *frame = *slot;
        size_t kept = 0;

        /* A frame that the program counts as 0 has no mark, so only a guess can finish it. */
        if (frame->origin != origin || (frame->source != clued->source && frame->serial < clued->serial))
            continue;
        frame->has_task = false;
        array_for_each(piece, &frame->pieces) {
            if (frame->visits[piece->visit].is_guessed)
                continue;
            frame->has_task |= piece->kind == KIND_TASK && !piece->failed;
            frame->pieces.items[kept++] = *piece;
        }
        frame->pieces.count = kept;
        for (struct visit *visit = frame->visits; visit < frame->visits + frame->visit_count; visit++)
            visit->is_void |= visit->is_guessed;
    }
}

static struct frame_claim claim_by_address(struct joiner *joiner, const struct frame_thread *thread,
                                           const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct frame_buffer *buffer = find_buffer(joiner, stage);
    struct open_frame *frame = buffer ? frame_find(joiner, buffer->frame) : NULL;
    bool is_task = action->kind == KIND_TASK;

    if (!frame || stage->role == STAGE_ALLOCATE || stage->role == STAGE_INVALIDATE)
        return (struct frame_claim){0};
    /* Freeing an earlier frame's buffer is no more work on that frame. */
    if (stage->role == STAGE_FREE && frame->serial != thread->frame)
        return (struct frame_claim){0};
    /* A program may fill its own buffer again with no call that we see. */
    if (buffer->writer && is_task && buffer->read_by == stage->name)
        return (struct frame_claim){0};
    /* A flush follows new data, unless another thread has just prepared the buffer. */
    if (buffer->writer && stage->role == STAGE_FLUSH &&
        (thread->sees_input || buffer->read_by || buffer->writer == thread->track.thread))
        return (struct frame_claim){0};
    if (is_task) {
        buffer->read_by = stage->name;
        frame->origin->ties_by_buffer |= !buffer->writer;
        forget_guesses(joiner, frame);
    }
    return (struct frame_claim){frame,
                                .tie = buffer->writer ? buffer->tie : MIN(buffer->tie, frame->capture_tie)};
}

static bool has_same_step(const struct open_frame *frame, const struct action *action)
{
    array_for_each(piece, &frame->pieces) {
        if (piece->kind == action->kind && piece->name == action->stage.name &&
            piece->stream == action->stage.stream)
            return true;
    }
    return false;
}

static bool may_be_next(const struct open_frame *frame, const struct action *action)
{
    return frame_has_visited(frame, action->stage.track.pid) &&
           !(action->stage.role == STAGE_PUBLISH && frame->origin->stamps_are_sensor_times) &&
           frame->source != FRAME_FROM_MARKS && frame->visit_count &&
           !(action->kind == KIND_TASK && frame->origin->ties_by_clue) &&
           frame->visits[0].from <= action->time && frame->active_at + NS_PER_S > action->time &&
           (action->kind == KIND_TASK || frame->has_task || !frame->origin->has_tasks ||
            action->stage.has_key);
}

/* Since its last task. Before its first known state, it may have slept all the time. */
static struct span longest_wait(const struct frame_thread *thread, uint64_t time)
{
    struct span window = {MIN(thread->released_at, thread->last_end), time};
    struct span unknown = {window.from, MIN(thread->known_since, time)};
    struct span wait = frame_thread_longest_wait(thread, window, UINT64_MAX);

    return span_length(wait) > span_length(unknown) ? wait : unknown;
}

/* A frame that has had a task needs no other. A thread that stays asleep while frames arrive is not fed by
 * them. */
static bool has_own_pace(struct frame_thread *thread, const struct open_frame *oldest, size_t slept_through)
{
    if (!oldest || !oldest->has_task)
        return false;
    if (slept_through > 1)
        thread->own_pace_votes = MIN(thread->own_pace_votes + 1, VOTE_LIMIT);
    else
        thread->own_pace_votes = MAX(thread->own_pace_votes - 1, -VOTE_LIMIT);
    return thread->own_pace_votes > 0;
}

/* A thread that waited gets the newest frame. One that did not gets the oldest, while the queue is short. */
struct frame_claim ties_claim_by_order(struct joiner *joiner, struct frame_thread *thread,
                                       const struct action *action)
{
    struct open_frame *newest = NULL, *oldest = NULL;
    bool is_task = action->kind == KIND_TASK;
    struct span sleep = {0}, wait = is_task ? longest_wait(thread, action->time) : (struct span){0};
    size_t waiting = 0, slept_through = 0, first = elapsed(8 * LONGEST_GUESSED_QUEUE, joiner->frames.count);

    for (size_t i = joiner->frames.count; i-- > first && waiting <= LONGEST_GUESSED_QUEUE;) {
        struct open_frame *frame = joiner->frames.items[i];
        bool is_taken = frame_has_visited(frame, action->stage.track.pid) && has_same_step(frame, action);

        /* When the input stops, a thread that is behind still has the frames that we passed over. */
        if (is_taken && (newest || !thread->is_behind))
            break;
        if (is_taken || !may_be_next(frame, action))
            continue;

        const struct visit *parent = &frame->visits[visit_before(frame, thread->track, action->time)];
        if (parent->active_at > action->time)
            continue;
        newest = newest ? newest : frame;
        oldest = frame;
        waiting++;
        slept_through += parent->active_at > wait.from && parent->active_at < wait.to;
        sleep = visit_waited_for(thread, parent, action->time);
    }
    if (is_task && has_own_pace(thread, oldest, slept_through)) {
        visit_leave(joiner, thread, 0);
        return (struct frame_claim){0};
    }
    /* Only a sleep until the oldest frame counts: a thread that skips frames did not sleep for lack of them.
     */
    bool was_idle = sleep.to;
    thread->has_idled |= span_length(sleep) > elapsed(thread->visited_at, action->time) / IDLE_SHARE;
    /* A full queue that blocks its writer takes in one frame for each that leaves, however long it is. */
    bool may_be_full = oldest && oldest->origin->has_skips && !thread->has_idled;
    thread->is_behind = waiting > LONGEST_GUESSED_QUEUE || (thread->is_behind && (!was_idle || waiting > 1));
    /* A worker may start late, or last for one frame. A thread that displays starts with the first result. */
    bool is_new_worker = !thread->visited_at && action->stage.role != STAGE_DISPLAY;
    return (struct frame_claim){
        thread->is_behind || is_new_worker ? newest : oldest, TIE_ORDER, .is_guessed = true,
        .queue_unseen = thread->is_behind || may_be_full || (!was_idle && waiting > 1)};
}

static struct frame_claim claim_by_stamp(const struct joiner *joiner, struct frame_thread *thread,
                                         struct open_frame *own, const struct stage *stage)
{
    if (own && own->stamp == stage->key)
        return (struct frame_claim){own, .tie = TIE_EXACT};

    struct open_frame *got = message_find_camera_frame(joiner, stage);
    /* Two cameras may have the same stamp. */
    if (got && own && thread->sees_input && !own->stamp && elapsed(got->begin, own->begin) < SAME_MOMENT_NS)
        got = own;
    if (got)
        return (struct frame_claim){got, .tie = TIE_EXACT};
    if (own && thread->sees_input && !own->stamp)
        return (struct frame_claim){0};

    struct open_frame *frame = frame_by_id(joiner, IDS_OF_STAMPS, stage->key);
    thread->names_results |= frame != NULL;
    return (struct frame_claim){frame, .tie = TIE_EXACT};
}

/* A claim without a frame leaves the action for the thread's next clue to decide. */
static struct frame_claim claim_work(struct joiner *joiner, struct frame_thread *thread,
                                     const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct open_frame *own = frame_find(joiner, thread->frame);
    bool is_stamped = stage->role == STAGE_PUBLISH && stage->has_key;
    bool is_inside = own && stage->begin < thread->sure_until;
    struct frame_claim claim =
        is_stamped ? claim_by_stamp(joiner, thread, own, stage) : claim_by_address(joiner, thread, action);

    /* A mark's id is the program's own word, but a callback may pass on an earlier frame. */
    if (is_inside && (!claim.frame || claim.frame == own || own->source == FRAME_FROM_MARKS))
        return (struct frame_claim){own,
                                    .tie = claim.frame == own ? MAX(claim.tie, thread->tie) : thread->tie};
    if (claim.frame)
        return claim;
    if (own && thread->sees_input && !(is_stamped && own->stamp))
        return (struct frame_claim){own, .tie = TIE_ORDER};

    bool is_main_step = action->kind == KIND_TASK || stage->role == STAGE_PUT ||
                        stage->role == STAGE_DISPLAY || is_stamped || (stage->role == STAGE_PUBLISH && own);
    if (!is_main_step || (!is_stamped && (thread->names_results || thread->process->marks_ends)))
        return claim;
    if (own && !has_same_step(own, action) && !(is_stamped && own->stamp))
        return (struct frame_claim){own, .tie = TIE_ORDER};

    /* One task for each box repeats a step that is not the thread's first. */
    const struct piece *first = own ? frame_first_task(own, thread->visit) : NULL;
    if (first && action->kind == KIND_TASK && first->name != stage->name)
        return (struct frame_claim){own, .tie = TIE_ORDER};
    claim = stage->role == STAGE_PUBLISH && !is_stamped ? claim : ties_claim_by_order(joiner, thread, action);
    if (is_stamped && (!claim.frame || claim.frame->stamp))
        claim = (struct frame_claim){input_open_stamped(joiner, stage, stage->begin), .tie = TIE_EXACT};
    return claim;
}

static struct frame_claim claim_callback(struct joiner *joiner, struct frame_thread *thread,
                                         const struct stage *stage)
{
    /* What a long callback contains is joined before it. */
    bool is_awaited = thread->awaits_callback && stage->stream && stage->stream == thread->taken_topic;
    struct open_frame *own = is_awaited ? frame_find(joiner, thread->frame) : NULL;

    if (!own)
        visit_leave(joiner, thread, 0);
    return (struct frame_claim){own, .tie = own ? own->visits[thread->visit].tie : TIE_ORDER};
}

static struct frame_claim find_claim(struct joiner *joiner, struct frame_thread *thread,
                                     const struct action *action)
{
    const struct stage *stage = &action->stage;

    if (stage->error && action->kind != KIND_TASK)
        return (struct frame_claim){thread->sees_input ? frame_find(joiner, thread->frame) : NULL,
                                    .tie = TIE_ORDER};
    switch (stage->role) {
    case STAGE_CAPTURE:
        return input_take_capture(joiner, thread, action);
    case STAGE_GET:
    case STAGE_ENCODE:
        if (stage->role == STAGE_ENCODE && !stage->stream)
            break;
        return input_take_device_output(joiner, thread, action);
    case STAGE_TAKE:
        return input_take_message(joiner, thread, action);
    case STAGE_CALLBACK:
        return claim_callback(joiner, thread, stage);
    case STAGE_FRAME_BEGIN:
        return marks_begin_frame(joiner, thread, action);
    case STAGE_FRAME_END:
        return marks_end_frame(joiner, thread, action);
    case STAGE_MARK:
        if (stage->has_key && stage->key)
            return marks_enter_span(joiner, thread, action);
        break;
    default:
        break;
    }
    return claim_work(joiner, thread, action);
}

/* An id at the end of a visit that agrees with how it began leaves no doubt about what lies between. */
static void confirm_visit(struct open_frame *frame, int index)
{
    frame->visits[index].tie = TIE_EXACT;
    array_for_each(piece, &frame->pieces) {
        if (piece->visit == index)
            piece->tie = TIE_EXACT;
    }
}

/* A span is seen when it ends. If it is long, what it contains has gone to the thread's frame before. */
static void take_back_contents(struct joiner *joiner, struct frame_thread *thread, const struct stage *stage)
{
    struct open_frame *own = frame_find(joiner, thread->frame);
    size_t kept = 0;

    if (!own)
        return;
    array_for_each(piece, &own->pieces) {
        if (piece->visit == thread->visit && piece->begin >= stage->begin && piece->tie == TIE_ORDER)
            pieces_add(&thread->pending, *piece);
        else
            own->pieces.items[kept++] = *piece;
    }
    own->pieces.count = kept;
}

/* As when a loop starts the last frame's task, or collects its encoding, after it has got the next frame. */
static bool is_side_trip(const struct joiner *joiner, const struct frame_thread *thread,
                         const struct frame_claim *claim, const struct stage *stage)
{
    const struct open_frame *own = thread->sees_input ? frame_find(joiner, thread->frame) : NULL;

    if (!own || !claim->frame->visit_count)
        return false;
    return stage->role == STAGE_ENCODE ? own->visits[thread->visit].stream != claim->stream
                                       : !claim->is_input;
}

/* Returns the visit that the action went to. */
static int join(struct joiner *joiner, struct frame_thread *thread, const struct frame_claim *claim,
                const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct open_frame *frame = claim->frame;
    bool is_own = frame->serial == thread->frame;
    bool has_id = stage->role == STAGE_FRAME_END || (stage->role == STAGE_PUBLISH && stage->has_key);
    bool is_scope =
        stage->role == STAGE_CALLBACK || (stage->role == STAGE_MARK && stage->has_key && stage->key);
    int visit;

    if (!is_own && !is_scope && is_side_trip(joiner, thread, claim, stage)) {
        visit = visit_briefly(thread, claim, action);
    } else {
        if (is_scope && !is_own)
            take_back_contents(joiner, thread, stage);
        visit_enter(joiner, thread, claim, action);
        visit = thread->visit;
    }
    if (is_own && has_id && claim->tie == TIE_EXACT && !frame->visits[visit].is_guessed)
        confirm_visit(frame, visit);
    if (is_scope) {
        thread->sure_until = MAX(thread->sure_until, stage->end);
        thread->tie = claim->tie;
    }
    if (stage->role < STAGE_FRAME_BEGIN)
        frame_add_piece(frame, piece_of(action, claim->tie), visit);
    if (stage->role == STAGE_FRAME_END)
        frame->last_visit = visit;
    return visit;
}

static void note_effects(struct joiner *joiner, const struct frame_thread *thread,
                         const struct frame_claim *claim, int visit, const struct action *action)
{
    const struct stage *stage = &action->stage;
    const struct frame_buffer *buffer = stage->role == STAGE_FLUSH ? find_buffer(joiner, stage) : NULL;

    if (stage->role == STAGE_CAPTURE || stage->role == STAGE_GET)
        bind_buffer(joiner, stage, claim, 0);
    else if (stage->role == STAGE_ALLOCATE || (stage->role == STAGE_FLUSH && (!buffer || buffer->writer)))
        bind_buffer(joiner, stage, claim, thread->track.thread);
    else if (stage->role == STAGE_FREE)
        free_buffer(joiner, stage);
    else if (stage->role == STAGE_PUT || stage->role == STAGE_PUBLISH)
        input_note_passage(joiner, claim, visit, action);
    if (claim->frame && stage->role == STAGE_PUBLISH && stage->key == claim->frame->stamp &&
        claim->frame->hops > 1)
        claim->frame->origin->stamps_recur = true;
    if (claim->frame && stage->role == STAGE_PUBLISH && stage->has_key && !claim->frame->stamp) {
        claim->frame->stamp = stage->key;
        frame_set_id(joiner, IDS_OF_STAMPS, stage->key, claim->frame->serial);
    }
}

/* A task that no clue led to waits only for a mark or a stamp. Its frame may be one that we never saw. */
static bool can_wait_for_frame(const struct frame_thread *thread, const struct action *action)
{
    enum stage_role role = action->stage.role;

    if (action->kind == KIND_TASK)
        return thread->names_results || thread->process->marks_begins;
    return role < STAGE_FRAME_BEGIN && role != STAGE_TAKE && role != STAGE_CALLBACK;
}

struct frame_claim ties_take(struct joiner *joiner, struct frame_thread *thread, const struct action *action)
{
    const struct stage *stage = &action->stage;

    if (thread->callback_end && stage->begin >= thread->callback_end) {
        visit_leave(joiner, thread, thread->callback_end);
        thread->callback_end = 0;
    }

    struct frame_claim claim = find_claim(joiner, thread, action);
    int visit = claim.frame ? join(joiner, thread, &claim, action) : NO_VISIT;
    bool may_contain = action->kind == KIND_MARK || action->kind == KIND_CALLBACK;

    if (!stage->error)
        note_effects(joiner, thread, &claim, visit, action);
    if (!claim.frame && can_wait_for_frame(thread, action)) {
        if (thread->pending.count == PIECE_LIMIT && !thread->frame)
            thread->pending.count = 0;
        pieces_add(&thread->pending, piece_of(action, TIE_ORDER));
        if (action->kind == KIND_TASK)
            pickups_note_loose_task(thread);
    }
    thread->last_end = MAX(thread->last_end, may_contain ? stage->begin : stage->end);
    if (claim.frame) {
        thread->settled_end = MAX(thread->last_end, thread->sure_until);
        thread->has_displayed = stage->role == STAGE_DISPLAY;
    }
    if (stage->role == STAGE_TAKE || stage->role == STAGE_CALLBACK) {
        thread->awaits_callback = stage->role == STAGE_TAKE;
        thread->taken_topic = stage->stream;
    }
    if (stage->role == STAGE_CALLBACK)
        thread->callback_end = stage->end;
    if (stage->role == STAGE_FRAME_END && (!claim.frame || claim.frame->serial == thread->frame)) {
        visit_leave(joiner, thread, stage->begin);
        thread->settled_end = stage->begin;
    }
    return claim;
}
