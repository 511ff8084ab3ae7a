/* Reads the stack of a Python thread while it goes on running. */
#pragma once

#include "lib/python/memory.h"
#include "lib/python/reading.h"

/* Fills in the frames, `instruction`, `is_torn` and `is_truncated`. `thread` is a PyThreadState. */
void python_read_frames(struct python_memory *memory, uint64_t thread, union python_reading_buffer *buffer);

/* The name of its threading.Thread. The main thread has none, nor have those of native code. */
bool python_read_thread_name(struct python_memory *memory, uint64_t thread,
                             char name[PYTHON_THREAD_NAME_SIZE]);
