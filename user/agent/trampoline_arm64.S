/*
 * Stands between a caller and a hooked function; see call_enter(). Every register but the linker's x16 and
 * x17 passes through, both ways. The unwind tables let exceptions, cancellation and debuggers through too.
 */
#include "agent/hooks.h"

/* From the stack pointer up: two arguments, the call, the frame record. */
#define CALL 16

    .macro each_register action
    \action x0, x1, [sp, CALL]
    \action x2, x3, [sp, CALL + 16]
    \action x4, x5, [sp, CALL + 32]
    \action x6, x7, [sp, CALL + 48]
    \action x8, x9, [sp, CALL + 64]
    \action x10, x11, [sp, CALL + 80]
    \action x12, x13, [sp, CALL + 96]
    \action x14, x15, [sp, CALL + 112]
    \action x18, x17, [sp, CALL + 128]
    .endm

    .macro drop_frame
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    .endm

    .text
    .balign STUB_SIZE
    .globl hook_stubs
    .hidden hook_stubs
    .type hook_stubs, %function
hook_stubs:
    .cfi_startproc
    .set .Lnumber, 0
    .rept HOOK_LIMIT
    mov x17, .Lnumber
    b bputraced_hook
    .balign STUB_SIZE
    .set .Lnumber, .Lnumber + 1
    .endr
    .cfi_endproc
    .size hook_stubs, . - hook_stubs

    /* x17 becomes the second argument of the C function. */
    .macro make_frame
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    sub sp, sp, CALL + CALL_SIZE
    each_register stp
    add x0, sp, CALL
    mov x1, x17
    add x2, x29, 16
    .endm

    .type bputraced_hook, %function
bputraced_hook:
    .cfi_startproc
    make_frame
    bl call_enter
    cmp w0, CALL_TARGET_IN_FRAME
    each_register ldp
    ldr x16, [sp, CALL + CALL_TARGET]
    b.eq .Laround
    .cfi_remember_state
    drop_frame
    csel x30, x16, x30, hi /* a return stub finds itself by x30 */
    br x16
    .cfi_restore_state

.Laround:
    ldp x17, x30, [x29, 16]
    stp x17, x30, [sp]
    blr x16
    each_register stp
    add x0, sp, CALL
    bl call_leave
    each_register ldp
    drop_frame
    ret
    .cfi_endproc
    .size bputraced_hook, . - bputraced_hook

/*
 * A return stub has no frame. Its CFA is made up, because libgcc tells frames apart by that. The return
 * address is in its site: with stub = x30 & 0xfffffffffff0, at stub + 12 + the 32 bits there.
 */
    .balign STUB_SIZE
    .globl return_stubs
    .hidden return_stubs
    .type return_stubs, %function
    .cfi_startproc
    .cfi_def_cfa_offset 8
    .cfi_val_offset sp, -8
    .cfi_escape 0x10, 30, 18, 0x8e, 0, 0x0e, 0xf0, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0x1a, 0x23, 12, 0x12, 0x94, 4, 0x22
    .skip STUB_SIZE /* an unwinder looks just before a return address */
return_stubs:
    .set .Lnumber, 0
    .rept RETURN_SITE_LIMIT
    blr x17
    adr x17, return_sites + .Lnumber * STUB_SIZE
    b bputraced_return
    .word return_sites + .Lnumber * STUB_SIZE - .
    .set .Lnumber, .Lnumber + 1
    .endr
    .size return_stubs, . - return_stubs

bputraced_return:
    ldr x30, [x17]
    .cfi_def_cfa_offset 0
    .cfi_restore sp
    .cfi_restore x30
    make_frame
    bl call_return
    each_register ldp
    drop_frame
    ret
    .cfi_endproc

    .macro each_vector action
    \action q0, q1, [sp, 16]
    \action q2, q3, [sp, 48]
    \action q4, q5, [sp, 80]
    \action q6, q7, [sp, 112]
    .endm

    .arch_extension simd
    .globl call_with_vectors_saved
    .hidden call_with_vectors_saved
    .type call_with_vectors_saved, %function
call_with_vectors_saved:
    .cfi_startproc
    stp x29, x30, [sp, -144]!
    .cfi_def_cfa_offset 144
    .cfi_offset x29, -144
    .cfi_offset x30, -136
    mov x29, sp
    each_vector stp
    blr x0
    each_vector ldp
    ldp x29, x30, [sp], 144
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size call_with_vectors_saved, . - call_with_vectors_saved
