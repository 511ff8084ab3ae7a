#include "analysis/profile/phase_profile.h"

#include <stdlib.h>

#include "analysis/profile/bars.h"
#include "analysis/profile/collector.h"
#include "analysis/profile/phases.h"
#include "analysis/profile/sampler.h"

struct phase_profile {
    struct sink sink, *next;
    struct selection selection;
    struct sampler *sampler;
    struct collector collector;
    struct phases phases;
    uint64_t start;
};

static void finish(struct phase_profile *stage, uint64_t end)
{
    sampler_stop(stage->sampler);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        bars_send(&stage->collector.phases[phase], phase, (struct span){stage->start, end}, stage->next);
    collector_warn(&stage->collector);
}

static void take(struct sink *sink, const struct item *item)
{
    struct phase_profile *stage = CONTAINER_OF(sink, struct phase_profile, sink);

    if (item->kind == ITEM_START) {
        stage->start = item->start->time;
        sampler_start(stage->sampler, collector_take, &stage->collector);
    }
    stage->phases.sink.take(&stage->phases.sink, item);
    if (item->kind == ITEM_TICK)
        sampler_drain(stage->sampler);
    if (item->kind == ITEM_END)
        finish(stage, item->end->time);
    stage->next->take(stage->next, item);
}

struct sink *phase_profile_open(struct selection selection, struct sink *next)
{
    struct phase_profile *stage = allocate(sizeof(*stage));

    stage->sink.take = take;
    stage->next = next;
    stage->selection = selection;
    if (selection_resolve(&stage->selection))
        stage->sampler =
            sampler_open(&stage->selection, &(struct sampler_options){0}, &stage->collector.source);
    if (!stage->sampler) {
        phase_profile_close(&stage->sink);
        return NULL;
    }
    phases_init(&stage->phases, &stage->collector, (struct limit){0});
    return &stage->sink;
}

void phase_profile_close(struct sink *sink)
{
    if (!sink)
        return;

    struct phase_profile *stage = CONTAINER_OF(sink, struct phase_profile, sink);
    sampler_close(stage->sampler);
    phases_clear(&stage->phases);
    collector_clear(&stage->collector);
    free(stage->selection.ids.items);
    free(stage);
}
