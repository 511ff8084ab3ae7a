/* The keys of a trace, and which member of an item each one holds. Writers and readers share these tables. */
#pragma once

#include <string.h>

#include "model/item.h"

/* clang-format off */
#define EVENT_KEYS(KEY)                            \
    KEY(FIELD_TRACE_EVENTS, "traceEvents")         \
    KEY(FIELD_ARGS, "args")                        \
    KEY(FIELD_PHASE, "ph")                         \
    KEY(FIELD_CATEGORY, "cat")                     \
    KEY(FIELD_NAME, "name")                        \
    KEY(FIELD_PID, "pid")                          \
    KEY(FIELD_TID, "tid")                          \
    KEY(FIELD_TIME, "ts")                          \
    KEY(FIELD_DURATION, "dur")                     \
    KEY(FIELD_MESSAGE, "MESSAGE") /* journalctl */ \
    KEY(FIELD_JOURNAL_CURSOR, "__CURSOR")

#define ARGUMENT_KEYS(KEY)                         \
    KEY(ARG_NAME, "name")                          \
    KEY(ARG_SORT_INDEX, "sort_index")              \
    KEY(ARG_PID, "pid")                            \
    KEY(ARG_TASK_ID, "task_id")                    \
    KEY(ARG_DESC, "desc")                          \
    KEY(ARG_PRIORITY, "priority")                  \
    KEY(ARG_CUSTOM_ID, "custom_id")                \
    KEY(ARG_CORE_ID, "core_id")                    \
    KEY(ARG_THREAD, "thread")                      \
    KEY(ARG_STATUS, "status")                      \
    KEY(ARG_PAIRING, "pairing")                    \
    KEY(ARG_SPLIT, "split")                        \
    KEY(ARG_START, "start_us")                     \
    KEY(ARG_LATENCY, "latency_us")                 \
    KEY(ARG_BPU, "bpu_us")                         \
    KEY(ARG_CPU, "cpu_us")                         \
    KEY(ARG_QUEUE, "queue_us")                     \
    KEY(ARG_PICKUP, "pickup_us")                   \
    KEY(ARG_SCHEDULE, "schedule_us")               \
    KEY(ARG_LATE, "late_us")                       \
    KEY(ARG_BETWEEN, "between_us")                 \
    KEY(ARG_BETWEEN_RUNNING, "between_running_us") \
    KEY(ARG_BETWEEN_WAITING, "between_waiting_us") \
    KEY(ARG_CPU_WAIT, "cpu_wait_us")               \
    KEY(ARG_LATE_RUNNING, "late_running_us") \
    KEY(ARG_LATE_WAITING, "late_waiting_us") \
    KEY(ARG_CPU_WAITER, "cpu_waiter")              \
    KEY(ARG_GIL_HOLDER, "holder") \
    KEY(ARG_HOLDER_ASLEEP, "holder_asleep") \
    KEY(ARG_RELEASE, "release_us")                 \
    KEY(ARG_STEPS, "steps")                        \
    KEY(ARG_DESC_GUESSED, "desc_guessed")          \
    KEY(ARG_REFUSED, "refused")                    \
    KEY(ARG_CORE, "core")                          \
    KEY(ARG_HELD, "held_us")                       \
    KEY(ARG_READ, "read_us")                       \
    KEY(ARG_ESTIMATE, "estimate_us")               \
    KEY(ARG_UNFINISHED, "unfinished")              \
    KEY(ARG_ERROR, "error")                        \
    KEY(ARG_FILE, "file")                          \
    KEY(ARG_FRAME_ID, "frame_id")                  \
    KEY(ARG_INPUT, "input")                        \
    KEY(ARG_TIE, "tie")                            \
    KEY(ARG_KIND, "kind")                          \
    KEY(ARG_PIPELINE, "pipeline")                  \
    KEY(ARG_SOURCE, "source")                      \
    KEY(ARG_DROPPED, "dropped")                    \
    KEY(ARG_FLOW_PID, "flow_pid")                  \
    KEY(ARG_FLOW_THREAD, "flow_thread")            \
    KEY(ARG_FLOW_TIME, "flow_us")                  \
    KEY(ARG_VALUE, "value")                        \
    KEY(ARG_TASKS, "tasks")                        \
    KEY(ARG_FCS, "FCs")                            \
    KEY(ARG_LIVE_BYTES, "live_bytes")              \
    KEY(ARG_SAMPLES, "own_samples")                \
    KEY(ARG_EVENTS, "events")                      \
    KEY(ARG_PROCESSES, "processes")                \
    KEY(ARG_FORMAT, "format")                      \
    KEY(ARG_VERSION, "version")                    \
    KEY(ARG_LAYOUT, "layout")                      \
    KEY(ARG_BACKEND, "backend")                    \
    KEY(ARG_COMMAND, "command")                    \
    KEY(ARG_LAUNCH, "launch") \
    KEY(ARG_HOST, "host")                          \
    KEY(ARG_WALL_CLOCK, "wall_clock")              \
    KEY(ARG_LOST_EVENTS, "lost_events")            \
    KEY(ARG_LATE_EVENTS, "late_events")            \
    KEY(ARG_REASON, "reason")                      \
    KEY(ARG_DNN1_CORE, "current_fcs_core_id")      \
    KEY(ARG_DNN1_SUBMIT, "submit task time")       \
    KEY(ARG_DNN1_SCHEDULE, "schedule start time")  \
    KEY(ARG_DNN1_FC_BEGIN, "submit fc time")       \
    KEY(ARG_DNN1_FC_END, "execute fc time")        \
    KEY(ARG_DNN1_FINISH, "finish task time")       \
    KEY(ARG_VENDOR_ESTIMATE, "estimate execute time") \
    KEY(ARG_UCP_THREAD, "thid")                    \
    KEY(ARG_UCP_OP_TYPE, "op_type")                \
    KEY(ARG_UCP_HANDLE, "hw_task_id")
