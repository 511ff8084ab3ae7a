/* The frames that the program's own marks name. */
#include "analysis/frames/state.h"

static struct open_frame *find_marked(const struct joiner *joiner, const struct frame_thread *thread,
                                      const struct stage *stage)
{
    struct open_frame *frame = frame_find(joiner, thread->frame);

    if (frame && frame->source == FRAME_FROM_MARKS && frame->id == stage->key && !frame->marked_end)
        return frame;
    frame = frame_by_id(joiner, stage->track.pid, stage->key);
    /* A process that begins frames counts its own, so the same id in another is a coincidence. */
    return frame || thread->process->marks_begins ? frame : frame_by_id(joiner, IDS_OF_ANY_MARK, stage->key);
}

/* The frame that the thread has just got from a camera or a topic, if no mark has named it. */
static struct open_frame *find_unmarked(const struct joiner *joiner, const struct frame_thread *thread)
{
    struct open_frame *frame = thread->sees_input ? frame_find(joiner, thread->frame) : NULL;

    return frame && frame->source != FRAME_FROM_MARKS && !frame->has_task ? frame : NULL;
}

void marks_note_input(struct joiner *joiner, struct frame_process *process, const struct frame_stream *marks,
                      struct frame_stream *input)
{
    bool is_first = !process->marks_captures;

    process->marks_captures = true;
    if (!is_first || marks->marked_alone > UNSEEN_GET_LIMIT)
        return;
    array_for_each(frame, &joiner->frames) {
        if ((*frame)->origin == marks && (*frame)->has_begin_mark)
            (*frame)->origin = input;
    }
}

static struct open_frame *name_frame(struct joiner *joiner, struct frame_thread *thread,
                                     const struct stage *stage)
{
    struct open_frame *frame = find_unmarked(joiner, thread);
    struct frame_stream *marks =
        frame_stream_get(joiner, stage->track.pid, frame_name(joiner, "marks", false));

    if (frame) {
        frame->capture_tie =
            frame->id == stage->key || stage->begin < thread->sure_until ? TIE_EXACT : TIE_ORDER;
        marks_note_input(joiner, thread->process, marks, frame->origin);
    } else {
        bool is_cameras = thread->sensor && stage->role == STAGE_FRAME_BEGIN;

        if (stage->begin >= thread->sure_until)
            input_leave_before_wait(joiner, thread, stage);
        frame = frame_open(joiner,
                           is_cameras ? frame_stream_get(joiner, stage->track.pid, thread->sensor) : marks,
                           FRAME_FROM_MARKS, stage->track.pid, stage->begin);
        marks->marked_alone += !is_cameras;
    }
    frame->source = FRAME_FROM_MARKS;
    frame->id = stage->key;
    return frame;
}

static void set_ids(struct joiner *joiner, const struct open_frame *frame, uint32_t pid)
{
    frame_set_id(joiner, pid, frame->id, frame->serial);
    frame_set_id(joiner, IDS_OF_ANY_MARK, frame->id, frame->serial);
}

struct frame_claim marks_begin_frame(struct joiner *joiner, struct frame_thread *thread,
                                     const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct open_frame *older = frame_by_id(joiner, stage->track.pid, stage->key);
    /* A span with this id may be just around the mark. */
    bool is_named = older && older->serial == thread->frame && !older->has_begin_mark;
    struct open_frame *frame = is_named ? older : name_frame(joiner, thread, stage);

    frame->begin = stage->begin;
    frame->has_age = frame->has_begin_mark = frame->origin->marks_begins = true;
    frame->origin->marks_ends |= thread->process->marks_ends;
    thread->process->marks_begins = true;
    if (is_named || !older || older->marked_end) {
        set_ids(joiner, frame, stage->track.pid);
    } else if (older->visits[0].track.thread == thread->track.thread || older->same_id) {
        older->is_superseded = true;
        set_ids(joiner, frame, stage->track.pid);
    } else {
        /* Two cameras count their frames alike, so only the order tells which is meant. */
        older->same_id = frame->serial;
        older->id_tie = frame->id_tie = TIE_ORDER;
    }
    return (struct frame_claim){frame, TIE_EXACT, .is_input = true};
}

struct frame_claim marks_end_frame(struct joiner *joiner, struct frame_thread *thread,
                                   const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct open_frame *frame = find_marked(joiner, thread, stage), *own = frame_find(joiner, thread->frame);

    thread->process->marks_ends = thread->names_results = true;
    if (!frame && own && !thread->process->marks_begins && own->source != FRAME_FROM_MARKS)
        frame = own;
    if (!frame || frame->marked_end)
        return (struct frame_claim){0};
    if (frame->same_id)
        frame_set_id(joiner, stage->track.pid, stage->key, frame->same_id);
    frame->marked_end = MAX(stage->begin, 1);
    pickups_adopt_loose_task(joiner, thread, frame);
    frame->origin->marks_ends = true;
    frame->origin->last_finished = MAX(frame->origin->last_finished, frame->serial);
    return (struct frame_claim){frame, .tie = frame->source == FRAME_FROM_MARKS ? frame->id_tie : TIE_ORDER};
}

static struct open_frame *find_by_sensor_id(const struct joiner *joiner, const struct open_frame *sibling,
                                            uint64_t id)
{
    struct open_frame *frame = frame_by_id(joiner, (uintptr_t)sibling->origin, id);

    return frame && frame->source == FRAME_FROM_CAMERA ? frame : NULL;
}

/* If only a worker makes marks, it is a guess which of the camera's frames an id stands for. */
static struct frame_claim name_queued_frame(struct joiner *joiner, struct frame_thread *thread,
                                            const struct action *action)
{
    uint64_t id = action->stage.key;

    if (thread->process->marks_begins || find_unmarked(joiner, thread))
        return (struct frame_claim){0};
    thread->skips_mark_ids |= thread->last_mark_id && id != thread->last_mark_id + 1;
    thread->last_mark_id = id;

    struct frame_claim claim = ties_claim_by_order(joiner, thread, action);
    if (!claim.frame || !claim.frame->got_at || claim.frame->visits[0].track.thread == thread->track.thread)
        return (struct frame_claim){0};

    struct open_frame *same_id = thread->skips_mark_ids ? find_by_sensor_id(joiner, claim.frame, id) : NULL;
    struct open_frame *frame = same_id ? same_id : claim.frame;
    frame->source = FRAME_FROM_MARKS;
    frame->id = id;
    frame->id_tie = TIE_ORDER;
    set_ids(joiner, frame, frame->pid);
    return (struct frame_claim){frame, TIE_ORDER, .queue_unseen = claim.queue_unseen && !same_id};
}

struct frame_claim marks_enter_span(struct joiner *joiner, struct frame_thread *thread,
                                    const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct open_frame *frame = find_marked(joiner, thread, stage);

    /* Programs that give ids only to their spans get frames too. */
    if (!frame || (frame->pid != stage->track.pid && !frame->has_begin_mark)) {
        struct frame_claim queued = name_queued_frame(joiner, thread, action);

        if (queued.frame)
            return queued;
        set_ids(joiner, frame = name_frame(joiner, thread, stage), stage->track.pid);
    }
    return (struct frame_claim){frame, .tie = frame->id_tie};
}
