/*
 * What flows from a decoder or a file's reader to the outputs. ITEM_START comes first and ITEM_END last.
 * The rest come when they are complete, so only roughly in order of their ends. An item, and a task's
 * steps, last only for the call; text lasts for ever unless noted.
 */
#pragma once

#include "model/phase.h"
#include "model/task.h"

enum item_kind {
    ITEM_START,
    ITEM_NAME,
    ITEM_CALL,
    ITEM_TASK, /* of a chosen process; an ITEM_RUN follows for each of its FCs that ran */
    ITEM_STEP, /* of a chosen process, with no known task */
    ITEM_RUN,  /* of any process */
    ITEM_SPAN, /* these three: struct annotation */
    ITEM_INSTANT,
    ITEM_FLOW,
    ITEM_FRAME, /* up to about a second after its end; never stored, since it is made from the others */
    ITEM_THREAD_STATE,
    ITEM_STACK_BAR,
    ITEM_COUNTER,
    ITEM_LOSS,
    ITEM_EXIT,
    ITEM_TICK, /* every event up to this time has been decoded */
    ITEM_END,
};

struct capture_start {
    uint64_t time;
    uint64_t wall_clock_ns; /* since 1970, of the same instant; 0 if unknown */
    const char *backend, *command, *host;
    const char *launch; /* the options that start the program again, quoted for a shell; or NULL */
};

struct capture_end {
    uint64_t time;
    uint64_t tasks, lost_events;
    uint64_t late_events; /* came out of order, and were moved to a later time */
    const char *reason;
};

struct naming {
    uint32_t pid;
    uint32_t thread;  /* 0 names the process */
    const char *text; /* lasts only for the call */
};

enum call_kind {
    CALL_SUBMIT,
    CALL_WAIT,
    CALL_RELEASE,
    CALL_MODEL_LOAD,
    CALL_KIND_COUNT
};

struct call {
    enum call_kind kind;
    uint32_t pid, thread;
    uint64_t begin, end;
    int64_t task_id;    /* or NO_TASK */
    const char *error;  /* NULL if it succeeded */
    const char *detail; /* the model's file; may be NULL */
};

/* One FC's time on a core. Runs of one core never overlap. */
struct run {
    int core;
    uint32_t pid;      /* 0 if it is outside our pid namespace */
    int64_t task_id;   /* or NO_TASK */
    const char *model; /* failing that, the process's name */
    uint64_t start, end;
    uint64_t queue_ns; /* from the hand-over until `start` */
};

enum category {
    CATEGORY_PROBE, /* a function that --probe names */
    CATEGORY_STAGE, /* a timed library call */
    CATEGORY_FRAME,
    CATEGORY_MARK,
    CATEGORY_ROS,
    CATEGORY_INCIDENT, /* why the flight recorder wrote a trace */
    CATEGORY_SAMPLE,   /* model/hotspot.h */
    CATEGORY_COUNT
};

extern const char *const category_names[CATEGORY_COUNT];

/* A thread. With a `thread` of 0, the process's own rows for a category; all zeros is the whole trace. */
struct track {
    uint32_t pid, thread;
};

enum argument_type {
    ARGUMENT_INTEGER,
    ARGUMENT_TIME, /* nanoseconds, not negative; a trace has microseconds, so end the key in "_us" */
    ARGUMENT_TEXT,
    ARGUMENT_FLAG, /* `number` is 0 or 1 */
};

/* As in: {"bytes", ARGUMENT_INTEGER, .number = 4096}. The keys frame_id, thread and flow_* are reserved. */
struct argument {
    const char *key;
    enum argument_type type;
    union {
        int64_t number;
        const char *text;
    };
};

/* A longer name, key or text is cut. Arguments beyond their number or the packed size are dropped. */
#define ANNOTATION_ARGUMENT_LIMIT 12
#define ANNOTATION_TEXT_LIMIT 1024
#define ANNOTATION_PACKED_LIMIT 4096

/*
 * A span, an instant or a flow (an arrow from one span to another), from any source. All of its text lasts
 * only for the call. Never pass that to base/names.h without a limit: each name may be new, as in "frame 12".
 */
