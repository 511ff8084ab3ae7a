/* The inverse of trace/cpu.c. */
#include "formats/read/events.h"

#include "formats/trace/writer.h"

struct task_states cpu_read_task_states(const struct fields *fields)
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

void cpu_read_state(struct window *window, const struct fields *fields)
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

void cpu_read_stack_bar(struct window *window, const struct fields *fields)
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
