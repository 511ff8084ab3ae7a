/* The inverse of formats/layout. */
#include "formats/chrome/reader.h"

#include <stdlib.h>

#include "formats/layout/writer.h"
#include "lib/base/text.h"

static uint64_t event_end(const struct fields *fields)
{
    return event_time(fields) + field_time(fields, FIELD_DURATION);
}

/* Frames need the states of only those threads that call something. It takes a row of states too. */
static bool *caller_flag(struct record_window *window, const struct fields *fields)
{
    uint64_t row = field_integer(fields, FIELD_TID, 0);

    return &window->is_caller[(row >= STATE_TID_OFFSET ? row - STATE_TID_OFFSET : row) %
                              COUNT_OF(window->is_caller)];
}

static void read_state(struct record_window *window, const struct fields *fields)
{
    uint64_t thread = (uint64_t)field_integer(fields, FIELD_TID, 0) - STATE_TID_OFFSET;
    struct thread_state state = {
        .pid = field_integer(fields, FIELD_PID, 0),
        .thread = thread,
        .from = event_time(fields),
        .to = event_end(fields) + RUN_GAP_NS,
    };

    READ_MEMBERS(&state, thread_state_fields, fields);
    while (state.kind < THREAD_STATE_COUNT && !field_is(fields, FIELD_NAME, thread_state_names[state.kind]))
        state.kind++;
    if (state.kind < THREAD_STATE_COUNT && thread < BPU_PID)
        window_add(window, RECORD_THREAD_STATE, state.to, state.thread, &state, sizeof(state));
}

static void read_stack_bar(struct record_window *window, const struct fields *fields)
{
    uint64_t phase = (uint64_t)field_integer(fields, FIELD_TID, 0) - FIRST_STACKS_TID;
    struct stack_bar bar = {
        .phase = phase,
        .from = event_time(fields),
        .to = event_end(fields),
        .name = field_text(fields, FIELD_NAME),
    };

    READ_MEMBERS(&bar, stack_bar_fields, fields);
    bar.samples = (uint32_t)bar.samples;
    if (phase < PHASE_COUNT && bar.name)
        window_add(window, RECORD_STACK_BAR, bar.from, phase, &bar, sizeof(bar));
}

/* A cancelled task's step can begin after the release, and must still come before its task. */
#define STEP_LEAD_NS (100 * NS_PER_MS)

static enum pairing pairing_of(const struct task_view *view)
{
    enum pairing told = PAIRING_NONE;

    while (told <= PAIRING_EXACT && (!view->pairing || strcmp(view->pairing, pairing_names[told]) != 0))
        told++;
    if (!view->has_latency && told <= PAIRING_EXACT)
        return told;
    if (!view->has_parts)
        return PAIRING_NONE;
    return told == PAIRING_ORDER || told == PAIRING_INPUT ? told : PAIRING_EXACT;
}

static void read_task(struct record_window *window, const struct fields *fields)
{
    struct task_view view = {
        .task = {field_integer(fields, FIELD_PID, 0), .begin = event_time(fields), .end = event_end(fields)}};
    struct task *task = &view.task;

    READ_MEMBERS(&view, task_fields, fields);
    if (field_is(fields, FIELD_NAME, UNKNOWN_MODEL))
        task->model = NULL;
    else if (!has_field(fields, ARG_DESC))
        task->model = field_text(fields, FIELD_NAME);
    if (!task->status)
        task->status = view.has_latency ? STATUS_OK : STATUS_PARTIAL;
    view.has_parts = has_field(fields, ARG_BPU);
    task->pairing = pairing_of(&view);
    task->split_partial = field_is(fields, ARG_SPLIT, "partial");

    /* A trace with only the required keys tells neither of the start nor of the release. */
    bool is_bare = !has_field(fields, ARG_STEPS) && strcmp(task->status, STATUS_PARTIAL) != 0;
    /* A script that shifts a trace in time knows only of `ts`. */
    if ((task->start < task->begin || task->start > task->end) &&
        (task->start || is_bare || view.has_latency))
        task->start = task->begin;
    if (view.has_latency)
        task->result = task->start + view.latency_ns;
    if (is_bare || view.has_release)
        task->release = MAX(task->begin, elapsed(view.release_ns, task->end));

    struct placed_task placed = {*task, field_integer(fields, FIELD_TID, 0)};
    window_add(window, RECORD_TASK, task->end, task->id, &placed, sizeof(placed));
}

