/* Mends a wrong guess by swapping two tasks' latest works, where either could have taken the other's. */
#pragma once

#include "sources/bpu/dnn1/dnn1.h"

#define DEEPEST_TRADE 16

/*
 * Makes `task` ready for a step of that signature, or for TASK_END, by the smallest trade of at most `depth`
 * works each way. False if there is none.
 */
bool dnn1_trade_for(struct bpu_process *process, struct live_task *task, uint64_t signature, size_t depth);
