/* DNN 1.x's own layout: a row a task, whole microseconds, and 0 for a time that has not come yet. */
#include "formats/layout/layouts.h"

static char *put_time_so_far(char *to, const char *key, uint64_t time, uint64_t now)
{
    return put_integer_member(to, key, time <= now ? time / NS_PER_US : 0);
}

static void end_with_args(struct output *output, char *to, const struct task *task, uint64_t now)
{
    struct step fc = {.core = NO_CORE};
    uint64_t estimate_ns = 0, finish = 0;

    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        estimate_ns += step->estimate_ns;
        finish = MAX(finish, step->end);
        if (step->kind == STEP_FC && step->begin <= now)
            fc = *step;
    }
    to = put(to, ",\"args\":[{");
    to = put_integer_member(to, "core_id", task->core_id);
    to = put_integer_member(to, "current_fcs_core_id", fc.core + 1);
    to = put_integer_member(to, "custom_id", task->custom_id);
    to = put_text_member(to, "desc", task->model ? task->model : "");
    to = put_integer_member(to, "estimate execute time", estimate_ns / NS_PER_US);
    to = put_time_so_far(to, "execute fc time", fc.end, now);
    to = put_time_so_far(to, "finish task time", finish, now);
    to = put_integer_member(to, "priority", task->priority);
    to = put_time_so_far(to, "schedule start time", task->step_count ? task->steps[0].begin : 0, now);
    to = put_time_so_far(to, "submit fc time", fc.begin, now);
    to = put_time_so_far(to, "submit task time", task->start, now);
    to = put_integer_member(to, "task_id", task->id);
    line_end(output, put(to, "}]"));
}

static void draw_instant(struct output *output, struct row row, const char *name, const struct task *task,
                         uint64_t time)
{
    if (time)
        end_with_args(
            output,
            put_text_member(line_begin(output, "\"ph\":\"i\",\"cat\":\"api\"", row, time), "name", name),
            task, time);
}

void vendor_draw_task(struct rows *rows, const struct task *task)
{
    struct output *output = rows->output;
    struct row row = {task->pid, task->id & INT32_MAX};
    uint64_t free_from = 0;

    draw_instant(output, row, "TaskSubmit", task, task->start);
    draw_instant(output, row, "UserCallWait", task, task->asked);
    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        if (!step->end)
            continue;

        struct row place = step->begin >= free_from
                               ? row
                               : rows_take_lane(rows, task->pid, LANE_SPARE, 0, step->begin, step->end);
        char *to = step->kind == STEP_FC
                       ? slice_begin(output, FC_HEAD, place, step->begin, step->end)
                       : put_text_member(slice_begin(output, OPERATOR_HEAD, place, step->begin, step->end),
                                         "name", step->name);
        end_with_args(output, to, task, step->end);
        free_from = MAX(free_from, step->end);
    }
    /* The vendor's release is the end of a slice that its log need not have begun; viewers warn of that. */
    draw_instant(output, row, "TaskRelease", task, task->release ? task->end : 0);
}
