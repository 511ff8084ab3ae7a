#include "analysis/incidents/late_frames.h"

#include <stdlib.h>

#include "analysis/incidents/incidents.h"

#define WARM_UP_FRAMES 3
/* While a pipeline's queues fill, each frame is slower than those before. */
#define LEARNING_FRAMES 32
/* A gap is found only at the task after it, which may start after the frame's end. */
#define GAP_FOUND_WITHIN_NS (200 * NS_PER_MS)

static uint64_t excess_of(const struct late_frame *late, uint64_t deadline_ns)
{
    return elapsed(late->check.is_late ? late->check.usual_ns : deadline_ns, span_length(late->span));
}

/* Later frames may show that it was usual after all. */
static void check_again(struct late_frame *late)
{
    struct pipeline *pipeline = late->check.pipeline;
    uint64_t latency_ns = span_length(late->span);

    if (!late->check.is_late || late->number > BASELINE_WINDOW)
        return;
    if (late->number <= LEARNING_FRAMES && !frame_is_late(&pipeline->recent, latency_ns))
        late->check.is_late = false;
    if (window_recurs(&pipeline->recent, latency_ns - elapsed(late->check.usual_ns, latency_ns) / 2))
        late->check.is_late = false;
    pipeline->late -= !late->check.is_late && late->selected;
}

static bool has_task_in(const struct frame *frame, uint32_t pid)
{
    for (size_t i = 0; i < frame->stage_count; i++) {
        if (frame->stages[i].kind == KIND_TASK && frame->stages[i].track.pid == pid)
            return true;
    }
    return frame->pid == pid;
}

static bool touches_frame(const struct incident *incident, const struct frame *frame)
{
    array_for_each(delayed, &incident->delayed) {
        if (has_task_in(frame, delayed->pid))
            return true;
    }
    return has_task_in(frame, incident->culprit.task.pid);
}

static bool is_task_of(const struct frame *frame, const struct past_task *task)
{
    for (const struct frame_stage *stage = frame->stages; stage < frame->stages + frame->stage_count;
         stage++) {
        if (stage->kind == KIND_TASK && stage->task_id == task->id && stage->track.pid == task->pid)
            return true;
    }
    return false;
}

static bool explains_frame(const struct incident *incident, const struct late_frame *late, uint64_t excess_ns)
{
    const struct anomaly *culprit = &incident->culprit;
    uint64_t overlap_ns = span_overlap(incident->extent, late->span);

    if (!overlap_ns || culprit->cause == CAUSE_FRAME || culprit->cause == CAUSE_DRIFT ||
        !touches_frame(incident, &late->copy->frame))
        return false;
    if (!late->check.is_late && culprit->over_deadline)
        return true;
    /* On a busy machine, several stages of one frame grow at once. */
    if (culprit->cause != CAUSE_GAP && is_task_of(&late->copy->frame, &culprit->task))
        excess_ns /= 2;
    /* A lasting rise delays a frame by far more than it delays any one task. */
    return overlap_ns >= excess_ns / 2 && culprit->excess_ns * (1 + incident->repeats) >= excess_ns / 2;
}

/* After a stall, the frames that queued behind it are late too. */
static bool continues(const struct incident *incident, const struct late_frame *late)
{
    const struct late_frame *worst = &incident->frame;
    bool is_of_frames = incident->culprit.cause == CAUSE_FRAME;

    if (worst->check.pipeline != late->check.pipeline || worst->check.is_late != late->check.is_late)
        return false;
    if (!late->check.is_late)
        return is_of_frames;
    return late->number <= incident->last_frame_number + 2 &&
           (is_of_frames || span_length(late->span) <= span_length(worst->span));
}

static struct incident *find_incident(const struct detector *detector, const struct late_frame *late)
{
    const struct incidents *incidents = &detector->incidents;
    uint64_t excess_ns = excess_of(late, detector->deadline_ns);

    for (size_t i = 0; i < incidents->open_count; i++) {
        if (explains_frame(incidents->open[i], late, excess_ns))
            return incidents->open[i];
    }
    for (size_t i = 0; i < incidents->open_count; i++) {
        if (continues(incidents->open[i], late))
            return incidents->open[i];
    }
    /* The task's incident has closed if the frame went on for long after it. */
    array_for_each(incident, &incidents->kept) {
        if (explains_frame(*incident, late, excess_ns))
            return *incident;
    }
    return NULL;
}

