/* Whether the threads that call or serve the runtime were running, waiting for a CPU or asleep. */
#pragma once

#include "lib/base/table.h"
#include "model/item.h"
#include "model/stream.h"

#define GIL_NOTE_NAME_SIZE 32

/* The data of a NOTE_OFF_CPU. The names are Python's; they may be empty, and need not end in a NUL. */
struct gil_note {
    uint32_t holder, is_holder_asleep;
    char name[GIL_NOTE_NAME_SIZE], holder_name[GIL_NOTE_NAME_SIZE];
};

/* All zeros has seen nothing yet. */
struct thread_states {
    struct table processes;
};

/* Takes every event, and sends ITEM_THREAD_STATE. */
void thread_states_take(struct thread_states *states, const struct event *event, struct sink *sink);
/* Fills in the task's `states`, if its threads were watched throughout. */
void thread_states_describe(const struct thread_states *states, struct task *task);
/* When the thread was woken from its last sleep, if it then waited long for a CPU; else 0. */
uint64_t thread_states_woken_at(const struct thread_states *states, uint32_t pid, uint32_t id);
void thread_states_forget(struct thread_states *states, uint32_t pid);
void thread_states_clear(struct thread_states *states);