struct annotation {
    enum category category;
    const char *name;
    struct track track;
    struct track to;     /* flow: from the thread `track` at `begin`, to this thread at `end` */
    uint64_t begin, end; /* instant: only `begin` */
    uint64_t frame_id;   /* what belongs together has the same; 0 if unknown */
    const struct argument *arguments;
    size_t argument_count;
};

enum counter_kind {
    COUNTER_IN_FLIGHT,  /* tasks of process `owner` */
    COUNTER_CORE_QUEUE, /* FCs in the driver for core `owner`, the running one included */
    COUNTER_BOARD,      /* the sensor `name` */
    COUNTER_MEMORY,     /* bytes of shared memory that process `owner` holds; it has one of these names: */
};

#define MEMORY_COUNTER "shared memory"
#define PARTIAL_MEMORY_COUNTER "shared memory since attach"

/* A COUNTER_BOARD that is first sent when there is one. */
#define UNTRACED_USERS_SENSOR "untraced users of the BPU"

struct counter {
    enum counter_kind kind;
    uint32_t owner;
    const char *name;
    uint64_t time;
    int64_t thousandths;
};

/* Between these a thread is asleep, which would only fill its row. */
enum thread_state_kind {
    THREAD_RUNNING,
    THREAD_WAITING, /* for a CPU */
    THREAD_WAITING_FOR_GIL,
    THREAD_STATE_COUNT
};

/* So many sleeps in a row, with less work than this between them, are a loop that polls. */
#define LEAST_POLLS 3
#define POLL_WORK_NS (200 * NS_PER_US)
/* A wake-up or a few calls can put this much between two times that mean one moment. */
#define SAME_MOMENT_NS NS_PER_MS

struct thread_state {
    enum thread_state_kind kind;
    uint32_t pid, thread;
    uint64_t from, to;
    uint32_t gil_holder; /* 0 if unknown */
    bool is_holder_asleep;
};

/* A frame of a flame graph of --stacks. Its times only give its place and width; callers come first. */
struct stack_bar {
    enum phase phase;
    uint64_t from, to;
    const char *name, *file; /* `file` is NULL unless it is a function */
    uint64_t samples;        /* without those of the bars inside it */
};

struct loss {
    uint64_t time, events;
    uint64_t processes; /* that should have been traced and were not, or only in part */
};

struct process_exit {
    uint64_t time;
    uint32_t pid;
    uint32_t tasks_in_flight; /* that had no result yet; they came just before, as partial */
};

struct item {
    enum item_kind kind;
    union {
        const struct capture_start *start;
        const struct naming *naming;
        const struct call *call;
        const struct task *task;
        const struct step *step;
        const struct run *run;
        const struct annotation *annotation;
        const struct frame *frame; /* model/frame.h */
        const struct counter *counter;
        const struct thread_state *thread_state;
        const struct stack_bar *stack_bar;
        const struct loss *loss;
        const struct process_exit *exit;
        const void *data; /* any of the pointers */
        uint64_t tick;
        const struct capture_end *end;
    };
};

struct sink {
    void (*take)(struct sink *sink, const struct item *item);
};

/* As in: sink_send(sink, ITEM_TASK, .task = &task) */
#define sink_send(sink, ...) ((sink)->take((sink), &(struct item){__VA_ARGS__}))

/* The size of the struct that an item points to; 0 for the start, the end, names, ticks, frames and stack
 * bars. */
size_t item_size(enum item_kind kind);
/* When the item ended; 0 for a name, a frame or a stack bar. */
uint64_t item_end(const struct item *item);

static inline bool is_annotation(enum item_kind kind)
{
    return kind == ITEM_SPAN || kind == ITEM_INSTANT || kind == ITEM_FLOW;
}

/* To keep an annotation, copy the struct and pack its name and arguments. Returns their size. */
size_t annotation_pack(const struct annotation *annotation, char packed[ANNOTATION_PACKED_LIMIT]);
/* Points the annotation into `packed`. */
void annotation_unpack(struct annotation *annotation, struct argument arguments[ANNOTATION_ARGUMENT_LIMIT],
                       const char *packed);
void annotation_send(struct sink *sink, enum item_kind kind, struct annotation annotation,
                     const char *packed);

/* A sink that passes each item to several. */
struct tee {
    struct sink sink;
    struct sink *branches[8];
    size_t count;
};

void tee_init(struct tee *tee);
void tee_add(struct tee *tee, struct sink *branch);
