/*
 * Whether the probes on a file are in a process that maps it. After overlayfs copies a file up, every way to
 * open it gives the copy, while a process that loaded it earlier still runs the original.
 */
#pragma once

#include "capture/probes/files.h"

/* True only if the process's code was read, and has no breakpoint where a probe should be. */
bool reach_is_missed(const struct probed_file *file, pid_t pid, const struct mapping *mapping);
