/* The frames that the program's own marks name. */
#include "analysis/frames/state.h"

static struct open_frame *find_marked(const struct joiner *joiner, const struct frame_thread *thread,
                                      const struct stage *stage)
{
    struct open_frame *frame = frame_find(joiner, thread->frame);

    if (frame && frame->source == FRAME_FROM_MARKS && frame->id == stage->key && !frame->marked_end)
        return frame;
    frame = frame_by_id(joiner, stage->track.pid, stage->key);
    return frame ? frame : frame_by_id(joiner, IDS_OF_ANY_MARK, stage->key);
}

/* The frame that the thread has just got from a camera or a topic, if no mark has named it. */
static struct open_frame *find_unmarked(const struct joiner *joiner, const struct frame_thread *thread)
{
    struct open_frame *frame = thread->sees_input ? frame_find(joiner, thread->frame) : NULL;

    return frame && frame->source != FRAME_FROM_MARKS && !frame->has_task ? frame : NULL;
}

static struct open_frame *name_frame(struct joiner *joiner, struct frame_thread *thread,
                                     const struct stage *stage)
{
    struct open_frame *frame = find_unmarked(joiner, thread);
    struct frame_stream *marks =
        frame_stream_get(joiner, stage->track.pid, frame_name(joiner, "marks", false));

    if (frame) {
        struct open_frame *first = frame_find(joiner, marks->only_frame);

        frame->capture_tie =
            frame->id == stage->key || stage->begin < thread->sure_until ? TIE_EXACT : TIE_ORDER;
        /* Tracing began between that frame's get and its mark. */
        if (first && first->origin == marks)
            first->origin = frame->origin;
    } else {
        frame = frame_open(joiner, marks, FRAME_FROM_MARKS, stage->track.pid, stage->begin);
        marks->only_frame = marks->marks_begins ? 0 : frame->serial;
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
    frame->origin->marks_ends = true;
    frame->origin->last_finished = MAX(frame->origin->last_finished, frame->serial);
    return (struct frame_claim){frame, .tie = frame->source == FRAME_FROM_MARKS ? frame->id_tie : TIE_ORDER};
}

struct frame_claim marks_enter_span(struct joiner *joiner, struct frame_thread *thread,
                                    const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct open_frame *frame = find_marked(joiner, thread, stage);

    /* Programs that give ids only to their spans get frames too. */
    if (!frame || (frame->pid != stage->track.pid && !frame->has_begin_mark))
        set_ids(joiner, frame = name_frame(joiner, thread, stage), stage->track.pid);
    return (struct frame_claim){frame, .tie = frame->id_tie};
}
