/*
 * See loader_stub.h. On entry the stack holds the arguments and then a signal frame: only the kernel can restore every
 * register and jump.
 */
#include <sys/syscall.h>

#include "capture/inject/loader_stub.h"

#define SIG_SETMASK 2
#define FRAME_ALTERNATE_STACK (ARGUMENTS_SIZE + 144)
#define FRAME_SIGNAL_MASK (ARGUMENTS_SIZE + 168)

    .macro system_call name
    mov x8, \name
    svc 0
    .endm

    .macro reach_stage stage
    mov x9, \stage
    str x9, [x19, ARGUMENTS_STAGE]
    .endm

    .section .rodata
    .balign 4
    .globl loader_stub_code, loader_stub_code_end
loader_stub_code:
    mov x19, sp
    mov x0, SIG_SETMASK
    add x1, x19, ARGUMENTS_BLOCKED
    add x2, x19, FRAME_SIGNAL_MASK
    mov x3, 8
    system_call SYS_rt_sigprocmask
    mov x0, 0
    add x1, x19, FRAME_ALTERNATE_STACK
    system_call SYS_sigaltstack
    add x0, x19, ARGUMENTS_NAME
    mov x1, STUB_MEMFD_FLAGS
    system_call SYS_memfd_create
    str x0, [x19, ARGUMENTS_FD]
    reach_stage STAGE_HAS_FILE

    mov x0, 0
    mov x1, STUB_STACK_SIZE
    mov x2, STUB_STACK_RIGHTS
    mov x3, STUB_STACK_KIND
    mov x4, -1
    mov x5, 0
    system_call SYS_mmap
    mov x20, x0
    tbnz x0, 63, 2f
    add sp, x20, STUB_STACK_SIZE

    ldr x9, [x19, ARGUMENTS_ERRNO_LOCATION]
    blr x9
    mov x21, x0
    ldr w22, [x21]
    add x0, x19, ARGUMENTS_PATH
    ldr x1, [x19, ARGUMENTS_MODE]
    ldr x9, [x19, ARGUMENTS_DLOPEN]
    blr x9
    str x0, [x19, ARGUMENTS_HANDLE]
    ldr x9, [x19, ARGUMENTS_DLERROR]
    cbz x9, 1f
    blr x9
    str x0, [x19, ARGUMENTS_ERROR]
1:  str w22, [x21]

    mov sp, x19
    mov x0, x20
    mov x1, STUB_STACK_SIZE
    system_call SYS_munmap
2:  reach_stage STAGE_DONE
    ldr x0, [x19, ARGUMENTS_FD]
    system_call SYS_close
    add sp, x19, ARGUMENTS_SIZE
    system_call SYS_rt_sigreturn
loader_stub_code_end:
