/* Makes one stack of a thread's Python frames and the native frames that they called. */
#pragma once

#include "lib/python/interpreter.h"
#include "lib/python/reading.h"
#include "lib/stacks/stack.h"

#define PYTHON_GIL_NOTE "[waiting for the GIL]"
#define PYTHON_TORN_NOTE "[short Python calls]"
#define PYTHON_UNREAD_NOTE "[Python frames not read]"

/* Python's name of the thread if it has one, then its frames, then notes. NULL if it has no frames. */
const struct stack *python_stack_from(const struct python_reading *reading);

/* Whether this is the interpreter's function that runs Python code. */
bool python_is_evaluator(const struct stack_frame *frame);
bool python_has_evaluator(const struct stack *stack);
/* Whether the innermost Python frame has called a function outside of the interpreter. */
bool python_is_in_native_call(const struct stack *stack);

/*
 * The names at the root of `native`, and then `python`. With `same_call`, the caller knows that both were in
 * the same call, and the native frames of that call follow.
 */
const struct stack *python_stack_join(const struct stack *native, const struct stack *python, bool same_call);

/* As python_stack_from(), of a thread that is asleep now. NULL too if it is not. */
const struct stack *python_stack_of_sleeper(pid_t pid, pid_t thread,
                                            const struct python_interpreter *interpreter);
