/* See loader_stub.h. On entry the stack holds the arguments, the registers in the order of their pops, and the red zone. */
#include <sys/syscall.h>

#include "capture/inject/loader_stub.h"

#define SIG_SETMASK 2
#define VECTOR_STATE 0xff /* x87 up to AVX-512 */
#define VECTOR_AREA_SIZE 4096
#define RED_ZONE 128

    .macro system_call name
    mov $\name, %eax
    syscall
    .endm

    .macro set_signal_mask from, to
    mov $SIG_SETMASK, %edi
    lea \from(%rbx), %rsi
    lea \to(%rbx), %rdx
    mov $8, %r10d
    system_call SYS_rt_sigprocmask
    .endm

    .macro vector_state action
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    \action (%rsp)
    .endm

    .section .rodata
    .globl loader_stub_code, loader_stub_code_end
loader_stub_code:
    cld
    mov %rsp, %rbx
    set_signal_mask ARGUMENTS_BLOCKED, ARGUMENTS_OLD_MASK
    lea ARGUMENTS_NAME(%rbx), %rdi
    mov $STUB_MEMFD_FLAGS, %esi
    system_call SYS_memfd_create
    mov %rax, ARGUMENTS_FD(%rbx)
    movb $STAGE_HAS_FILE, ARGUMENTS_STAGE(%rbx)

    xor %edi, %edi
    mov $STUB_STACK_SIZE, %esi
    mov $STUB_STACK_RIGHTS, %edx
    mov $STUB_STACK_KIND, %r10d
    or $-1, %r8
    xor %r9d, %r9d
    system_call SYS_mmap
    mov %rax, %r12
    test %rax, %rax
    js 2f
    lea STUB_STACK_SIZE - VECTOR_AREA_SIZE(%r12), %rsp
    vector_state xsave64

    call *ARGUMENTS_ERRNO_LOCATION(%rbx)
    mov %rax, %r13
    mov (%r13), %r14d
    lea ARGUMENTS_PATH(%rbx), %rdi
    mov ARGUMENTS_MODE(%rbx), %esi
    call *ARGUMENTS_DLOPEN(%rbx)
    mov %rax, ARGUMENTS_HANDLE(%rbx)
    cmpq $0, ARGUMENTS_DLERROR(%rbx)
    je 1f
    call *ARGUMENTS_DLERROR(%rbx)
    mov %rax, ARGUMENTS_ERROR(%rbx)
1:  mov %r14d, (%r13)

    vector_state xrstor64
    mov %rbx, %rsp
    mov %r12, %rdi
    mov $STUB_STACK_SIZE, %esi
    system_call SYS_munmap
2:  movb $STAGE_DONE, ARGUMENTS_STAGE(%rbx)
    mov ARGUMENTS_FD(%rbx), %edi
    system_call SYS_close
    set_signal_mask ARGUMENTS_OLD_MASK, ARGUMENTS_BLOCKED

    add $ARGUMENTS_SIZE, %rsp
    .irp register, %rax, %rbx, %rcx, %rdx, %rsi, %rdi, %rbp, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15
    pop \register
    .endr
    popf
    ret $RED_ZONE
loader_stub_code_end:
