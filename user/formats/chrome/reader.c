/* The inverse of formats/layout. */
#include "formats/chrome/reader.h"

#include <stdlib.h>

#include "formats/layout/writer.h"
#include "lib/base/text.h"

static struct task_states read_task_states(const struct fields *fields)
{
    return (struct task_states){
        .has_wait = has_field(fields, ARG_CPU_WAIT),
        .has_between = has_field(fields, ARG_BETWEEN_RUNNING),
        .waiter = field_integer(fields, ARG_CPU_WAITER, 0),
        .wait_ns = field_time(fields, ARG_CPU_WAIT),
        .between_running_ns = field_time(fields, ARG_BETWEEN_RUNNING),
        .between_waiting_ns = field_time(fields, ARG_BETWEEN_WAITING),
    };
}

static void read_state(struct window *window, const struct fields *fields)
{
    uint64_t thread = (uint64_t)field_integer(fields, FIELD_TID, 0) - STATE_TID_OFFSET;
    struct thread_state state = {
        .pid = field_integer(fields, FIELD_PID, 0),
        .thread = thread,
        .from = event_time(fields),
        .to = event_time(fields) + field_time(fields, FIELD_DURATION) + RUN_GAP_NS,
    };

    while (state.kind < THREAD_STATE_COUNT && !field_is(fields, FIELD_NAME, thread_state_names[state.kind]))
        state.kind++;
    if (state.kind < THREAD_STATE_COUNT && thread < BPU_PID)
        window_add(window, RECORD_THREAD_STATE, state.to, state.thread, &state, sizeof(state));
}

static void read_stack_bar(struct window *window, const struct fields *fields)
{
    uint64_t phase = (uint64_t)field_integer(fields, FIELD_TID, 0) - FIRST_STACKS_TID;
    struct stack_bar bar = {
        .phase = phase,
        .from = event_time(fields),
        .to = event_time(fields) + field_time(fields, FIELD_DURATION),
        .name = field_text(fields, FIELD_NAME),
        .file = field_text(fields, ARG_FILE),
        .samples = (uint32_t)field_integer(fields, ARG_VALUE, 0),
    };

    if (phase < PHASE_COUNT && bar.name)
        window_add(window, RECORD_STACK_BAR, bar.from, phase, &bar, sizeof(bar));
}

/* A cancelled task's step can begin after the release, and must still come before its task. */
#define STEP_LEAD_NS (100 * NS_PER_MS)

static uint64_t event_end(const struct fields *fields)
{
    return event_time(fields) + field_time(fields, FIELD_DURATION);
}

static int core_of(const struct fields *fields)
{
    int64_t core = field_integer(fields, ARG_CORE, NO_CORE);

    return core >= 0 && core < CORE_LIMIT ? core : NO_CORE;
}

static enum pairing pairing_of(const struct fields *fields)
{
    if (!has_field(fields, ARG_BPU))
        return PAIRING_NONE;
    if (field_is(fields, ARG_PAIRING, pairing_names[PAIRING_ORDER]))
        return PAIRING_ORDER;
    return field_is(fields, ARG_PAIRING, pairing_names[PAIRING_INPUT]) ? PAIRING_INPUT : PAIRING_EXACT;
}

static void read_task_times(struct task *task, const struct fields *fields)
{
    /* A trace with only the required keys tells neither of the start nor of the release. */
    bool is_bare = !has_field(fields, ARG_STEPS) && strcmp(task->status, STATUS_PARTIAL) != 0;
    bool has_latency = has_field(fields, ARG_LATENCY);

    task->begin = event_time(fields);
    task->end = event_end(fields);
    task->start = field_time(fields, ARG_START);
    /* A script that shifts a trace in time knows only of `ts`. */
    if ((task->start < task->begin || task->start > task->end) && (task->start || is_bare || has_latency))
        task->start = task->begin;
    if (has_latency)
        task->result = task->start + field_time(fields, ARG_LATENCY);
    if (is_bare || has_field(fields, ARG_RELEASE))
        task->release = MAX(task->begin, elapsed(field_time(fields, ARG_RELEASE), task->end));
    for (enum part part = 0; part < PART_COUNT; part++)
        task->part_ns[part] = field_time(fields, ARG_BPU + part);
    task->late_ns = field_time(fields, ARG_LATE);
    task->has_between = has_field(fields, ARG_BETWEEN);
    task->between_ns = field_time(fields, ARG_BETWEEN);
}

