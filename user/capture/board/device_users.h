/* The processes that have a BPU device open. The driver's own list, `users`, can panic the kernel when read.
 */
#pragma once

#include "lib/system/proc.h"

#define DEVICE_USER_LIMIT 256

struct device_users {
    size_t count;
    pid_t pids[DEVICE_USER_LIMIT];
    bool was_denied; /* a look at some process */
};

/* It looks at every descriptor of every process, so call it rarely. */
void device_users_find(struct device_users *users);
