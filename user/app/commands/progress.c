#include "app/commands/progress.h"

#include "lib/base/log.h"
#include "lib/base/units.h"

static void show(struct progress *progress, uint64_t now)
{
    double rate =
        (double)(progress->tasks - progress->tasks_shown) * NS_PER_S / (double)(now - progress->shown_at);

    live_line_show("%.0f s, %s tasks, %.1f/s, %s events lost. Ctrl-C ends the capture.",
                   (double)(now - progress->started_at) / NS_PER_S, format_count(progress->tasks).text, rate,
                   format_count(progress->lost_events).text);
    progress->shown_at = now;
    progress->tasks_shown = progress->tasks;
}

static void take(struct sink *sink, const struct item *item)
{
    struct progress *progress = CONTAINER_OF(sink, struct progress, sink);

    if (item->kind == ITEM_START)
        progress->started_at = progress->shown_at = item->start->time;
    else if (item->kind == ITEM_TASK)
        progress->tasks++;
    else if (item->kind == ITEM_LOSS)
        progress->lost_events += item->loss->events;
    else if (item->kind == ITEM_TICK && item->tick >= progress->shown_at + NS_PER_S / 2)
        show(progress, item->tick);
    else if (item->kind == ITEM_END)
        live_line_clear();
}

void progress_init(struct progress *progress)
{
    *progress = (struct progress){.sink.take = take};
}
