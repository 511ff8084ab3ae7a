#include "analysis/incidents/timeline.h"

#include <stdlib.h>

#define MARGIN_LATENCIES 6
#define RUN_BARS (TIMELINE_BARS / 3)

struct drawing {
    struct timeline *timeline;
    const struct anomaly *culprit;
    const struct history *history;
    uint64_t lane_ends[TIMELINE_LANES];
};

static void add_bar(struct timeline *timeline, struct bar bar)
{
    if (timeline->bar_count < TIMELINE_BARS && bar.span.to >= bar.span.from &&
        bar.span.to >= timeline->span.from && bar.span.from <= timeline->span.to)
        timeline->bars[timeline->bar_count++] = bar;
}

static bool is_culprit(const struct drawing *drawing, uint32_t pid, int64_t task_id)
{
    return pid == drawing->culprit->task.pid && task_id == drawing->culprit->task.id;
}

static void add_run(void *context, const struct past_run *run)
{
    struct drawing *drawing = context;

    /* However many short runs there are, there is room for those that explain the incident. */
    if (drawing->timeline->bar_count < RUN_BARS || span_length(run->span) > drawing->culprit->excess_ns / 4)
        add_bar(drawing->timeline, (struct bar){run->span, run->core_user->name, run->task_id, BAR_RUN,
                                                run->core, is_culprit(drawing, run->pid, run->task_id)});
}

static void add_task(struct drawing *drawing, const struct past_task *task, size_t lane)
{
    struct timeline *timeline = drawing->timeline;
    const char *model = task->model->name;
    const struct past_step *step;

    timeline->lane_count = MAX(timeline->lane_count, lane + 1);
    drawing->lane_ends[lane] = task->span.to;
    add_bar(timeline, (struct bar){task->span, model, task->id, BAR_TASK, lane, lane == 0});
    for (size_t i = 0; (step = history_step(drawing->history, task, i)); i++) {
        if (step->start > step->begin)
            add_bar(timeline,
                    (struct bar){{step->begin, step->start}, model, task->id, BAR_QUEUE, lane, false});
        add_bar(timeline, (struct bar){{step->start, step->end},
                                       step->name ? step->name : model,
                                       task->id,
                                       step->name ? BAR_CPU : BAR_BPU,
                                       lane,
                                       false});
    }
}

static void add_other_tasks(struct drawing *drawing)
{
    const struct history *history = drawing->history;
    struct span span = drawing->timeline->span;

    for (uint64_t number = history_oldest(history); number < history->task_count; number++) {
        const struct past_task *task = history_task(history, number);
        size_t lane = 1;

        if (task->span.to < span.from || task->span.from > span.to ||
            is_culprit(drawing, task->pid, task->id))
            continue;
        while (lane < TIMELINE_LANES && drawing->lane_ends[lane] > task->span.from)
            lane++;
        if (lane < TIMELINE_LANES)
            add_task(drawing, task, lane);
    }
}

struct timeline *timeline_new(const struct anomaly *culprit, const struct history *history,
                              const struct cores *cores)
{
    struct timeline *timeline = allocate(sizeof(*timeline) + TIMELINE_BARS * sizeof(struct bar));
    struct drawing drawing = {.timeline = timeline, .culprit = culprit, .history = history};
    struct span span = culprit->task.span;

    span_extend(&span, culprit->window);

    uint64_t usual_ns = MAX(culprit->usual_ns, NS_PER_MS / 10);
    uint64_t margin = clamp(span_length(span) / 4, 2 * usual_ns, MARGIN_LATENCIES * usual_ns);
    timeline->span = (struct span){elapsed(margin, span.from), span.to + margin};
    add_task(&drawing, &culprit->task, 0);
    cores_visit_runs(cores, timeline->span, culprit->task.runs_before, add_run, &drawing);
    add_other_tasks(&drawing);
    return reallocate(timeline, 1, sizeof(*timeline) + timeline->bar_count * sizeof(struct bar));
}
