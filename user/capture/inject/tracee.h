/* One thread under ptrace. Nothing here leaves a trap behind, so it goes on unharmed if we die. */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

struct tracee {
    pid_t tid;
    uint64_t deadline; /* for all waiting */
};

/*
 * These return 0, or a negative errno: -ESRCH if the thread has ended, -EINTR if its process was told to
 * stop. After -ETIMEDOUT it cannot be released, except by the end of the calling thread.
 */
int tracee_stop(struct tracee *tracee);
int tracee_run_to_system_call(struct tracee *tracee);
void tracee_release(const struct tracee *tracee);

/* A set of registers, such as NT_PRSTATUS. */
bool tracee_get(const struct tracee *tracee, int set, void *registers, size_t size);
bool tracee_set(const struct tracee *tracee, int set, void *registers, size_t size);

/*
 * Stops one thread of the process at a point where it can call dlopen, and leaves the others running. Returns
 * 0, -EAGAIN if no thread came to such a point, or an error of tracee_stop(). `tracee` must have its
 * deadline.
 */
int stop_at_safe_point(pid_t pid, struct tracee *tracee);
