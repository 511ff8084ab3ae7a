/* Gives each task of a trace its steps again, which stand on lines of their own and come before it. */
#pragma once

#include "formats/input/record.h"
#include "lib/base/table.h"

/* Zero all but `sink` to begin. */
struct task_builder {
    struct sink *sink;
    struct table by_task, by_row;
    size_t step_count;
};

void task_builder_add_step(struct task_builder *builder, const struct owned_step *owned);
/* The "Queued" slice inside an FC that does not name its task. */
void task_builder_add_wait(struct task_builder *builder, const struct owned_step *wait);
void task_builder_add_call(struct task_builder *builder, const struct call *call);
void task_builder_add_task(struct task_builder *builder, const struct placed_task *placed);
/* Sends the steps whose task never came. */
void task_builder_finish(struct task_builder *builder);