/* clang-format on */

#define KEY_ENUMERATOR(field, key) field,

enum field {
    FIELD_UNKNOWN,
    EVENT_KEYS(KEY_ENUMERATOR) ARGUMENT_KEYS(KEY_ENUMERATOR) FIELD_COUNT,
    FIRST_ARG = ARG_NAME
};

/* A struct member, of 1, 4 or 8 bytes. */
struct member {
    uint16_t offset, size;
    bool is_signed;
};

struct item_field {
    enum field field;
    enum argument_type type;
    struct member value;
    struct member when; /* the key is left out if this equals `absent`; with a size of 0, it never is */
    int64_t absent;     /* also the value that a reader gives to a missing key */
};

#define MEMBER(name)                                     \
    {                                                    \
        offsetof(ITEM, name), sizeof(((ITEM *)0)->name), \
            _Generic(((ITEM *)0)->name, int              \
                     : true, default                     \
                     : false)                            \
    }
#define ALWAYS(key, type, name, absent)                 \
    {                                                   \
        key, ARGUMENT_##type, MEMBER(name), {0}, absent \
    }
#define UNLESS(key, type, name, absent)                          \
    {                                                            \
        key, ARGUMENT_##type, MEMBER(name), MEMBER(name), absent \
    }
/* A reader sets the bool `flag` if the key is there. */
#define WITH(key, type, name, flag)                         \
    {                                                       \
        key, ARGUMENT_##type, MEMBER(name), MEMBER(flag), 0 \
    }

/* A trace shows durations and words where a task has times and numbers. */
struct task_view {
    struct task task;
    const char *pairing, *split;
    bool has_latency, has_parts, has_release;
    uint64_t latency_ns, release_ns;
};

