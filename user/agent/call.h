/* What a trampoline shares with the C code: a call that passes through a hook. */
#pragma once

#define HOOK_LIMIT 1024
#define STUB_SIZE 16

#define SAVED_REGISTERS 18
#define CALL_TARGET (SAVED_REGISTERS * 8)
#define CALL_SIZE (CALL_TARGET + 48)

#ifndef __ASSEMBLER__
#include "model/probes.h"

#ifdef __aarch64__
#define ARGUMENT_REGISTERS 8
#define RESULT_REGISTER 0
#else
#define ARGUMENT_REGISTERS 6
#define RESULT_REGISTER 6
#endif

struct call {
    uint64_t registers[SAVED_REGISTERS]; /* the arguments first; the function gets what is left here */
    uint64_t target;
    const struct probe_row *row;
    const uint64_t *stack; /* the arguments that are not in registers */
    uint64_t saved[SAVED_VALUES];
};
_Static_assert(offsetof(struct call, target) == CALL_TARGET && sizeof(struct call) <= CALL_SIZE, "layout");

/* HOOK_LIMIT entry points, each of which passes its number to call_enter(). */
extern const char hook_stubs[];

/* Sets the target. If it returns true, call_leave() follows when the target returns. */
bool call_enter(struct call *call, size_t hook_number, const uint64_t *stack);
void call_leave(struct call *call);
#endif
