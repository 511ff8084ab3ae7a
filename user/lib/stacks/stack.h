/*
 * Frames and call stacks, each kept once for the life of the program, so that equal ones have equal
 * pointers and nobody has to free one.
 */
#pragma once

#include "lib/base/common.h"

#define STACK_DEPTH_LIMIT 512
#define KERNEL_MODULE "kernel"

enum stack_frame_kind {
    STACK_FRAME_USER,
    STACK_FRAME_KERNEL,
    STACK_FRAME_THREAD, /* the name of a process or thread, at the root */
    STACK_FRAME_NOTE,   /* not a function, such as "[truncated]" */
    STACK_FRAME_PYTHON, /* one line of a Python function, named as in "decode_boxes (detect.py:12)" */
};

struct stack_frame {
    enum stack_frame_kind kind;
    const char *name;
    const char *module;          /* a file's name without its folder, or "" */
    const char *function, *path; /* these three only for Python */
    int line;
};

/* NULL is the empty stack. */
struct stack {
    const struct stack *caller;
    const struct stack_frame *frame;
    size_t depth;
};

const struct stack_frame *stack_frame_of(enum stack_frame_kind kind, const char *name, const char *module);
const struct stack_frame *stack_frame_of_python(const char *function, const char *path, int line);
/* A stack at the depth limit stays as it is. Once there are too many, a new one is a note that says so. */
const struct stack *stack_push(const struct stack *caller, const struct stack_frame *frame);
const struct stack *stack_push_note(const struct stack *caller, const char *note);