/* The task that grew, or else its first one. Under --model it is one of that model. */
static const struct past_task *task_of_frame(const struct detector *detector, const struct late_frame *late)
{
    const char *model = detector->incidents.selected_model;
    const struct frame *frame = &late->copy->frame;
    const struct frame_stage *best = NULL;

    for (const struct frame_stage *stage = frame->stages; stage < frame->stages + frame->stage_count;
         stage++) {
        if (stage->kind == KIND_TASK && (!model || stage->name == model) &&
            (!best || stage == late->check.longest))
            best = stage;
    }
    return best ? history_find(&detector->history, best->track.pid, best->task_id) : NULL;
}

static struct anomaly anomaly_of_frame(const struct detector *detector, const struct late_frame *late)
{
    const struct past_task *task = task_of_frame(detector, late);
    const struct frame_stage *stage = late->check.longest;

    return (struct anomaly){
        .task = task ? *task : (struct past_task){.id = NO_TASK, .pid = late->copy->frame.pid},
        .cause = CAUSE_FRAME,
        .window = stage ? (struct span){stage->begin, stage->end} : late->span,
        .time = late->span.from,
        .value_ns = span_length(late->span),
        .usual_ns = late->check.usual_ns,
        .part_ns = late->check.grown_ns,
        .usual_part_ns = late->check.grown_usual_ns,
        .excess_ns = elapsed(late->check.usual_ns, span_length(late->span)),
        .core = NO_CORE,
        .over_deadline = late->check.over_deadline,
    };
}

/* An incident keeps its worst frame, and takes over that one's copy. */
static void add_frame(struct detector *detector, struct incident *incident, struct late_frame *late)
{
    struct incidents *incidents = &detector->incidents;
    bool is_worst = !incident->frame_count++ || span_length(late->span) > span_length(incident->frame.span);

    /* A stall inside a frame also leaves a gap between tasks, but the frame says where the time went. */
    if (is_worst && incident->culprit.cause == CAUSE_GAP && late->check.is_late &&
        late->copy->frame.source != FRAME_FROM_LOOP) {
        incident->gap = incident->culprit;
        incident->culprit.cause = CAUSE_FRAME;
    }
    incident->last_frame_number = late->number;
    if (incident->culprit.cause == CAUSE_FRAME)
        span_extend(&incident->extent, late->span);
    if (!is_worst)
        return;
    if (incident->culprit.cause == CAUSE_FRAME)
        incident->culprit = anomaly_of_frame(detector, late);
    free(incident->frame.copy);
    incident->frame = *late;
    late->copy = NULL;
    incidents->got_frame(incidents, incident);
}

static void place_frame(struct detector *detector, struct late_frame *late)
{
    check_again(late);
    if (!late->check.is_late && !late->check.over_deadline)
        return;

    struct incident *incident = find_incident(detector, late);
    if (!incident) {
        struct anomaly anomaly = anomaly_of_frame(detector, late);

        incident = incidents_open(&detector->incidents, &anomaly);
    }
    add_frame(detector, incident, late);
}

void detector_place_frames(struct detector *detector, uint64_t time)
{
    struct waiting_frames *frames = &detector->frames;

    for (; frames->placed_count < frames->count; frames->placed_count++) {
        struct late_frame *late = &frames->ring[frames->placed_count % WAITING_FRAME_LIMIT];

        if (elapsed(late->span.to, time) <= GAP_FOUND_WITHIN_NS)
            break;
        place_frame(detector, late);
        free(late->copy);
    }
}

void detector_take_frame(struct detector *detector, const struct frame *frame,
                         const struct frame_check *check, bool selected)
{
    struct waiting_frames *frames = &detector->frames;
    /* A loop's frames are a guess, so there only tasks are held to the deadline. */
    bool over_deadline = check->over_deadline && frame->source != FRAME_FROM_LOOP;

    if ((!check->is_late && !over_deadline) || check->pipeline->recent.count <= WARM_UP_FRAMES)
        return;
    if (frames->count - frames->placed_count == WAITING_FRAME_LIMIT)
        detector_check_until(detector, frames->ring[frames->count % WAITING_FRAME_LIMIT].span.to +
                                           GAP_FOUND_WITHIN_NS + 1);

    struct late_frame *late = &frames->ring[frames->count++ % WAITING_FRAME_LIMIT];
    *late = (struct late_frame){.check = *check,
                                .number = check->pipeline->recent.count,
                                .id = frame->id,
                                .span = {frame->begin, frame->end},
                                .selected = selected,
                                .copy = frame_copy(frame)};
    late->check.over_deadline = over_deadline;
    if (check->longest) {
        late->check.longest = &late->copy->stages[check->longest - frame->stages];
        late->track = check->longest->track;
    }
}
