/* Gives each step of DNN 1.x to a task, by the surest clue that there is. */
#pragma once

#include "sources/bpu/dnn1/dnn1.h"

struct clues {
    const struct prepared_fc *prepared; /* these two may be NULL */
    struct live_task *same_owner_as;
    int64_t custom_id;   /* in an operator's last argument, which may be unrelated */
    int64_t nearby_task; /* whose submit the thread is in, or whose operator it has just run; or NO_TASK */
};

void dnn1_assign(struct bpu_process *process, struct work *work, const struct clues *clues);
/* The task's works from `first` on are not its own: guesses again. */
void dnn1_reassign(struct bpu_process *process, struct live_task *task, size_t first);
/* The steps that it got by its input become guesses. */
void dnn1_doubt_inputs(struct live_task *task);

bool dnn1_has_input(const struct live_task *task, uint64_t address);
