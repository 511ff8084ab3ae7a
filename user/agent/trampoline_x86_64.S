/*
 * Stands between a caller and a hooked function; see call_enter(). Every register but r11 passes through,
 * both ways. The unwind tables let exceptions, cancellation and debuggers through too.
 */
#include "agent/hooks.h"

    .macro save register, place
    mov \register, \place
    .endm

    .macro restore register, place
    mov \place, \register
    .endm

    .macro each_register action
    .set .Loffset, -CALL_SIZE
    .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax, %r10, %r11
    \action \register, .Loffset(%rbp)
    .set .Loffset, .Loffset + 8
    .endr
    .endm

    .macro drop_frame
    leave
    .cfi_def_cfa %rsp, 16
    .cfi_restore %rbp
    add $8, %rsp
    .cfi_def_cfa_offset 8
    .endm

    .text
    .balign STUB_SIZE
    .globl hook_stubs
    .hidden hook_stubs
    .type hook_stubs, @function
hook_stubs:
    .cfi_startproc
    .set .Lnumber, 0
    .rept HOOK_LIMIT
    .cfi_def_cfa_offset 8
    push $.Lnumber
    .cfi_def_cfa_offset 16
    jmp bputraced_hook
    .balign STUB_SIZE
    .set .Lnumber, .Lnumber + 1
    .endr
    .cfi_endproc
    .size hook_stubs, . - hook_stubs

    /* A word lies below the return address. It becomes the second argument of the C function. */
    .macro make_frame
    push %rbp
    .cfi_def_cfa_offset 24
    .cfi_offset %rbp, -24
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $CALL_SIZE, %rsp
    and $-16, %rsp
    each_register save
    lea -CALL_SIZE(%rbp), %rdi
    mov 8(%rbp), %rsi
    lea 24(%rbp), %rdx
    .endm

    .type bputraced_hook, @function
bputraced_hook:
    .cfi_startproc
    .cfi_def_cfa_offset 16
    make_frame
    call call_enter
    cmp $CALL_TARGET_IN_FRAME, %eax
    je .Laround

    /* The target takes the place of the hook's number, which ends up in the red zone. */
    mov CALL_TARGET - CALL_SIZE(%rbp), %rax
    mov %rax, 8(%rbp)
    each_register restore
    ja .Lto_return_stub
    .cfi_remember_state
    drop_frame
    jmp *-8(%rsp)
    .cfi_restore_state

.Lto_return_stub:
    .cfi_remember_state
    drop_frame
    add $8, %rsp
    .cfi_def_cfa_offset 0
    jmp *-16(%rsp)
    .cfi_restore_state

.Laround:
    push 32(%rbp)
    push 24(%rbp)
    each_register restore
    call *CALL_TARGET - CALL_SIZE(%rbp)
    each_register save
    lea -CALL_SIZE(%rbp), %rdi
    call call_leave
    each_register restore
    drop_frame
    ret
    .cfi_endproc
    .size bputraced_hook, . - bputraced_hook

/*
 * A return stub has no frame. Its CFA is made up, because libgcc tells frames apart by that. The return
 * address is in its site: with stub = rip & -16, at stub + 10 + the 32 bits at stub + 6.
 */
    .balign STUB_SIZE
    .globl return_stubs
    .hidden return_stubs
    .type return_stubs, @function
return_stubs:
    .cfi_startproc
    .cfi_val_offset %rsp, -8
    .cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x23, 6, 0x12, 0x94, 4, 0x22, 0x23, 4
    .set .Lnumber, 0
    .rept RETURN_SITE_LIMIT
    call *%r11
    lea return_sites + .Lnumber * STUB_SIZE(%rip), %r11
    jmp bputraced_return
    .balign STUB_SIZE
    .set .Lnumber, .Lnumber + 1
    .endr
    .cfi_endproc
    .size return_stubs, . - return_stubs

    .type bputraced_return, @function
bputraced_return:
    .cfi_startproc
    .cfi_def_cfa_offset 0
    .cfi_escape 0x10, 16, 2, 0x7b, 0 /* the return address is at r11 */
    push (%r11)
    .cfi_def_cfa_offset 8
    .cfi_offset 16, -8
    push %r11
    .cfi_def_cfa_offset 16
    make_frame
    call call_return
    each_register restore
    drop_frame
    ret
    .cfi_endproc
    .size bputraced_return, . - bputraced_return

    /* The state of SSE, AVX and AVX-512, which fits in 4 KB. Without XSAVE there is only SSE. */
    .macro with_vectors instruction
    mov $0xe6, %eax
    xor %edx, %edx
    \instruction (%rsp)
    .endm

    .globl call_with_vectors_saved
    .hidden call_with_vectors_saved
    .type call_with_vectors_saved, @function
call_with_vectors_saved:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rbx, %rsi
    mov $1, %eax
    cpuid
    mov %rsi, %rbx
    sub $4096, %rsp
    and $-64, %rsp
    bt $27, %ecx
    jnc 1f
    .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
    movq $0, \offset(%rsp)
    .endr
    with_vectors xsave
    call *%rdi
    with_vectors xrstor
    jmp 2f
1:  fxsave (%rsp)
    call *%rdi
    fxrstor (%rsp)
2:  leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size call_with_vectors_saved, . - call_with_vectors_saved
