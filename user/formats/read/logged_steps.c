#include "formats/read/logged.h"

#define STEP_LIMIT 1024

static void count_queued(struct logged *logged, int core, int change)
{
    logged->queued[core] += change;
    if (!logged->has_runs)
        sink_send(logged->sink, ITEM_COUNTER,
                  .counter = &(struct counter){COUNTER_CORE_QUEUE, core, NULL, logged->now,
                                               1000 * logged->queued[core]});
}

static struct step *begin_step(struct logged *logged, struct logged_task *live, const struct mark *mark,
                               uint64_t begin)
{
    bool is_fc = mark->kind != MARK_OPERATOR;

    if (live->steps.count >= STEP_LIMIT)
        return NULL;

    struct step *step = array_append(&live->steps);
    *array_append(&live->handles) = 0;
    *step = (struct step){
        .kind = is_fc ? STEP_FC : STEP_OPERATOR,
        .pid = mark->pid,
        .thread = mark->thread,
        .core = is_fc ? MAX(mark->core, 0) : NO_CORE,
        .name = is_fc        ? NULL
                : mark->name ? mark->name
                             : "operator",
        .ready = is_fc ? live->ready : 0,
        .begin = begin,
        .start = begin,
    };
    if (is_fc)
        count_queued(logged, step->core, 1);
    return step;
}

/* The one with the mark's handle, or else the oldest. */
static struct step *open_fc(const struct logged_task *live, uint64_t handle)
{
    struct step *oldest = NULL;

    array_for_each(step, &live->steps) {
        if (step->kind != STEP_FC || step->end)
            continue;
        if (live->handles.items[step - live->steps.items] == handle)
            return step;
        oldest = oldest ? oldest : step;
    }
    return oldest;
}

bool logged_has_open_fc(const struct logged_task *live)
{
    return open_fc(live, 0);
}

static bool has_fc(const struct logged_task *live)
{
    array_for_each(step, &live->steps) {
        if (step->kind == STEP_FC)
            return true;
    }
    return false;
}

static void end_fc(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    struct step *fc = open_fc(live, mark->handle);

    if (!fc && mark->handed_over && mark->handed_over <= mark->time && !has_fc(live))
        fc = begin_step(logged, live, mark, mark->handed_over);
    if (!fc)
        return;
    count_queued(logged, fc->core, -1);
    if (mark->core != NO_CORE)
        fc->core = mark->core;
    fc->noticed = fc->end = MAX(mark->time, fc->begin);
    core_serve(&logged->cores[fc->core], fc);
}

/* UCP's OpInfer ends with the work of a CPU operator, but with the hand-over of an FC. */
static void end_slice(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    for (size_t i = live->steps.count; i-- > 0;) {
        struct step *step = &live->steps.items[i];

        if (step->end || step->thread != mark->thread || (mark->name && step->name != mark->name))
            continue;
        if (step->kind == STEP_OPERATOR) {
            step->end = MAX(mark->time, step->begin);
        } else if (mark->is_ucp) {
            step->start = step->begin = mark->time;
            live->handles.items[i] = mark->handle;
        } else {
            end_fc(logged, live, mark);
        }
        return;
    }
}

void logged_take_step(struct logged *logged, struct logged_task *live, const struct mark *mark)
{
    if (mark->kind == MARK_FC_DONE || mark->kind == MARK_WHOLE_FC)
        end_fc(logged, live, mark);
    else if (mark->phase == 'B')
        begin_step(logged, live, mark, mark->time);
    else if (mark->phase == 'E')
        end_slice(logged, live, mark);
}

void logged_close_steps(struct logged *logged, struct logged_task *live)
{
    struct step *steps = live->steps.items, *fc = NULL;
    size_t count = 0, fc_count = 0;

    array_for_each(step, &live->steps) {
        /* DNN 1.x draws a slice around the whole task, which its release ends. */
        if (step->kind == STEP_OPERATOR && !live->is_ucp && (!step->end || step->begin <= live->task.start))
            continue;
        if (step->kind == STEP_FC && !step->end)
            logged->queued[step->core]--;
        if (step->kind == STEP_FC && fc_count++ == 0)
            fc = &steps[count];
        steps[count++] = *step;
    }
    /* The logs give an estimate only for the whole model. */
    if (fc_count == 1)
        fc->estimate_ns = live->estimate_ns;
    task_set_steps(&live->task, steps, count);
}
