/* UCP. An operator points to its task, so pairing is exact. */
#pragma once

#include "sources/bpu/state.h"

#define OPERATOR_WORDS (EVENT_DATA_LIMIT / sizeof(uint64_t))

/* Where an operator keeps its task and its core. The offsets are private, so live data checks each. */
struct ucp_layout {
    uint32_t task_offset; /* 0 until it is sure */
    uint32_t likeliest_offset;
    uint32_t misses; /* in a row, at that offset or the hinted one */
    uint32_t votes[OPERATOR_WORDS];

    struct known_core {
        uint64_t handle; /* libbpu's */
        int asked;       /* by a task that asked for one core; else NO_CORE */
        int32_t guesses[CORE_OFFSET_GUESSES];
    } cores[CORE_LIMIT];
    size_t core_count;
    bool guess_refuted[CORE_OFFSET_GUESSES];
};

struct ready_operator {
    uint64_t address, since;
    uint64_t submitted_task; /* whose submit made it ready, or 0 */
};

struct ucp {
    struct ucp_layout layout;
    ARRAY(struct ready_operator) ready;
    bool sees_operators_done, sees_tasks_done;
};

void ucp_take(struct bpu_process *process, struct bpu_thread *thread, const struct event *event);
/* The cores are opened anew with the next model, under other handles. */
void ucp_note_model_load(struct ucp *ucp);
void ucp_note_loss(struct ucp *ucp);
void ucp_free(struct ucp *ucp);

/* The task is over, so whatever of it still seems to run has ended by now. */
void ucp_end_steps(struct bpu_process *process, struct live_task *task);
/* The callback of a task that is done runs now, whether or not we see it. */
void ucp_presume_callback(struct bpu_process *process, struct live_task *task);

struct ucp_owner {
    struct live_task *task; /* or NULL */
    uint64_t handle;        /* if that is sure, even of a task that we do not know; else 0 */
};

/* `event` has the operator's first bytes. `hint` is the offset that the library's code suggests, or 0. */
struct ucp_owner ucp_find_owner(struct ucp_layout *layout, const struct bpu_process *process,
                                const struct event *event, uint64_t hint);
/* The operator became ready inside the submit of that task, which tells where tasks lie. Takes 0. */
void ucp_vote_for_task(struct ucp_layout *layout, const struct event *event, uint64_t handle);
void ucp_read_core_guesses(const struct ucp_layout *layout, const struct event *event,
                           int32_t guesses[CORE_OFFSET_GUESSES]);
/* `handle` is 0 if the hand-over was not seen. `task` may be NULL. */
int ucp_find_core(struct ucp_layout *layout, uint64_t handle, const int32_t guesses[CORE_OFFSET_GUESSES],
                  const struct live_task *task);

/* The latest task with that handle that has started; a release waits inside for its operators. */
struct live_task *ucp_find_started(const struct bpu_process *process, uint64_t handle);
