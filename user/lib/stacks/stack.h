/*
 * Frames and call stacks, each kept once for the life of the program, so that equal ones have equal
 * pointers and nobody has to free one.
 */
#pragma once

#include "lib/base/common.h"

#define STACK_DEPTH_LIMIT 512
#define KERNEL_MODULE "kernel"

enum frame_kind {
    FRAME_USER,
    FRAME_KERNEL,
    FRAME_THREAD, /* the name of a process or thread, at the root */
    FRAME_NOTE,   /* not a function, such as "[truncated]" */
};

struct frame {
    enum frame_kind kind;
    const char *name;
    const char *module; /* a file's name without its folder, or "" */
};

/* NULL is the empty stack. */
struct stack {
    const struct stack *caller;
    const struct frame *frame;
    size_t depth;
};

const struct frame *frame_of(enum frame_kind kind, const char *name, const char *module);
/* A stack at the depth limit stays as it is. Once there are too many, a new one is a note that says so. */
const struct stack *stack_push(const struct stack *caller, const struct frame *frame);
const struct stack *stack_push_note(const struct stack *caller, const char *note);
