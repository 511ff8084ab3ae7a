/* What one Python thread was doing at one moment. It holds no pointer, so a helper process can send it. */
#pragma once

#include "lib/base/common.h"

#define PYTHON_DEPTH_LIMIT 128
#define PYTHON_NAME_SIZE 128
#define PYTHON_PATH_SIZE 512
#define PYTHON_THREAD_NAME_SIZE 64
#define PYTHON_FRAMES_SIZE (PYTHON_DEPTH_LIMIT * (sizeof(int32_t) + PYTHON_NAME_SIZE + PYTHON_PATH_SIZE))

enum python_state {
    PYTHON_RUNNING, /* or waiting for a CPU */
    PYTHON_ASLEEP,
    PYTHON_WAITING_FOR_GIL,
};

struct python_reading {
    uint64_t begin, end;  /* when it was read */
    uint64_t instruction; /* the address of the innermost frame's current instruction, or 0 */
    uint64_t
        frame; /* that frame's address, only in 3.10, where functions with equal instructions share them */
    uint32_t thread;
    enum python_state state;
    bool is_torn;      /* the inner frames changed as we read, and are left out */
    bool is_truncated; /* the outer frames are left out */
    bool is_holder_asleep;
    uint32_t gil_holder; /* while it waits for the GIL; 0 if unknown */
    char name[PYTHON_THREAD_NAME_SIZE], holder_name[PYTHON_THREAD_NAME_SIZE]; /* Python's; "" if none */
    uint32_t frames_size;
    char frames[]; /* outermost first: the line as an int32_t, then the function and the file as strings */
};

/* With room for the most frames. */
union python_reading_buffer {
    struct python_reading reading;
    char bytes[sizeof(struct python_reading) + PYTHON_FRAMES_SIZE];
};

static inline size_t python_reading_size(const struct python_reading *reading)
{
    return sizeof(*reading) + reading->frames_size;
}