static const char *status_of(const struct fields *fields)
{
    const char *status = field_is(fields, ARG_STATUS, STATUS_OK) ? STATUS_OK : field_text(fields, ARG_STATUS);

    return status ? status : has_field(fields, ARG_LATENCY) ? STATUS_OK : STATUS_PARTIAL;
}

static void read_task(struct window *window, const struct fields *fields)
{
    struct placed_task placed = {
        .task.pid = field_integer(fields, FIELD_PID, 0),
        .task.thread = field_integer(fields, ARG_THREAD, 0),
        .task.id = field_integer(fields, ARG_TASK_ID, NO_TASK),
        .task.model = field_text(fields, has_field(fields, ARG_DESC) ? ARG_DESC : FIELD_NAME),
        .task.status = status_of(fields),
        .task.has_request = has_field(fields, ARG_CUSTOM_ID) || has_field(fields, ARG_PRIORITY),
        .task.priority = field_integer(fields, ARG_PRIORITY, 0),
        .task.core_id = field_integer(fields, ARG_CORE_ID, 0),
        .task.custom_id = field_integer(fields, ARG_CUSTOM_ID, 0),
        .task.pairing = pairing_of(fields),
        .task.split_partial = field_is(fields, ARG_SPLIT, "partial"),
        .task.model_guessed = field_is(fields, ARG_DESC_GUESSED, "true"),
        .task.refused = field_is(fields, ARG_REFUSED, "true"),
        .task.states = read_task_states(fields),
        .row = field_integer(fields, FIELD_TID, 0),
    };

    if (field_is(fields, FIELD_NAME, UNKNOWN_MODEL))
        placed.task.model = NULL;
    for (enum pairing told = 0; !has_field(fields, ARG_LATENCY) && told <= PAIRING_EXACT; told++) {
        if (field_is(fields, ARG_PAIRING, pairing_names[told]))
            placed.task.pairing = told;
    }
    read_task_times(&placed.task, fields);
    window_add(window, RECORD_TASK, placed.task.end, placed.task.id, &placed, sizeof(placed));
}

static void read_step(struct window *window, const struct fields *fields, enum step_kind kind)
{
    bool is_queued = kind == STEP_FC && field_is(fields, FIELD_NAME, "Queued");
    struct owned_step owned = {.task_id = field_integer(fields, ARG_TASK_ID, NO_TASK)};
    struct step *step = &owned.step;

    /* The FCs of ours that name their task also tell their own wait. */
    if (is_queued && owned.task_id != NO_TASK)
        return;
    owned.row = field_integer(fields, FIELD_TID, 0);
    *step = (struct step){
        .kind = kind,
        .pid = field_integer(fields, FIELD_PID, 0),
        .thread = field_integer(fields, ARG_THREAD, 0),
        .core = core_of(fields),
        .name = kind == STEP_OPERATOR ? field_text(fields, FIELD_NAME) : NULL,
        .begin = event_time(fields),
        .end = has_field(fields, ARG_UNFINISHED) ? 0 : event_end(fields),
        .estimate_ns = field_time(fields, ARG_ESTIMATE),
    };
    if (kind == STEP_OPERATOR && !step->name)
        step->name = "operator";
    step->start = step->begin + MIN(field_time(fields, ARG_QUEUE), elapsed(step->begin, step->end));
    step->ready = has_field(fields, ARG_HELD) ? elapsed(field_time(fields, ARG_HELD), step->begin) : 0;
    step->noticed = step->end + field_time(fields, ARG_READ);
    window_add(window, is_queued ? RECORD_QUEUED : RECORD_STEP,
               elapsed(owned.task_id == NO_TASK ? 0 : STEP_LEAD_NS, step->begin), step->end - step->begin,
               &owned, sizeof(owned));
}

