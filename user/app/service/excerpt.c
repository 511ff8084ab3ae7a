#include "app/service/excerpt.h"

static void take_task(struct excerpt *excerpt, struct task task)
{
    /* No arrow may lead to a slice that is not in this trace. */
    if (task.begin <= excerpt->whole_from) {
        task.submit_shown = false;
        task.result_thread = 0;
    }
    excerpt->tasks++;
    sink_send(excerpt->next, ITEM_TASK, .task = &task);
}

static void take(struct sink *sink, const struct item *item)
{
    struct excerpt *excerpt = CONTAINER_OF(sink, struct excerpt, sink);

    if (item->kind == ITEM_LOSS)
        excerpt->lost_events += item->loss->events;
    if (item->kind == ITEM_TASK)
        take_task(excerpt, *item->task);
    else
        excerpt->next->take(excerpt->next, item);
}

void excerpt_begin(struct excerpt *excerpt, struct scene *scene, uint64_t time, struct sink *next)
{
    *excerpt = (struct excerpt){.sink.take = take, .next = next, .whole_from = time};
    scene_introduce(scene, time, next);
}

void excerpt_end(struct excerpt *excerpt, uint64_t time, const char *reason)
{
    struct capture_end end = {
        .time = time, .tasks = excerpt->tasks, .lost_events = excerpt->lost_events, .reason = reason};

    sink_send(excerpt->next, ITEM_END, .end = &end);
}
