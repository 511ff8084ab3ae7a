#pragma once

#include "capture/inject/tracee.h"

/*
 * Stops one thread of the process at a point where it can call dlopen, and leaves the others running. Returns
 * 0, -EAGAIN if no thread came to such a point, or an error of tracee_stop(). `tracee` must have its
 * deadline.
 */
int borrow_thread(pid_t pid, struct tracee *tracee);
