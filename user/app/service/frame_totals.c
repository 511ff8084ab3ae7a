#include "app/service/frame_totals.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stats/counters.h"
#include "lib/base/text.h"

static void clear_pipeline(struct pipeline_totals *pipeline)
{
    histogram_free(&pipeline->latency);
    free(pipeline->stages.items);
    *pipeline = (struct pipeline_totals){0};
}

/* Two names can have one label, and a series must not be written twice. */
static struct pipeline_totals *pipeline_of(struct frame_totals *totals, const char *name, uint64_t now)
{
    struct pipeline_totals *place = NULL;
    char label[LABEL_SIZE];

    text_for_terminal(label, sizeof(label), name);
    for (size_t i = 0; i < totals->count; i++) {
        if (strcmp(totals->pipelines[i]->label, label) == 0)
            return totals->pipelines[i];
        if (elapsed(totals->pipelines[i]->latest, now) > IDLE_LABEL_NS)
            place = totals->pipelines[i];
    }
    if (totals->count < PIPELINE_LABEL_LIMIT ||
        (totals->count == PIPELINE_LABEL_LIMIT && strcmp(label, OTHER_NAME) == 0))
        place = totals->pipelines[totals->count++] = allocate(sizeof(*place));
    else if (!place && strcmp(label, OTHER_NAME) != 0)
        return pipeline_of(totals, OTHER_NAME, now);
    else if (!place)
        return totals->pipelines[PIPELINE_LABEL_LIMIT];
    clear_pipeline(place);
    strcpy(place->label, label);
    return place;
}

static struct stage_totals *stage_of(struct pipeline_totals *pipeline, const char *name)
{
    struct stage_totals new = {.name = name};

    array_for_each(stage, &pipeline->stages) {
        if (stage->name == name)
            return stage;
    }
    text_for_terminal(new.label, sizeof(new.label), name);
    array_for_each(stage, &pipeline->stages) {
        if (strcmp(stage->label, new.label) == 0)
            return stage;
    }
    if (pipeline->stages.count >= STAGE_LABEL_LIMIT && strcmp(name, OTHER_NAME) != 0)
        return stage_of(pipeline, OTHER_NAME);

    struct stage_totals *stage = array_append(&pipeline->stages);
    *stage = new;
    return stage;
}

void frame_totals_take(struct frame_totals *totals, const struct frame *frame, bool late)
{
    struct pipeline_totals *pipeline = pipeline_of(totals, frame->pipeline, frame->end);

    totals->news++;
    pipeline->latest = MAX(pipeline->latest, frame->end);
    if (frame->fate != FRAME_FINISHED) {
        pipeline->dropped += frame->count;
        return;
    }
    pipeline->late += late;
    histogram_add_fixed(&pipeline->latency, bucket_bounds, elapsed(frame->begin, frame->end));
    for (size_t i = 0; i < frame->stage_count; i++)
        stage_of(pipeline, frame->stages[i].name)->ns +=
            elapsed(frame->stages[i].begin, frame->stages[i].end);
}

void frame_totals_free(struct frame_totals *totals)
{
    for (size_t i = 0; i < totals->count; i++) {
        clear_pipeline(totals->pipelines[i]);
        free(totals->pipelines[i]);
    }
}
