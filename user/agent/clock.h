#pragma once

#include "lib/base/common.h"

/* CLOCK_MONOTONIC, as the program's time namespace shows it. */
uint64_t clock_now(void);
/* How far that is ahead of the kernel's clock. False if /proc does not say. */
bool clock_read_offset(int64_t *offset);
