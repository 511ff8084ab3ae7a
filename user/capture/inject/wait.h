/* What a thread is waiting for, and whether dlopen could run in its place. */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

struct wait {
    int64_t number; /* of the system call; -1 if it is in none */
    uint64_t arguments[6], sp, pc;
};

/* Best first. */
enum fitness {
    FIT_UNNOTICED,
    FIT_MAY_MISS_A_SIGNAL, /* one that comes during the loader stub is handled, but does not end the wait */
    FIT_TIMEOUT_STARTS_OVER,
    FIT_IF_IN_OWN_CODE, /* it is running */
    UNFIT,
};

/* Without stopping the thread. */
enum fitness wait_read(pid_t pid, pid_t tid, struct wait *wait);
/* Whether it is one of the calls that we know to be safe to make again. */
bool wait_is_known(int64_t number);