static void read_step(struct record_window *window, const struct fields *fields, enum step_kind kind)
{
    bool is_queued = kind == STEP_FC && field_is(fields, FIELD_NAME, "Queued");
    struct step_view view = {0};

    READ_MEMBERS(&view, step_fields, fields);
    /* The FCs of ours that name their task also tell their own wait. */
    if (is_queued && view.task_id != NO_TASK)
        return;

    struct step step = {
        .kind = kind,
        .pid = field_integer(fields, FIELD_PID, 0),
        .thread = view.thread,
        .core = view.core >= 0 && view.core < CORE_LIMIT ? view.core : NO_CORE,
        .name = kind == STEP_OPERATOR ? field_text(fields, FIELD_NAME) ?: "operator" : NULL,
        .begin = event_time(fields),
        .end = view.unfinished ? 0 : event_end(fields),
        .estimate_ns = view.estimate_ns,
    };
    step.start = step.begin + MIN(view.queue_ns, elapsed(step.begin, step.end));
    step.ready = view.has_held ? elapsed(view.held_ns, step.begin) : 0;
    step.noticed = step.end + view.read_ns;

    struct owned_step owned = {step, view.task_id, field_integer(fields, FIELD_TID, 0)};
    window_add(window, is_queued ? RECORD_QUEUED : RECORD_STEP,
               elapsed(view.task_id == NO_TASK ? 0 : STEP_LEAD_NS, step.begin), step.end - step.begin, &owned,
               sizeof(owned));
}

static void read_run(struct record_window *window, const struct fields *fields)
{
    struct run run = {
        .model = field_text(fields, FIELD_NAME) ?: UNKNOWN_MODEL,
        .start = event_time(fields),
        .end = event_end(fields) + (has_field(fields, ARG_QUEUE) ? RUN_GAP_NS : 0),
    };

    READ_MEMBERS(&run, run_fields, fields);
    if (run.core >= 0 && run.core < CORE_LIMIT)
        window_add(window, RECORD_RUN, run.end, run.core, &run, sizeof(run));
}

static void read_call(struct record_window *window, const struct fields *fields)
{
    struct call call = {
        .pid = field_integer(fields, FIELD_PID, 0),
        .thread = field_integer(fields, FIELD_TID, 0),
        .begin = event_time(fields),
        .end = event_end(fields),
    };

    READ_MEMBERS(&call, call_fields, fields);
    while (call.kind < CALL_KIND_COUNT && !field_is(fields, FIELD_NAME, call_names[call.kind]))
        call.kind++;
    if (call.kind < CALL_KIND_COUNT)
        window_add(window, RECORD_CALL, call.end, call.thread, &call, sizeof(call));
}

enum category annotation_category(const struct fields *fields)
{
    enum category category = 0;

    while (category < CATEGORY_COUNT && !field_is(fields, FIELD_CATEGORY, category_names[category]))
        category++;
    return category;
}

static void read_annotation(struct record_window *window, const struct fields *fields, enum item_kind kind)
{
    enum category category = annotation_category(fields);
    char texts[(1 + 2 * ANNOTATION_ARGUMENT_LIMIT) * TEXT_ROOM], *room = texts;
    struct argument arguments[ANNOTATION_ARGUMENT_LIMIT];
    struct annotation_view view = {0};
    struct annotation_record record;
    struct annotation *annotation = &record.annotation;

    /* Frames are joined again from their stages. */
    if (category == CATEGORY_COUNT || !has_field(fields, FIELD_NAME) ||
        (category == CATEGORY_FRAME && has_field(fields, ARG_TIE)))
        return;
    READ_MEMBERS(&view, annotation_fields, fields);
    record.kind = kind;
    if (category <= CATEGORY_ROS)
        *caller_flag(window, fields) = true;
    *annotation = (struct annotation){
        .category = category,
        .name = field_copy_text(fields, FIELD_NAME, &room),
        .track = {field_integer(fields, FIELD_PID, 0),
                  view.has_thread ? view.thread : field_integer(fields, FIELD_TID, 0)},
        .to = view.to,
        .begin = event_time(fields),
        .end = kind == ITEM_FLOW ? event_time(fields) + view.flow_ns : event_end(fields),
        .frame_id = view.frame_id,
        .arguments = arguments,
    };
    annotation->argument_count = field_arguments(fields, arguments, room);

    size_t size = offsetof(struct annotation_record, packed) + annotation_pack(annotation, record.packed);
    window_add(window, RECORD_ANNOTATION, annotation->end, annotation->track.thread, &record, size);
}

