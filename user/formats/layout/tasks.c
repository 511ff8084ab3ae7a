#include "formats/layout/tasks.h"

/* An end of an arrow must lie inside a slice, by more than the viewers' rounding. */
#define INSIDE_NS 20

#define FC_STYLE LITERAL("fc"), LITERAL("ExecuteFC"), LITERAL("good")
#define OPERATOR_STYLE LITERAL("cpu_op"), LITERAL(""), LITERAL("terrible")

static void draw_step(struct encoder *encoder, struct track row, const struct step *step, int64_t task_id,
                      uint64_t end)
{
    static const struct event_style fc = {FC_STYLE, false}, cpu_op = {OPERATOR_STYLE, false},
                                    queued = {LITERAL("fc"), LITERAL("Queued"), LITERAL("grey"), false};
    struct trace_event event = {&fc, row, .time = step->begin};
    struct step_view view = {task_id, NO_CORE, step->thread, .unfinished = !step->end};

    if (step->kind == STEP_OPERATOR) {
        event.style = &cpu_op;
        event.name = step->name;
        view.has_thread = true;
    } else {
        view.core = step->core;
        view.has_queue = step->end;
        view.queue_ns = step->start - step->begin;
        view.has_held = step->ready;
        view.held_ns = elapsed(step->ready, step->begin);
        view.read_ns = step->end ? elapsed(step->end, step->noticed) : 0;
        view.estimate_ns = step->estimate_ns;
    }
    ADD_VALUES(event, step_fields, &view);
    encoder->slice(encoder, &event, end);

    if (view.has_queue && step->start > step->begin) {
        event.style = &queued;
        event.value_count = task_id != NO_TASK; /* the id is the first value */
        encoder->slice(encoder, &event, step->start);
    }
}

/* For a step that cannot be drawn inside its task. */
static struct track row_apart(struct rows *rows, const struct step *step, uint64_t end)
{
    if (step->kind == STEP_OPERATOR)
        return rows_take_thread(rows, step->pid, step->thread, step->begin, end);
    return rows_take_lane(rows, step->pid, LANE_SPARE, 0, step->begin, end);
}

void lanes_draw_loose_step(struct rows *rows, const struct step *step)
{
    if (step->end)
        draw_step(rows->encoder, row_apart(rows, step, step->end), step, NO_TASK, step->end);
}

static void draw_arrow(struct encoder *encoder, struct track from, uint64_t begin, struct track to,
                       uint64_t end)
{
    static const struct event_style style = {LITERAL("flow"), .name = LITERAL("task")};

    encoder->flow(encoder, &(struct trace_event){&style, from, .time = begin}, to, end);
}

static void draw_flows(struct rows *rows, const struct task *task)
{
    const struct step *first = NULL, *last = NULL;

    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        if (step->kind == STEP_FC && step->core != NO_CORE && step->end > step->start + 2 * INSIDE_NS) {
            first = first ? first : step;
            last = step;
        }
    }
    if (first && task->submit_shown && task->start < first->start)
        draw_arrow(rows->encoder, (struct track){task->pid, task->thread}, task->start + INSIDE_NS,
                   rows_core(rows, first->core), first->start + INSIDE_NS);
    if (last && task->result_thread && task->result > last->end)
        draw_arrow(rows->encoder, rows_core(rows, last->core), last->end - INSIDE_NS,
                   (struct track){task->pid, task->result_thread}, task->result - INSIDE_NS);
}

void lanes_draw_task(struct rows *rows, const struct task *task)
{
    static const struct event_style style = {.category = LITERAL("task")};
    struct track lane = rows_take_lane(rows, task->pid, LANE_TASK, task->thread, task->begin, task->end);
    struct trace_event event = {&style, lane, task->begin, .name = task_name(task)};
    struct task_view view = {
        .task = *task,
        .pairing = pairing_names[task->pairing],
        .has_latency = task_has_latency(task),
        .has_parts = task_has_parts(task),
        .has_release = task->release,
        .latency_ns = task->result - task->start,
        .release_ns = elapsed(task->release, task->end),
    };
    uint64_t free_from = task->begin;

    if (view.has_parts)
        view.split = task->split_partial ? "partial" : "derived";
    ADD_VALUES(event, task_fields, &view);
    rows->encoder->slice(rows->encoder, &event, task->end);

    for (size_t i = 0; i < task->step_count; i++) {
        const struct step *step = &task->steps[i];
        uint64_t next = i + 1 < task->step_count ? step[1].begin : task->end;
        uint64_t end = step->end ? step->end : MAX(step->begin, MIN(next, task->end));
        bool nests = step->begin >= free_from && end <= task->end;

        draw_step(rows->encoder, nests ? lane : row_apart(rows, step, end), step, task->id, end);
        if (nests)
            free_from = end;
    }
    draw_flows(rows, task);
}

