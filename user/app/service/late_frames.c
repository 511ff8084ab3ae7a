#include "app/service/late_frames.h"

#include <stdlib.h>

#include "analysis/stats/frames.h"
#include "app/service/rhythm.h"

#define WARM_UP_FRAMES 3

/* One pipeline of one process. */
struct timed_pipeline {
    struct rules rules;
    struct rhythm rhythm;
    struct pipelines usual; /* only this one, for its stages */
    uint64_t frames;
    uint64_t worst_ns; /* of the alarms since the last frame that was in time */
};

static void free_pipeline(void *value)
{
    rhythm_free(&((struct timed_pipeline *)value)->rhythm);
    pipelines_free(&((struct timed_pipeline *)value)->usual);
    free(value);
}

static struct timed_pipeline *pipeline_of(struct late_frames *frames, const struct frame *frame)
{
    struct timed_pipeline *pipeline = table_get(&frames->pipelines, frame->pid, (uintptr_t)frame->pipeline);

    if (pipeline)
        return pipeline;
    if (table_count(&frames->pipelines) >= PIPELINE_LIMIT)
        late_frames_free(frames);
    table_put(&frames->pipelines, frame->pid, (uintptr_t)frame->pipeline,
              pipeline = allocate(sizeof(*pipeline)));
    pipeline->rules = settings_rules_for(frames->settings, frame->pipeline);
    return pipeline;
}

static void raise_alarm(struct late_frames *frames, struct timed_pipeline *pipeline,
                        const struct frame *frame, const struct frame_check *check)
{
    struct alarm alarm = {.trigger = TRIGGER_FRAME,
                          .model = frame->pipeline,
                          .pid = frame->pid,
                          .task_id = NO_TASK,
                          .frame = {frame->pipeline, frame->id, elapsed(frame->begin, frame->end),
                                    check->usual_ns, .is_guessed = frame->source == FRAME_FROM_LOOP},
                          .began = frame->begin,
                          .due = frame->end,
                          .focus = frame->end,
                          .value_ns = elapsed(frame->begin, frame->end),
                          .limit_ns = pipeline->usual.deadline_ns,
                          .usual_ns = check->usual_ns,
                          .cause = "frame"};
    const struct frame_stage *stage = check->longest;

    if (stage) {
        alarm.frame.stage = stage->name;
        alarm.frame.stage_ns = check->grown_ns;
        alarm.stall = (struct span){stage->begin, stage->end};
    }
    if (stage && stage->kind != KIND_TASK)
        alarm.stalled = stage->track;
    /* A user who gave `slow` a time has said which tasks are fine. */
    if (stage && stage->kind == KIND_TASK && pipeline->rules.frame.times &&
        settings_rules_for(frames->settings, stage->name).slow.ns)
        return;
    pipeline->worst_ns = alarm.value_ns;
    frames->raise(frames->context, &alarm);
}

bool late_frames_take(struct late_frames *frames, const struct frame *frame)
{
    /* With events missing, two frames may have been taken for one. */
    if (frame->fate != FRAME_FINISHED || (frames->last_loss >= frame->begin && frame->tie != TIE_EXACT))
        return false;

    struct timed_pipeline *pipeline = pipeline_of(frames, frame);
    const struct limit *rule = &pipeline->rules.frame;
    uint64_t latency = elapsed(frame->begin, frame->end);

    pipeline->usual.deadline_ns = rule->times ? rhythm_limit(&pipeline->rhythm, rule->times) : rule->ns;

    struct frame_check check = pipelines_take(&pipeline->usual, frame, false);
    bool late = check.over_deadline;
    if (late && latency > 2 * pipeline->worst_ns)
        raise_alarm(frames, pipeline, frame, &check);
    if (++pipeline->frames > WARM_UP_FRAMES)
        rhythm_add(&pipeline->rhythm, frame->end, latency, late);
    if (!late)
        pipeline->worst_ns = 0;
    return late;
}

void late_frames_end_process(struct late_frames *frames, uint32_t pid)
{
    table_remove_group(&frames->pipelines, pid, free_pipeline);
}

static bool renew_rules(void *settings, uint64_t pid, uint64_t name, void *pipeline)
{
    (void)pid;
    ((struct timed_pipeline *)pipeline)->rules = settings_rules_for(settings, (const char *)name);
    return false;
}

void late_frames_reload(struct late_frames *frames)
{
    table_sweep(&frames->pipelines, renew_rules, (void *)frames->settings);
}

void late_frames_free(struct late_frames *frames)
{
    table_clear(&frames->pipelines, free_pipeline);
}
