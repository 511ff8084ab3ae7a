/* What the decoder knows of processes and threads, and what it offers to the sources that decode events. */
#pragma once

#include "lib/base/memory.h"
#include "model/decoder/thread_states.h"
#include "model/source.h"

/* A call whose entry was seen, and whose return was not yet. */
struct open_call {
    uint16_t type;
    bool is_inner;      /* made by a call of the same type and subject, which stands for both */
    bool before_loss;   /* so its return may be gone */
    bool may_tail_call; /* so another probed function may take over its stack frame, and return for both */
    bool is_stage;      /* the source sets it, so that stages inside this call are not counted */
    uint64_t entry_sp, begin;
    uint64_t subject; /* what it works on, such as a handle; for a timed function, its address */
    int64_t task_id;  /* NO_TASK, unless the source sets it */
};

struct live_thread {
    uint32_t tid;
    char name[EVENT_NAME_SIZE];
    uint64_t seen_at;
    ARRAY(struct open_call) calls;
    void *states[SOURCE_LIMIT];
};

/* A process, from its start or exec to its exit or next exec. */
struct live_process {
    struct decoder *decoder;
    uint32_t pid;
    const char *name;
    bool chosen, name_was_sent;
    bool has_exited;        /* for end_process(): false if only the capture has ended */
    uint64_t seen_at;       /* its latest event from a probe, or 0 */
    uint64_t watched_since; /* with no gap or loss */
    uint64_t attached_at;   /* before it, only some of its probes were live */
    int64_t last_task_id;   /* it counts on across an exec */
    struct table threads, names;
    void *states[SOURCE_LIMIT];
};

struct decoder {
    struct stream stream;
    struct sink *sink;
    uint64_t now, swept_at;
    bool sees_all_processes;
    bool all_have_exited; /* so the capture ends, perhaps before each exit was noted */
    uint64_t tasks, lost_events, unknown_events;

    struct table processes;
    struct live_process *latest; /* spares most events a lookup */
    struct thread_states thread_states;
    void *states[SOURCE_LIMIT];
};

/* A source's own state in a decoder, a process or a thread. It is all zeros at first. */
#define state_of(owner, source) ((owner)->states[source_index(source)])

/* Adds the process if it is new; NULL if there are too many. */
struct live_process *decoder_get_process(struct decoder *decoder, uint32_t pid, bool seen_from_start);

/* Each `group`, such as NOTE_ADDRESS_NAME, has its own names. A forked child inherits them. */
void address_name_set(struct live_process *process, unsigned group, uint64_t address, const char *name);

static inline const char *address_name(const struct live_process *process, unsigned group, uint64_t address)
{
    return table_get(&process->names, group, address);
}

/* The result is valid until the thread's next entry or return. */
struct open_call *call_enter(struct live_thread *thread, const struct event *event, uint64_t subject);
/* Fills in `call`; false if its entry was not seen, or if it is an inner one. */
bool call_leave(struct live_thread *thread, const struct event *event, struct open_call *call);
/* Whether the call lies inside one that has `is_stage`. Ask after call_leave(). */
bool call_is_nested(const struct live_thread *thread, const struct open_call *call);
/* The innermost call of that type that the thread is in, or NULL. */
const struct open_call *call_around(const struct live_thread *thread, unsigned type);
