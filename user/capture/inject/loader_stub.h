/*
 * The loader stub is the code that we make a stopped thread run: it makes a memfd, which we fill, and loads
 * that. It then restores the thread by itself, so we can be killed at any moment. Its arguments lie on the
 * thread's stack, below what the thread was using.
 */
#pragma once

#define ARGUMENTS_DLOPEN 0
#define ARGUMENTS_DLERROR 8
#define ARGUMENTS_ERRNO_LOCATION 16
#define ARGUMENTS_MODE 24
#define ARGUMENTS_BLOCKED 32
#define ARGUMENTS_OLD_MASK 40
#define ARGUMENTS_STAGE 48
#define ARGUMENTS_FD 56
#define ARGUMENTS_HANDLE 64
#define ARGUMENTS_ERROR 72
#define ARGUMENTS_NAME 80
#define ARGUMENTS_PATH 112
#define ARGUMENTS_SIZE 160

/* Each is followed by a system call, at which we get to look. */
#define STAGE_HAS_FILE 1
#define STAGE_DONE 2

/* dlopen gets a stack of its own, since the thread's may be a coroutine's. */
#define STUB_STACK_SIZE 0x40000
#define STUB_MEMFD_FLAGS 3   /* MFD_CLOEXEC | MFD_ALLOW_SEALING */
#define STUB_STACK_RIGHTS 3  /* PROT_READ | PROT_WRITE */
#define STUB_STACK_KIND 0x22 /* MAP_PRIVATE | MAP_ANONYMOUS */

#ifndef __ASSEMBLER__
#include "lib/base/common.h"

struct stub_arguments {
    uint64_t dlopen, dlerror, errno_location; /* dlerror may be 0 */
    uint64_t mode, blocked, old_mask;
    uint64_t stage;
    int64_t fd;
    uint64_t handle, error;
    char name[32];
    char path[48]; /* empty until the file is whole, and loading that does nothing */
};
_Static_assert(offsetof(struct stub_arguments, stage) == ARGUMENTS_STAGE &&
                   offsetof(struct stub_arguments, path) == ARGUMENTS_PATH &&
                   sizeof(struct stub_arguments) == ARGUMENTS_SIZE,
               "layout");

extern const char loader_stub_code[], loader_stub_code_end[];

static inline size_t loader_stub_size(void)
{
    return loader_stub_code_end - loader_stub_code;
}
#endif
