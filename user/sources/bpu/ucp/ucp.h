/* UCP. An operator points to its task, so pairing is exact. */
#pragma once

#include "sources/bpu/ucp/layout.h"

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
void ucp_end_works(struct bpu_process *process, struct live_task *task);
/* The callback of a task that is done runs now, whether or not we see it. */
void ucp_presume_callback(struct bpu_process *process, struct live_task *task);
