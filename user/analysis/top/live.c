#include "analysis/top/live.h"

#include <stdlib.h>
#include <string.h>

static uint64_t start_of(const struct task *task)
{
    return task->start ? task->start : task->begin;
}

static const char *activity_of(const struct task *task)
{
    const struct step *last = task->step_count ? &task->steps[task->step_count - 1] : NULL;

    if (last && !last->end)
        return last->kind == STEP_FC ? "on the BPU or queued for it" : "in a CPU operator";
    return last ? "in the runtime, or its result is not yet taken" : "in the runtime";
}

static void take_flying(struct sink *sink, const struct item *item)
{
    struct flight *flight = CONTAINER_OF(sink, struct flight, sink);
    const struct task *task = item->task;

    /* The others have their result, and only await their release. */
    if (item->kind != ITEM_TASK || task->result || task->refused || task->release)
        return;
    if (flight->tasks++ && start_of(task) >= start_of(&flight->oldest))
        return;
    flight->doing = activity_of(task);
    flight->oldest = *task;
    flight->oldest.start = start_of(task);
    task_set_steps(&flight->oldest, NULL, 0);
}

static void note_incident(void *context, const struct incident *incident)
{
    struct live *live = context;

    live->incident_count++;
    free(live->last_incident.delayed.items);
    live->last_incident = *incident;
    memset(&live->last_incident.delayed, 0, sizeof(incident->delayed));
    array_for_each(delayed, &incident->delayed)
        *array_append(&live->last_incident.delayed) = *delayed;
}

static void take(struct sink *sink, const struct item *item)
{
    struct live *live = CONTAINER_OF(sink, struct live, sink);

    report_sink(live->whole)->take(report_sink(live->whole), item);
    if (item->kind == ITEM_START) {
        live->now = item->start->time;
        live_begin_frame(live);
    } else if (item->kind == ITEM_TICK || item->kind == ITEM_END) {
        live->now = item->kind == ITEM_TICK ? item->tick : item->end->time;
    } else if (item->kind == ITEM_LOSS) {
        live->lost_events += item->loss->events;
    } else if (item->kind == ITEM_TASK || item->kind == ITEM_RUN) {
        report_sink(live->frame)->take(report_sink(live->frame), item);
    }
}

void live_init(struct live *live)
{
    *live = (struct live){.sink.take = take};
    live->whole = report_new(&(struct report_options){.on_incident = note_incident, .context = live});
}

void live_begin_frame(struct live *live)
{
    report_free(live->frame);
    live->frame = report_new(&(struct report_options){.whole_runs = true});
    live->frame_start = live->now;
    live->lost_events = 0;
    sink_send(report_sink(live->frame), ITEM_START, .start = &(struct capture_start){.time = live->now});
}

void live_end_frame(struct live *live)
{
    for (int core = 0; core < CORE_LIMIT; core++)
        live->frame->cores.use[core].seen = live->whole->cores.use[core].seen;
    sink_send(report_sink(live->frame), ITEM_END,
              .end = &(struct capture_end){.time = live->now, .lost_events = live->lost_events});
    live->flight = (struct flight){.sink.take = take_flying};
}

void live_free(struct live *live)
{
    report_free(live->whole);
    report_free(live->frame);
    free(live->last_incident.delayed.items);
}
