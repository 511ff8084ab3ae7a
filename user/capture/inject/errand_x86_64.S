/* See errand.h. On entry the stack holds the orders, the registers in the order of their pops, and the red zone. */
#include <sys/syscall.h>

#include "capture/inject/errand.h"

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
    .globl errand_code, errand_code_end
errand_code:
    cld
    mov %rsp, %rbx
    set_signal_mask ORDERS_BLOCKED, ORDERS_OLD_MASK
    lea ORDERS_NAME(%rbx), %rdi
    mov $ERRAND_MEMFD_FLAGS, %esi
    system_call SYS_memfd_create
    mov %rax, ORDERS_FD(%rbx)
    movb $STAGE_HAS_FILE, ORDERS_STAGE(%rbx)

    xor %edi, %edi
    mov $ERRAND_STACK_SIZE, %esi
    mov $ERRAND_STACK_RIGHTS, %edx
    mov $ERRAND_STACK_KIND, %r10d
    or $-1, %r8
    xor %r9d, %r9d
    system_call SYS_mmap
    mov %rax, %r12
    test %rax, %rax
    js 2f
    lea ERRAND_STACK_SIZE - VECTOR_AREA_SIZE(%r12), %rsp
    vector_state xsave64

    call *ORDERS_ERRNO_LOCATION(%rbx)
    mov %rax, %r13
    mov (%r13), %r14d
    lea ORDERS_PATH(%rbx), %rdi
    mov ORDERS_MODE(%rbx), %esi
    call *ORDERS_DLOPEN(%rbx)
    mov %rax, ORDERS_HANDLE(%rbx)
    cmpq $0, ORDERS_DLERROR(%rbx)
    je 1f
    call *ORDERS_DLERROR(%rbx)
    mov %rax, ORDERS_ERROR(%rbx)
1:  mov %r14d, (%r13)

    vector_state xrstor64
    mov %rbx, %rsp
    mov %r12, %rdi
    mov $ERRAND_STACK_SIZE, %esi
    system_call SYS_munmap
2:  movb $STAGE_DONE, ORDERS_STAGE(%rbx)
    mov ORDERS_FD(%rbx), %edi
    system_call SYS_close
    set_signal_mask ORDERS_OLD_MASK, ORDERS_BLOCKED

    add $ORDERS_SIZE, %rsp
    .irp register, %rax, %rbx, %rcx, %rdx, %rsi, %rdi, %rbp, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15
    pop \register
    .endr
    popf
    ret $RED_ZONE
errand_code_end:
