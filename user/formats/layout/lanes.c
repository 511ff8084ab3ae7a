#include "formats/layout/layouts.h"

#include "formats/layout/writer.h"

static char *put_task_id(char *to, int64_t id)
{
    return id == NO_TASK ? to : put_integer_member(to, "task_id", id);
}

void lanes_draw_call(struct rows *rows, const struct call *call)
{
    struct row row = rows_take_thread(rows, call->pid, call->thread, call->begin, call->end);
    char *to;

    if (call->kind == CALL_PROBE) {
        to = slice_begin(rows->output, "\"ph\":\"X\",\"cat\":\"probe\"", row, call->begin, call->end);
        line_end(rows->output, put_text_member(to, "name", call->detail));
        return;
    }
    to = slice_begin(rows->output, "\"ph\":\"X\",\"cat\":\"api\"", row, call->begin, call->end);
    to = put(put(put(to, ",\"name\":\""), call_names[call->kind]), "\"");
    to = put_task_id(args_begin(to), call->task_id);
    if (call->error)
        to = put_text_member(to, "error", call->error);
    if (call->detail)
        to = put_text_member(to, "file", call->detail);
    args_end(rows->output, to);
}

static void draw_fc(struct output *output, struct row row, const struct step *fc, int64_t task_id,
                    uint64_t end)
{
    char *to = put_task_id(args_begin(slice_begin(output, FC_HEAD, row, fc->begin, end)), task_id);

    if (fc->core != NO_CORE)
        to = put_integer_member(to, "core", fc->core);
    if (fc->end)
        to = put_micros_member(to, "queue_us", fc->start - fc->begin);
    if (fc->ready)
        to = put_micros_member(to, "held_us", elapsed(fc->ready, fc->begin));
    if (fc->end && fc->noticed > fc->end)
        to = put_micros_member(to, "read_us", fc->noticed - fc->end);
    if (fc->estimate_ns)
        to = put_micros_member(to, "estimate_us", fc->estimate_ns);
    args_end(output, put_flag_member(to, "unfinished", !fc->end));

    if (fc->end && fc->start > fc->begin) {
        to = slice_begin(output, "\"ph\":\"X\",\"cat\":\"fc\",\"name\":\"Queued\",\"cname\":\"grey\"", row,
                         fc->begin, fc->start);
        args_end(output, put_task_id(args_begin(to), task_id));
    }
}

static void draw_operator(struct output *output, struct row row, const struct step *step, int64_t task_id,
                          uint64_t end)
{
    char *to = put_text_member(slice_begin(output, OPERATOR_HEAD, row, step->begin, end), "name", step->name);

    to = put_integer_member(put_task_id(args_begin(to), task_id), "thread", step->thread);
    args_end(output, put_flag_member(to, "unfinished", !step->end));
}

static struct row row_apart(struct rows *rows, const struct step *step, uint64_t end)
{
    if (step->kind == STEP_OPERATOR)
        return rows_take_thread(rows, step->pid, step->thread, step->begin, end);
    return rows_take_lane(rows, step->pid, LANE_SPARE, 0, step->begin, end);
}

static void draw_step(struct output *output, struct row row, const struct step *step, int64_t task_id,
                      uint64_t end)
{
    (step->kind == STEP_FC ? draw_fc : draw_operator)(output, row, step, task_id, end);
}

void lanes_draw_loose_step(struct rows *rows, const struct step *step)
{
    if (step->end)
        draw_step(rows->output, row_apart(rows, step, step->end), step, NO_TASK, step->end);
}

static char *put_latency(char *to, const struct task *task)
{
    to = put_micros_member(to, "latency_us", task->result - task->start);
    if (!task_has_parts(task))
        return to;
    to = put(to, task->split_partial ? ",\"split\":\"partial\"" : ",\"split\":\"derived\"");
    to = put_micros_member(to, "schedule_us", task->part_ns[PART_SCHEDULE]);
    to = put_micros_member(to, "queue_us", task->part_ns[PART_QUEUE]);
    to = put_micros_member(to, "bpu_us", task->part_ns[PART_BPU]);
    to = put_micros_member(to, "cpu_us", task->part_ns[PART_CPU]);
    to = put_micros_member(to, "pickup_us", task->part_ns[PART_PICKUP]);
    return put_micros_member(to, "late_us", task->late_ns);
}

