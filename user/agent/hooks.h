/* A hook is a stub that stands for one function of the program. The trampolines read this file too. */
#pragma once

#define HOOK_LIMIT 1024
#define CALLBACK_HOOKS 64 /* the first ones; the rest are for libraries */
#define RETURN_SITE_LIMIT 4096
#define STUB_SIZE 16

#define SAVED_REGISTERS 18
#define CALL_TARGET (SAVED_REGISTERS * 8)
#define CALL_SIZE (CALL_TARGET + 48)

/* How the trampoline goes on after call_enter(). */
#define JUMP_TO_TARGET 0
#define CALL_TARGET_IN_FRAME 1 /* with a copy of two stack arguments; call_leave() follows */
#define JUMP_TO_RETURN_STUB 2  /* which calls the function on the caller's stack; call_return() follows */

#ifndef __ASSEMBLER__
#include "agent_rows.h"
#include "lib/base/common.h"

#ifdef __aarch64__
#define ARGUMENT_REGISTERS 8
#define RESULT_REGISTER 0
#define SCRATCH_REGISTER 17 /* x17 */
#else
#define ARGUMENT_REGISTERS 6
#define RESULT_REGISTER 6
#define SCRATCH_REGISTER 8 /* r11 */
#endif

/* A function with several rows has a chain of hooks. The program knows only the first. */
struct hook {
    uint64_t next;     /* the function, or the stub of its next hook; 0 if the hook is free */
    uint64_t function; /* at the end of the chain */
    const struct agent_row *row;
    uint32_t wanted_by; /* see rows.h */
    uint32_t found_by;  /* what that becomes when the scan ends */
    bool is_first, is_import;
    enum {
        REDIRECT_ALL_POINTERS,
        REDIRECT_SYMBOLIC_POINTERS, /* in its own file, only those that the loader bound by name */
        REDIRECT_PLT_ONLY,
    } redirect;
    const uint64_t *anchor; /* a word of the library that leads to the stub for as long as that is loaded */
    uint64_t anchor_value;
};

struct hooked_call {
    uint64_t registers[SAVED_REGISTERS]; /* the arguments first; the function gets what is left here */
    uint64_t target;
    const struct hook *hook;
    const uint64_t *stack; /* the arguments that are not in registers */
    uint64_t entry_sp;
    uint64_t saved[SAVED_VALUES];
};
_Static_assert(offsetof(struct hooked_call, target) == CALL_TARGET && sizeof(struct hooked_call) <= CALL_SIZE,
               "layout");

/* Rows of these types may name any function, so nothing is known of its arguments. */
static inline bool has_any_signature(const struct agent_row *row)
{
    return row->spec.type == EVENT_PROBE || row->spec.type == EVENT_TIMED_CALL;
}

extern struct hook hooks[HOOK_LIMIT];
/* NOLINTBEGIN(bugprone-macro-parentheses): `hook` is declared */
#define for_each_library_hook(hook) \
    for (struct hook *hook = hooks + CALLBACK_HOOKS; hook < hooks + HOOK_LIMIT; hook++)
/* NOLINTEND(bugprone-macro-parentheses) */

uint64_t hook_stub(const struct hook *hook);
/* NULL if `address` is no stub. */
struct hook *hook_at(uint64_t address);

/* These two are for one thread at a time. They return NULL if there is no hook left. */
struct hook *hook_new(uint64_t function, const struct agent_row *row);
/* Finds the hook for `row` in the chain that starts at `hook`, or adds one. */
struct hook *hook_in_chain(struct hook *hook, const struct agent_row *row);

/* In record.c. */
void record_saves(struct hooked_call *call);
void record_event(const struct hooked_call *call, const struct event_spec *spec, int type);

/* In the trampoline's file. Each of the hook stubs passes its number to call_enter(). */
extern const char hook_stubs[], return_stubs[];
/* The C library uses vector registers, which may hold the hooked function's arguments. */
void call_with_vectors_saved(void (*function)(void));

struct return_site;
int call_enter(struct hooked_call *call, size_t hook_number, const uint64_t *stack);
void call_leave(struct hooked_call *call);
void call_return(struct hooked_call *call, const struct return_site *site, const uint64_t *stack);
#endif
