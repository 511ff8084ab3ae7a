#include "formats/layout/frames.h"

#include "formats/layout/writer.h"
#include "lib/base/put.h"

static const struct event_style style = {.category = LITERAL("frame")};

static void draw_stage(struct encoder *encoder, struct track lane, const struct frame *frame,
                       const struct frame_stage *stage)
{
    struct trace_event event = {&style, lane, stage->begin, .name = stage->name};
    struct frame_view view = {frame->id, stage->task_id, stage->track.thread, .tie = tie_names[stage->tie],
                              .kind = stage_kind_names[stage->kind]};

    ADD_VALUES(event, frame_fields, &view);
    encoder->slice(encoder, &event, elapsed(2 * RUN_GAP_NS, stage->end));
}

static void draw_arrows(struct encoder *encoder, const struct frame *frame)
{
    static const struct event_style arrow = {LITERAL("flow"), .name = LITERAL("frame")};
    const struct frame_stage *from = NULL;

    for (const struct frame_stage *to = frame->stages; to < frame->stages + frame->stage_count; to++) {
        if (!to->anchor || (from && to->anchor <= from->anchor))
            continue;
        if (from)
            encoder->flow(encoder, &(struct trace_event){&arrow, from->track, .time = from->anchor},
                          to->track, to->anchor);
        from = to;
    }
}

void lanes_draw_frame(struct rows *rows, const struct frame *frame)
{
    static const char *const names[] = {[FRAME_FINISHED] = "frame ", [FRAME_ABANDONED] = "dropped frame "};
    struct trace_event event = {&style, {frame->pid, 0}, frame->begin, .name = "frames skipped"};
    struct frame_view view = {frame->id,
                              NO_TASK,
                              .tie = tie_names[frame->tie],
                              .pipeline = frame->pipeline,
                              .source = frame_source_names[frame->source],
                              .dropped = frame->fate == FRAME_FINISHED ? 0 : frame->count};
    char name[48];

    ADD_VALUES(event, frame_fields, &view);
    if (frame->fate == FRAME_SKIPPED) {
        rows->encoder->instant(rows->encoder, &event);
        return;
    }
    *put_unsigned(put(name, names[frame->fate]), frame->id) = '\0';
    event.name = name;
    event.track =
        rows_take_lane(rows, frame->pid, LANE_CATEGORY + CATEGORY_FRAME, 0, frame->begin + 1, frame->end);
    rows->encoder->slice(rows->encoder, &event, elapsed(RUN_GAP_NS, frame->end));
    /* A loop's round has only the tasks that are drawn below it, and there may be thousands a second. */
    if (frame->source == FRAME_FROM_LOOP)
        return;
    for (size_t i = 0; i < frame->stage_count; i++)
        draw_stage(rows->encoder, event.track, frame, &frame->stages[i]);
    draw_arrows(rows->encoder, frame);
}