#define ITEM struct task_view
static const struct item_field task_fields[] = {
    ALWAYS(ARG_TASK_ID, INTEGER, task.id, NO_TASK),
    UNLESS(ARG_DESC, TEXT, task.model, 0),
    WITH(ARG_PRIORITY, INTEGER, task.priority, task.has_request),
    WITH(ARG_CUSTOM_ID, INTEGER, task.custom_id, task.has_request),
    WITH(ARG_CORE_ID, INTEGER, task.core_id, task.has_request),
    UNLESS(ARG_THREAD, INTEGER, task.thread, 0),
    ALWAYS(ARG_STATUS, TEXT, task.status, 0),
    ALWAYS(ARG_PAIRING, TEXT, pairing, 0),
    UNLESS(ARG_START, TIME, task.start, 0),
    WITH(ARG_LATENCY, TIME, latency_ns, has_latency),
    UNLESS(ARG_SPLIT, TEXT, split, 0),
    WITH(ARG_SCHEDULE, TIME, task.part_ns[PART_SCHEDULE], has_parts),
    WITH(ARG_QUEUE, TIME, task.part_ns[PART_QUEUE], has_parts),
    WITH(ARG_BPU, TIME, task.part_ns[PART_BPU], has_parts),
    WITH(ARG_CPU, TIME, task.part_ns[PART_CPU], has_parts),
    WITH(ARG_PICKUP, TIME, task.part_ns[PART_PICKUP], has_parts),
    WITH(ARG_LATE, TIME, task.late_ns, has_parts),
    WITH(ARG_BETWEEN, TIME, task.between_ns, task.has_between),
    WITH(ARG_BETWEEN_RUNNING, TIME, task.states.between_running_ns, task.states.has_between),
    WITH(ARG_BETWEEN_WAITING, TIME, task.states.between_waiting_ns, task.states.has_between),
    WITH(ARG_LATE_RUNNING, TIME, task.states.late_running_ns, task.states.has_late),
    WITH(ARG_LATE_WAITING, TIME, task.states.late_waiting_ns, task.states.has_late),
    WITH(ARG_CPU_WAIT, TIME, task.states.wait_ns, task.states.has_wait),
    UNLESS(ARG_CPU_WAITER, INTEGER, task.states.waiter, 0),
    WITH(ARG_RELEASE, TIME, release_ns, has_release),
    ALWAYS(ARG_STEPS, INTEGER, task.step_count, 0),
    UNLESS(ARG_DESC_GUESSED, FLAG, task.model_guessed, 0),
    UNLESS(ARG_REFUSED, FLAG, task.refused, 0),
    UNLESS(ARG_INPUT, INTEGER, task.input, 0),
};
#undef ITEM

struct step_view {
    int64_t task_id, core;
    uint32_t thread;
    bool has_thread, has_queue, has_held, unfinished;
    uint64_t queue_ns, held_ns, read_ns, estimate_ns;
};

#define ITEM struct step_view
static const struct item_field step_fields[] = {
    UNLESS(ARG_TASK_ID, INTEGER, task_id, NO_TASK), WITH(ARG_THREAD, INTEGER, thread, has_thread),
    UNLESS(ARG_CORE, INTEGER, core, NO_CORE),       WITH(ARG_QUEUE, TIME, queue_ns, has_queue),
    WITH(ARG_HELD, TIME, held_ns, has_held),        UNLESS(ARG_READ, TIME, read_ns, 0),
    UNLESS(ARG_ESTIMATE, TIME, estimate_ns, 0),     UNLESS(ARG_UNFINISHED, FLAG, unfinished, 0),
};
#undef ITEM

#define ITEM struct run
static const struct item_field run_fields[] = {
    ALWAYS(ARG_CORE, INTEGER, core, NO_CORE),
    UNLESS(ARG_PID, INTEGER, pid, 0),
    UNLESS(ARG_TASK_ID, INTEGER, task_id, NO_TASK),
    ALWAYS(ARG_QUEUE, TIME, queue_ns, 0),
};
#undef ITEM

#define ITEM struct call
static const struct item_field call_fields[] = {
    UNLESS(ARG_TASK_ID, INTEGER, task_id, NO_TASK),
    UNLESS(ARG_ERROR, TEXT, error, 0),
    UNLESS(ARG_FILE, TEXT, detail, 0),
};
#undef ITEM

#define ITEM struct thread_state
static const struct item_field thread_state_fields[] = {
    UNLESS(ARG_GIL_HOLDER, INTEGER, gil_holder, 0),
    UNLESS(ARG_HOLDER_ASLEEP, FLAG, is_holder_asleep, 0),
};
#undef ITEM

