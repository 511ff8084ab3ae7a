/* In a time namespace, CLOCK_MONOTONIC differs from the kernel's clock, which stamps BPF and perf events. */
#pragma once

#include <sys/types.h>

#include "lib/base/common.h"

/*
 * Sets `offset` to how many ns the clock of a process (0: our own) is ahead of the kernel's. It leaves
 * `offset` alone if /proc shows no namespace, as on a kernel that has none. False if the process is in a
 * namespace whose offset cannot be read.
 */
bool time_namespace_offset(pid_t pid, int64_t *offset);