static char *put_states(char *to, const struct task_states *states)
{
    if (states->has_between) {
        to = put_micros_member(to, "between_running_us", states->between_running_ns);
        to = put_micros_member(to, "between_waiting_us", states->between_waiting_ns);
    }
    if (states->has_wait)
        to = put_micros_member(to, "cpu_wait_us", states->wait_ns);
    return states->waiter ? put_integer_member(to, "cpu_waiter", states->waiter) : to;
}

static char *put_task_args(char *to, const struct task *task)
{
    to = put_integer_member(to, "task_id", task->id);
    if (task->model)
        to = put_text_member(to, "desc", task->model);
    if (task->has_request) {
        to = put_integer_member(to, "priority", task->priority);
        to = put_integer_member(to, "custom_id", task->custom_id);
        to = put_integer_member(to, "core_id", task->core_id);
    }
    if (task->thread)
        to = put_integer_member(to, "thread", task->thread);
    to = put_text_member(to, "status", task->status);
    to = put_text_member(to, "pairing", pairing_names[task->pairing]);
    if (task->start)
        to = put_micros_member(to, "start_us", task->start);
    if (task_has_latency(task))
        to = put_latency(to, task);
    if (task->has_between)
        to = put_micros_member(to, "between_us", task->between_ns);
    to = put_states(to, &task->states);
    if (task->release)
        to = put_micros_member(to, "release_us", elapsed(task->release, task->end));
    to = put_integer_member(to, "steps", task->step_count);
    return put_flag_member(put_flag_member(to, "desc_guessed", task->model_guessed), "refused",
                           task->refused);
}

#define FLOW_HEAD(phase) "\"ph\":\"" phase "\",\"cat\":\"flow\",\"name\":\"task\""
/* An end of an arrow must lie inside a slice, by more than the viewers' rounding. */
#define INSIDE_NS 20

/* Every arrow is a flow of its own, since the two viewers read flow steps differently. */
static void draw_arrow(struct output *output, uint64_t id, struct row from, uint64_t from_time, struct row to,
                       uint64_t to_time)
{
    line_end(output, put_integer_member(line_begin(output, FLOW_HEAD("s"), from, from_time), "id", id));
    line_end(output,
             put_integer_member(line_begin(output, FLOW_HEAD("f") ",\"bp\":\"e\"", to, to_time), "id", id));
}

static bool can_hold_arrow(const struct step *step)
{
    return step->kind == STEP_FC && step->core != NO_CORE && step->end > step->start + 2 * INSIDE_NS;
}

static void draw_flows(struct rows *rows, const struct task *task, uint64_t *flows)
{
    const struct step *first = NULL, *last = NULL;

    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        if (can_hold_arrow(step)) {
            first = first ? first : step;
            last = step;
        }
    }
    if (first && task->submit_shown && task->start < first->start)
        draw_arrow(rows->output, ++*flows, (struct row){task->pid, task->thread}, task->start + INSIDE_NS,
                   rows_core(rows, first->core), first->start + INSIDE_NS);
    if (last && task->result_thread && task->result > last->end)
        draw_arrow(rows->output, ++*flows, rows_core(rows, last->core), last->end - INSIDE_NS,
                   (struct row){task->pid, task->result_thread}, task->result - INSIDE_NS);
}

void lanes_draw_task(struct rows *rows, const struct task *task, uint64_t *flows)
{
    struct row lane = rows_take_lane(rows, task->pid, LANE_TASK, task->thread, task->begin, task->end);
    char *to = slice_begin(rows->output, "\"ph\":\"X\",\"cat\":\"task\"", lane, task->begin, task->end);
    uint64_t free_from = task->begin;

    to = put_text_member(to, "name", task_name(task));
    args_end(rows->output, put_task_args(args_begin(to), task));

    for (size_t i = 0; i < task->step_count; i++) {
        const struct step *step = &task->steps[i];
        uint64_t next = i + 1 < task->step_count ? step[1].begin : task->end;
        uint64_t end = step->end ? step->end : MAX(step->begin, MIN(next, task->end));
        bool nests = step->begin >= free_from && end <= task->end;

        draw_step(rows->output, nests ? lane : row_apart(rows, step, end), step, task->id, end);
        if (nests)
            free_from = end;
    }
    draw_flows(rows, task, flows);
}
