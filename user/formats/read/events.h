/* Turns a file's events into records. Each returns whether the event is surely of its kind. */
#pragma once

#include "formats/read/fields.h"
#include "formats/read/window.h"

/* Our own layout. Unless `everything`, it leaves out what only a timeline shows. */
bool lanes_read_event(struct window *window, const struct fields *fields, bool everything);

/* The vendor's two logs; our `--layout vendor` is read as the first. */
bool is_dnn1_event(const struct fields *fields);
bool dnn1_read_event(struct window *window, const struct fields *fields);
bool ucp_read_event(struct window *window, const struct fields *fields);

/* The name of a process or thread. */
void name_read_event(struct window *window, const struct fields *fields);

/* The parts of our layout that tell what the CPU did. */
struct task_states cpu_read_task_states(const struct fields *fields);
void cpu_read_state(struct window *window, const struct fields *fields);
void cpu_read_stack_bar(struct window *window, const struct fields *fields);
