#include "analysis/profile/phase_profile.h"

#include <stdlib.h>

#include "analysis/profile/bars.h"
#include "analysis/profile/collector.h"
#include "analysis/profile/phases.h"
#include "analysis/profile/sampler.h"

struct stacks {
    struct sink sink, *next;
    struct selection selection;
    struct sampler *sampler;
    struct collector collector;
    struct phases phases;
    uint64_t start;
};

static void finish(struct stacks *stacks, uint64_t end)
{
    sampler_stop(stacks->sampler);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        bars_send(&stacks->collector.phases[phase], phase, (struct span){stacks->start, end}, stacks->next);
    collector_warn(&stacks->collector);
}

static void take(struct sink *sink, const struct item *item)
{
    struct stacks *stacks = CONTAINER_OF(sink, struct stacks, sink);

    if (item->kind == ITEM_START) {
        stacks->start = item->start->time;
        sampler_start(stacks->sampler, collector_take, &stacks->collector);
    }
    stacks->phases.sink.take(&stacks->phases.sink, item);
    if (item->kind == ITEM_TICK)
        sampler_drain(stacks->sampler);
    if (item->kind == ITEM_END)
        finish(stacks, item->end->time);
    stacks->next->take(stacks->next, item);
}

static void choose(struct selection *selection, const struct capture_options *options, pid_t command)
{
    if (options->all || options->name) {
        selection->kind = SELECT_MACHINE;
    } else if (command) {
        *selection = (struct selection){.kind = SELECT_COMMAND, .command = options->command};
        *array_append(&selection->ids) = command;
    } else {
        selection->kind = SELECT_PROCESSES;
        array_for_each(pid, &options->pids)
            *array_append(&selection->ids) = *pid;
    }
}

struct sink *stacks_open(const struct capture_options *options, pid_t command, struct sink *next)
{
    struct stacks *stacks = allocate(sizeof(*stacks));

    stacks->sink.take = take;
    stacks->next = next;
    choose(&stacks->selection, options, command);
    if (selection_resolve(&stacks->selection))
        stacks->sampler =
            sampler_open(&stacks->selection, &(struct sampler_options){0}, &stacks->collector.source);
    if (!stacks->sampler) {
        stacks_close(&stacks->sink);
        return NULL;
    }
    phases_init(&stacks->phases, &stacks->collector, (struct limit){0});
    return &stacks->sink;
}

void stacks_close(struct sink *sink)
{
    if (!sink)
        return;

    struct stacks *stacks = CONTAINER_OF(sink, struct stacks, sink);
    sampler_close(stacks->sampler);
    phases_clear(&stacks->phases);
    collector_clear(&stacks->collector);
    free(stacks->selection.ids.items);
    free(stacks);
}
