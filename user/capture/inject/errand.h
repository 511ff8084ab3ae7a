/*
 * The errand is the code that a borrowed thread runs: it makes a memfd, which we fill, and loads that. It
 * then puts the thread back by itself, so we can be killed at any moment. Its orders lie on the thread's
 * stack, below what the thread was using.
 */
#pragma once

#define ORDERS_DLOPEN 0
#define ORDERS_DLERROR 8
#define ORDERS_ERRNO_LOCATION 16
#define ORDERS_MODE 24
#define ORDERS_BLOCKED 32
#define ORDERS_OLD_MASK 40
#define ORDERS_STAGE 48
#define ORDERS_FD 56
#define ORDERS_HANDLE 64
#define ORDERS_ERROR 72
#define ORDERS_NAME 80
#define ORDERS_PATH 112
#define ORDERS_SIZE 160

/* Each is followed by a system call, at which we get to look. */
#define STAGE_HAS_FILE 1
#define STAGE_DONE 2

/* dlopen gets a stack of its own, since the thread's may be a coroutine's. */
#define ERRAND_STACK_SIZE 0x40000
#define ERRAND_MEMFD_FLAGS 3   /* MFD_CLOEXEC | MFD_ALLOW_SEALING */
#define ERRAND_STACK_RIGHTS 3  /* PROT_READ | PROT_WRITE */
#define ERRAND_STACK_KIND 0x22 /* MAP_PRIVATE | MAP_ANONYMOUS */

#ifndef __ASSEMBLER__
#include "lib/base/common.h"

struct orders {
    uint64_t dlopen, dlerror, errno_location; /* dlerror may be 0 */
    uint64_t mode, blocked, old_mask;
    uint64_t stage;
    int64_t fd;
    uint64_t handle, error;
    char name[32];
    char path[48]; /* empty until the file is whole, and loading that does nothing */
};
_Static_assert(offsetof(struct orders, stage) == ORDERS_STAGE &&
                   offsetof(struct orders, path) == ORDERS_PATH && sizeof(struct orders) == ORDERS_SIZE,
               "layout");

extern const char errand_code[], errand_code_end[];

static inline size_t errand_size(void)
{
    return errand_code_end - errand_code;
}
#endif
