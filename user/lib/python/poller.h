/* The helper process of lib/python/watch.h. It reads Python processes at a steady rate. */
#pragma once

#include "lib/python/threads.h"

struct python_request {
    uint64_t watch; /* a number that names it */
    pid_t pid;      /* 0 ends the watch */
    struct python_interpreter interpreter;
    enum python_detail detail;
    uint64_t period_ns;
};

/* `size` bytes of a struct python_reading follow. */
struct python_reply {
    uint64_t watch;
    uint32_t size;
    int32_t error; /* a negative errno if the process cannot be read */
};

/* Takes requests from one pipe and writes replies to the other, until either is closed. */
__attribute__((noreturn)) void python_poller_serve(int requests, int replies);
