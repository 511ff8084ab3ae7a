#pragma once

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/common.h"

/*
 * A system call that leaves errno alone, is no cancellation point, and cannot be interposed by the program.
 * It returns a negative errno.
 */
#define QUIET_SYSCALL(name, ...)                     \
    ({                                               \
        int kept = errno;                            \
        long got = syscall(SYS_##name, __VA_ARGS__); \
        got = got == -1 ? -errno : got;              \
        errno = kept;                                \
        got;                                         \
    })

/* The smallest page; any page is a whole number of these. */
#define SMALL_PAGE 4096UL

/* CLOCK_MONOTONIC, as the program's time namespace shows it. */
uint64_t clock_now(void);
/* How far that is ahead of the kernel's clock. False if /proc does not say. */
bool clock_read_offset(int64_t *offset);
