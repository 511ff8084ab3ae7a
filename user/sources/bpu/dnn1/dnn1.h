/* DNN 1.x. No call below libdnn carries the task, so the owner of each FC and operator is inferred. */
#pragma once

#include "sources/bpu/dnn1/transitions.h"

#define LIVE_TASK_LIMIT 32 /* the runtime's */
#define PREPARED_LIMIT 64

/* What libhbrt was told when it built the FC with this interrupt id. */
struct prepared_fc {
    uint32_t id; /* 0: none */
    int64_t run_instance;
    bool continues;
    uint64_t hbrt_model, inputs[3];
    int64_t nearby_task; /* see struct owner_hints */
};

struct dnn1 {
    struct prepared_fc prepared[PREPARED_LIMIT];
    size_t next_prepared;
    size_t prepared_span;         /* only so many of the latest can be in use */
    uint64_t leading_estimate_ns; /* of records that have no completion of their own */
    uint32_t unit_votes[3];       /* for a process time in ns, us and ms */
    uint64_t last_end[CORE_LIMIT];
    uint32_t cores_seen; /* a bit each */

    struct transitions transitions;
    bool inputs_are_shared;
    int custom_id_trust;
    int64_t last_custom_id;

    uint64_t latest_finished_start;
    uint32_t results_out_of_step; /* see corrections.c */
};

void dnn1_take(struct bpu_process *process, struct bpu_thread *thread, const struct event *event);
void dnn1_note_loss(struct dnn1 *dnn1);
void dnn1_free(struct dnn1 *dnn1);

/* Its caller has learnt that it is over. That corrects guesses, and a success teaches its model's steps. */
void dnn1_check_result(struct bpu_process *process, struct live_task *task, bool succeeded);
/* When the runtime learnt of its last step's end; 0 if it seems to have more to do. */
uint64_t dnn1_done_at(const struct bpu_process *process, const struct live_task *task);
void dnn1_note_release(struct bpu_process *process, const struct live_task *task);