struct annotation_view {
    uint64_t frame_id, flow_ns;
    uint32_t thread;
    struct track to;
    bool has_thread, is_flow; /* `thread` is given only if the event's row is another */
};

/* The start of a flow tells where it ends, so that a reader does not have to pair two events. */
#define ITEM struct annotation_view
static const struct item_field annotation_fields[] = {
    UNLESS(ARG_FRAME_ID, INTEGER, frame_id, 0),   WITH(ARG_THREAD, INTEGER, thread, has_thread),
    WITH(ARG_FLOW_PID, INTEGER, to.pid, is_flow), WITH(ARG_FLOW_THREAD, INTEGER, to.thread, is_flow),
    WITH(ARG_FLOW_TIME, TIME, flow_ns, is_flow),
};
#undef ITEM

/* A frame, or one of its stages. */
struct frame_view {
    uint64_t id;
    int64_t task_id;
    uint32_t thread;
    uint64_t dropped;
    const char *tie, *kind, *pipeline, *source;
};

#define ITEM struct frame_view
static const struct item_field frame_fields[] = {
    ALWAYS(ARG_FRAME_ID, INTEGER, id, 0),   UNLESS(ARG_PIPELINE, TEXT, pipeline, 0),
    UNLESS(ARG_SOURCE, TEXT, source, 0),    UNLESS(ARG_KIND, TEXT, kind, 0),
    ALWAYS(ARG_TIE, TEXT, tie, 0),          UNLESS(ARG_DROPPED, INTEGER, dropped, 0),
    UNLESS(ARG_THREAD, INTEGER, thread, 0), UNLESS(ARG_TASK_ID, INTEGER, task_id, NO_TASK),
};
#undef ITEM

#define ITEM struct stack_bar
static const struct item_field stack_bar_fields[] = {
    ALWAYS(ARG_SAMPLES, INTEGER, samples, 0),
    UNLESS(ARG_FILE, TEXT, file, 0),
};
#undef ITEM

#define ITEM struct loss
static const struct item_field loss_fields[] = {
    ALWAYS(ARG_EVENTS, INTEGER, events, 0),
    UNLESS(ARG_PROCESSES, INTEGER, processes, 0),
};
#undef ITEM

struct start_view {
    struct capture_start start;
    int64_t format;
    const char *version, *layout, *wall_clock;
};

#define ITEM struct start_view
static const struct item_field start_fields[] = {
    ALWAYS(ARG_FORMAT, INTEGER, format, INT64_MAX),
    ALWAYS(ARG_VERSION, TEXT, version, 0),
    ALWAYS(ARG_LAYOUT, TEXT, layout, 0),
    UNLESS(ARG_BACKEND, TEXT, start.backend, 0),
    UNLESS(ARG_COMMAND, TEXT, start.command, 0),
    UNLESS(ARG_LAUNCH, TEXT, start.launch, 0),
    UNLESS(ARG_HOST, TEXT, start.host, 0),
    UNLESS(ARG_WALL_CLOCK, TEXT, wall_clock, 0),
};
#undef ITEM

#define ITEM struct capture_end
static const struct item_field end_fields[] = {
    ALWAYS(ARG_TASKS, INTEGER, tasks, 0),
    ALWAYS(ARG_LOST_EVENTS, INTEGER, lost_events, 0),
    ALWAYS(ARG_LATE_EVENTS, INTEGER, late_events, 0),
    UNLESS(ARG_REASON, TEXT, reason, 0),
};
#undef ITEM

/* The loops over these tables are inlined and unrolled, so that they cost as little as code for each key. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* These two rely on a little-endian machine, as every board is. */
ALWAYS_INLINE int64_t member_get(const void *item, struct member member)
{
    int64_t number = 0;

    memcpy(&number, (const char *)item + member.offset, member.size);
    return member.is_signed ? (int32_t)number : number;
}

ALWAYS_INLINE void member_set(void *item, struct member member, int64_t number)
{
    memcpy((char *)item + member.offset, &number, member.size);
}