static void read_counter(struct record_window *window, const struct fields *fields, bool everything)
{
    struct counter counter = {.owner = field_integer(fields, FIELD_PID, 0)};
    enum field unit = has_field(fields, ARG_TASKS)        ? ARG_TASKS
                      : has_field(fields, ARG_FCS)        ? ARG_FCS
                      : has_field(fields, ARG_LIVE_BYTES) ? ARG_LIVE_BYTES
                                                          : ARG_VALUE;

    if (counter.owner != BOARD_PID && unit != ARG_LIVE_BYTES && !everything)
        return;
    counter.name = field_text(fields, FIELD_NAME);
    counter.time = event_time(fields);
    counter.thousandths = field_thousandths(fields, unit);
    if (!counter.name || !has_field(fields, unit))
        return;
    if (unit == ARG_LIVE_BYTES) {
        counter.kind = COUNTER_MEMORY;
    } else if (counter.owner == BPU_PID && text_starts_with(counter.name, "core ")) {
        counter.kind = COUNTER_CORE_QUEUE;
        counter.owner = strtoul(counter.name + strlen("core "), NULL, 10) % CORE_LIMIT;
    } else {
        counter.kind = counter.owner == BOARD_PID ? COUNTER_BOARD : COUNTER_IN_FLIGHT;
    }
    window_add(window, RECORD_COUNTER, counter.time, 0, &counter, sizeof(counter));
}

static void read_loss(struct record_window *window, const struct fields *fields)
{
    struct loss loss = {.time = event_time(fields)};

    READ_MEMBERS(&loss, loss_fields, fields);
    loss.processes = MAX((int64_t)loss.processes, 0);
    window_add(window, RECORD_LOSS, loss.time, 0, &loss, sizeof(loss));
}

/* A report needs the calls that failed, and the waits, which show the thread that got each result. */
static bool is_call_for_report(const struct fields *fields)
{
    return has_field(fields, ARG_ERROR) || field_is(fields, FIELD_NAME, call_names[CALL_WAIT]);
}

/* A report needs the states of callers, and every wait for the GIL. */
static bool is_state_for_report(struct record_window *window, const struct fields *fields)
{
    return *caller_flag(window, fields) ||
           field_is(fields, FIELD_NAME, thread_state_names[THREAD_WAITING_FOR_GIL]);
}

static bool read_slice(struct record_window *window, const struct fields *fields, bool everything)
{
    bool is_call = field_is(fields, FIELD_CATEGORY, "api");
    bool is_state = field_is(fields, FIELD_CATEGORY, "thread_state");

    if (is_call)
        *caller_flag(window, fields) = true;
    if (field_is(fields, FIELD_CATEGORY, "task") && has_field(fields, ARG_TASK_ID)) {
        read_task(window, fields);
        return true;
    }
    if (field_is(fields, FIELD_CATEGORY, "fc"))
        read_step(window, fields, STEP_FC);
    else if (field_is(fields, FIELD_CATEGORY, "cpu_op"))
        read_step(window, fields, STEP_OPERATOR);
    else if (field_is(fields, FIELD_CATEGORY, "bpu"))
        read_run(window, fields);
    else if (field_is(fields, FIELD_CATEGORY, "stack"))
        read_stack_bar(window, fields);
    else if (!is_call && !is_state)
        read_annotation(window, fields, ITEM_SPAN);
    else if (everything || (is_call ? is_call_for_report(fields) : is_state_for_report(window, fields)))
        (is_call ? read_call : read_state)(window, fields);
    return false;
}

bool trace_read_event(struct record_window *window, const struct fields *fields, bool everything)
{
    if (event_phase(fields) == 'X')
        return read_slice(window, fields, everything);
    if (event_phase(fields) == 'C')
        read_counter(window, fields, everything);
    else if (field_is(fields, FIELD_CATEGORY, "loss"))
        read_loss(window, fields);
    else if (event_phase(fields) == 'i')
        read_annotation(window, fields, ITEM_INSTANT);
    else if (event_phase(fields) == 's' && has_field(fields, ARG_FLOW_TIME))
        read_annotation(window, fields, ITEM_FLOW);
    return false;
}

void trace_read_name(struct record_window *window, const struct fields *fields)
{
    bool of_thread = field_is(fields, FIELD_NAME, "thread_name");
    struct naming naming = {field_integer(fields, FIELD_PID, 0),
                            of_thread ? field_integer(fields, FIELD_TID, 0) : 0,
                            field_text(fields, ARG_NAME)};

    /* The writer makes the rows that are no threads anew. */
    if ((of_thread || field_is(fields, FIELD_NAME, "process_name")) && naming.text && naming.pid < BPU_PID &&
        naming.thread < BPU_PID)
        window_add(window, RECORD_NAME, 0, 0, &naming, sizeof(naming));
}