static void read_run(struct window *window, const struct fields *fields)
{
    const char *model = field_text(fields, FIELD_NAME);
    struct run run = {
        .core = core_of(fields),
        .pid = field_integer(fields, ARG_PID, 0),
        .task_id = field_integer(fields, ARG_TASK_ID, NO_TASK),
        .model = model ? model : UNKNOWN_MODEL,
        .start = event_time(fields),
        .end = event_end(fields),
        .queue_ns = field_time(fields, ARG_QUEUE),
    };

    run.end += has_field(fields, ARG_QUEUE) ? RUN_GAP_NS : 0;
    if (run.core != NO_CORE)
        window_add(window, RECORD_RUN, run.end, run.core, &run, sizeof(run));
}

static void read_call(struct window *window, const struct fields *fields, bool is_probe)
{
    struct call call = {
        .kind = is_probe ? CALL_PROBE : 0,
        .pid = field_integer(fields, FIELD_PID, 0),
        .thread = field_integer(fields, FIELD_TID, 0),
        .begin = event_time(fields),
        .end = event_end(fields),
        .task_id = field_integer(fields, ARG_TASK_ID, NO_TASK),
        .error = field_text(fields, ARG_ERROR),
        .detail = field_text(fields, is_probe ? FIELD_NAME : ARG_FILE),
    };

    while (call.kind < CALL_PROBE && !field_is(fields, FIELD_NAME, call_names[call.kind]))
        call.kind++;
    if (call.kind != CALL_PROBE || (is_probe && call.detail))
        window_add(window, RECORD_CALL, call.end, call.thread, &call, sizeof(call));
}

static void read_counter(struct window *window, const struct fields *fields, bool everything)
{
    struct counter counter = {.owner = field_integer(fields, FIELD_PID, 0)};

    if (counter.owner != BOARD_PID && !everything)
        return;
    counter.name = field_text(fields, FIELD_NAME);
    counter.time = event_time(fields);
    counter.thousandths = field_thousandths(fields, ARG_VALUE);
    if (!counter.name || !has_field(fields, ARG_VALUE))
        return;
    if (counter.owner == BPU_PID && text_starts_with(counter.name, "core ")) {
        counter.kind = COUNTER_CORE_QUEUE;
        counter.owner = strtoul(counter.name + strlen("core "), NULL, 10) % CORE_LIMIT;
    } else {
        counter.kind = counter.owner == BOARD_PID ? COUNTER_BOARD : COUNTER_IN_FLIGHT;
    }
    window_add(window, RECORD_COUNTER, counter.time, 0, &counter, sizeof(counter));
}

static void read_loss(struct window *window, const struct fields *fields)
{
    struct loss loss = {event_time(fields), field_integer(fields, ARG_EVENTS, 0),
                        MAX(field_integer(fields, ARG_PROCESSES, 0), 0)};

    window_add(window, RECORD_LOSS, loss.time, 0, &loss, sizeof(loss));
}

static bool read_slice(struct window *window, const struct fields *fields, bool everything)
{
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
    else if (field_is(fields, FIELD_CATEGORY, "probe"))
        read_call(window, fields, true);
    else if (everything && field_is(fields, FIELD_CATEGORY, "api"))
        read_call(window, fields, false);
    else if (everything && field_is(fields, FIELD_CATEGORY, "thread_state"))
        read_state(window, fields);
    else if (field_is(fields, FIELD_CATEGORY, "stack"))
        read_stack_bar(window, fields);
    return false;
}

bool trace_read_event(struct window *window, const struct fields *fields, bool everything)
{
    if (event_phase(fields) == 'X')
        return read_slice(window, fields, everything);
    if (event_phase(fields) == 'C')
        read_counter(window, fields, everything);
    else if (field_is(fields, FIELD_CATEGORY, "loss"))
        read_loss(window, fields);
    return false;
}

void trace_read_name(struct window *window, const struct fields *fields)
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
