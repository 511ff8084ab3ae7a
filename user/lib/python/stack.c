#include "lib/python/stack.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/python/threads.h"
#include "lib/system/reader.h"

/* The note about the holder comes first, so that every wait for the GIL ends in the same frame. */
static const struct stack *push_gil_wait(const struct stack *stack, const struct python_reading *reading)
{
    char note[PYTHON_THREAD_NAME_SIZE + 32];

    if (reading->holder_name[0])
        snprintf(note, sizeof(note), "[GIL held by %s]", reading->holder_name);
    else
        snprintf(note, sizeof(note), "[GIL held by thread %u]", reading->gil_holder);
    return stack_push_note(reading->gil_holder ? stack_push_note(stack, note) : stack, PYTHON_GIL_NOTE);
}

const struct stack *python_stack_from(const struct python_reading *reading)
{
    const struct stack *stack = NULL;

    if (!reading->frames_size && reading->state != PYTHON_WAITING_FOR_GIL)
        return NULL;
    if (reading->name[0])
        stack = stack_push(stack, stack_frame_of(STACK_FRAME_THREAD, reading->name, ""));
    if (reading->is_truncated)
        stack = stack_push_note(stack, "[truncated]");
    for (const char *at = reading->frames; at < reading->frames + reading->frames_size;) {
        const char *function = at + sizeof(int32_t), *path = function + strlen(function) + 1;
        int32_t line;

        memcpy(&line, at, sizeof(line));
        stack = stack_push(stack, stack_frame_of_python(function, path, line));
        at = path + strlen(path) + 1;
    }
    if (reading->is_torn)
        stack = stack_push_note(stack, PYTHON_TORN_NOTE);
    return reading->state == PYTHON_WAITING_FOR_GIL ? push_gil_wait(stack, reading) : stack;
}

/* The compiler may split it, into parts with a suffix such as ".cold". */
bool python_is_evaluator(const struct stack_frame *frame)
{
    return text_starts_with(frame->name, "_PyEval_EvalFrameDefault");
}

/* Pushes the frames of `from` that lie deeper than `depth`. */
static const struct stack *push_below(const struct stack *stack, const struct stack *from, size_t depth)
{
    return from && from->depth > depth ? stack_push(push_below(stack, from->caller, depth), from->frame)
                                       : stack;
}

/* NULL if the stack has none. */
static const struct stack *innermost_evaluator(const struct stack *stack)
{
    while (stack && !python_is_evaluator(stack->frame))
        stack = stack->caller;
    return stack;
}

bool python_has_evaluator(const struct stack *stack)
{
    return innermost_evaluator(stack);
}

bool python_is_in_native_call(const struct stack *stack)
{
    const struct stack *evaluator = innermost_evaluator(stack);

    for (; evaluator && stack != evaluator; stack = stack->caller) {
        if (stack->frame->kind != STACK_FRAME_KERNEL && stack->frame->module != evaluator->frame->module)
            return true;
    }
    return false;
}

/* How many outer frames to leave out: all up to the first one below `evaluator` that is in another file. */
static size_t call_depth(const struct stack *native, const struct stack *evaluator)
{
    size_t depth = native->depth;

    for (; native != evaluator; native = native->caller) {
        if (native->frame->module != evaluator->frame->module)
            depth = native->depth - 1;
    }
    return depth;
}

const struct stack *python_stack_join(const struct stack *native, const struct stack *python, bool same_call)
{
    const struct stack *root = native, *evaluator = innermost_evaluator(native), *first = python;

    while (root && root->frame->kind != STACK_FRAME_THREAD)
        root = root->caller;
    while (first->caller)
        first = first->caller;

    size_t root_depth = root ? root->depth : 0;
    /* Python's name of the thread replaces the kernel's. */
    if (first->frame->kind == STACK_FRAME_THREAD && root && root->caller)
        root = root->caller;

    const struct stack *stack = push_below(root, python, 0);
    if (!same_call || !native || strcmp(python->frame->name, PYTHON_GIL_NOTE) == 0)
        return stack;
    return push_below(stack, native, evaluator ? call_depth(native, evaluator) : root_depth);
}

struct sleeper_request {
    pid_t pid, thread;
    struct python_interpreter interpreter;
};

static void write_reading(void *fd, const struct python_reading *reading)
{
    if (reading->state != PYTHON_RUNNING && write(*(int *)fd, reading, python_reading_size(reading)) < 0)
        say_debug("cannot pass on a Python stack: %s", strerror(errno));
}

static int read_sleeper(void *data, int *fd)
{
    const struct sleeper_request *request = data;
    int error = -ETIMEDOUT;
    struct python_process *process = reader_may_touch(RESOURCE_MEMORY, request->pid)
                                         ? python_process_open(request->pid, &request->interpreter, &error)
                                         : NULL;

    if (process && (*fd = memfd_create("reading", MFD_CLOEXEC)) >= 0)
        python_process_read(process, PYTHON_ALL_STACKS, request->thread, write_reading, fd);
    python_process_close(process);
    return error;
}

const struct stack *python_stack_of_sleeper(pid_t pid, pid_t thread,
                                            const struct python_interpreter *interpreter)
{
    static union python_reading_buffer buffer;
    struct sleeper_request request = {pid, thread, *interpreter};
    struct reader_call call = {read_sleeper, &request, sizeof(request), -1, NULL, "a Python stack"};
    int fd;

    if (reader_run(&call, &fd) != 0 || fd < 0)
        return NULL;

    ssize_t size = pread(fd, &buffer, sizeof(buffer), 0);
    close(fd);
    return size > 0 && (size_t)size == python_reading_size(&buffer.reading)
               ? python_stack_from(&buffer.reading)
               : NULL;
}
