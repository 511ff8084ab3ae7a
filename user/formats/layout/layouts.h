/* The two ways to draw tasks. Everything else in a trace is the same for both. */
#pragma once

#include "formats/layout/rows.h"
#include "model/item.h"

#define FC_HEAD "\"ph\":\"X\",\"cat\":\"fc\",\"name\":\"ExecuteFC\",\"cname\":\"good\""
#define OPERATOR_HEAD "\"ph\":\"X\",\"cat\":\"cpu_op\",\"cname\":\"terrible\""

/* `flows` counts the flows drawn so far. */
void lanes_draw_task(struct rows *rows, const struct task *task, uint64_t *flows);
void lanes_draw_loose_step(struct rows *rows, const struct step *step);
void lanes_draw_call(struct rows *rows, const struct call *call);

void vendor_draw_task(struct rows *rows, const struct task *task);

void cpu_draw_state(struct rows *rows, const struct thread_state *state);
void cpu_draw_stack_bar(struct rows *rows, const struct stack_bar *bar);
