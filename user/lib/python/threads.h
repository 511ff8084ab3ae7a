/* Reads the threads of a Python process: their states, their stacks, and who holds the GIL. */
#pragma once

#include "lib/python/interpreter.h"
#include "lib/python/reading.h"

enum python_detail {
    PYTHON_GIL_WAITS,      /* only the threads that wait for the GIL, without their frames */
    PYTHON_RUNNING_STACKS, /* every thread, but frames only of those that run */
    PYTHON_ALL_STACKS,
};

struct python_process;

/* For helper processes only; see lib/python/memory.h. NULL, with a negative errno in `error`, if it fails. */
struct python_process *python_process_open(pid_t pid, const struct python_interpreter *interpreter,
                                           int *error);
void python_process_close(struct python_process *process);

typedef void python_reading_handler(void *context, const struct python_reading *reading);
/* Reads all threads, or only `chosen` unless it is 0. Returns whether one of them waited for the GIL. */
bool python_process_read(struct python_process *process, enum python_detail detail, uint32_t chosen,
                         python_reading_handler *handle, void *context);