static struct field_value time_so_far(enum field field, uint64_t time, uint64_t now)
{
    return (struct field_value){field, ARGUMENT_INTEGER, {time <= now ? time / NS_PER_US : 0}};
}

/* Draws the step `drawn`, or without one an instant. Each event tells all that is known of the task when it
 * ends. */
static void draw_vendor_event(struct encoder *encoder, struct trace_event event, const struct task *task,
                              const struct step *drawn)
{
    struct step fc = {.core = NO_CORE};
    uint64_t estimate_ns = 0, finish = 0, now = drawn ? drawn->end : event.time;

    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        estimate_ns += step->estimate_ns;
        finish = MAX(finish, step->end);
        if (step->kind == STEP_FC && step->begin <= now)
            fc = *step;
    }

    const struct field_value values[] = {
        {ARG_CORE_ID, ARGUMENT_INTEGER, {task->core_id}},
        {ARG_DNN1_CORE, ARGUMENT_INTEGER, {fc.core + 1}},
        {ARG_CUSTOM_ID, ARGUMENT_INTEGER, {task->custom_id}},
        {ARG_DESC, ARGUMENT_TEXT, .text = task->model ? task->model : ""},
        {ARG_VENDOR_ESTIMATE, ARGUMENT_INTEGER, {estimate_ns / NS_PER_US}},
        time_so_far(ARG_DNN1_FC_END, fc.end, now),
        time_so_far(ARG_DNN1_FINISH, finish, now),
        {ARG_PRIORITY, ARGUMENT_INTEGER, {task->priority}},
        time_so_far(ARG_DNN1_SCHEDULE, task->step_count ? task->steps[0].begin : 0, now),
        time_so_far(ARG_DNN1_FC_BEGIN, fc.begin, now),
        time_so_far(ARG_DNN1_SUBMIT, task->start, now),
        {ARG_TASK_ID, ARGUMENT_INTEGER, {task->id}},
    };
    event.values = values;
    event.value_count = COUNT_OF(values);
    if (drawn)
        encoder->slice(encoder, &event, now);
    else if (now)
        encoder->instant(encoder, &event);
}

void vendor_draw_task(struct rows *rows, const struct task *task)
{
    static const struct event_style fc = {FC_STYLE, true}, cpu_op = {OPERATOR_STYLE, true},
                                    api = {LITERAL("api"), .is_vendors = true};
    struct encoder *encoder = rows->encoder;
    struct track row = {task->pid, task->id & INT32_MAX};
    uint64_t free_from = 0, released = task->release ? task->end : 0;

    draw_vendor_event(encoder, (struct trace_event){&api, row, task->start, .name = "TaskSubmit"}, task,
                      NULL);
    draw_vendor_event(encoder, (struct trace_event){&api, row, task->asked, .name = "UserCallWait"}, task,
                      NULL);
    for (const struct step *step = task->steps; step < task->steps + task->step_count; step++) {
        bool is_fc = step->kind == STEP_FC;
        struct trace_event event = {is_fc ? &fc : &cpu_op, row, step->begin,
                                    .name = is_fc ? NULL : step->name};

        if (!step->end)
            continue;
        if (step->begin < free_from)
            event.track = rows_take_lane(rows, task->pid, LANE_SPARE, 0, step->begin, step->end);
        draw_vendor_event(encoder, event, task, step);
        free_from = MAX(free_from, step->end);
    }
    /* The vendor writes the release as the end of a slice that may have no begin. Viewers warn of that. */
    draw_vendor_event(encoder, (struct trace_event){&api, row, released, .name = "TaskRelease"}, task, NULL);
}
