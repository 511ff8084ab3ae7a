#include "analysis/profile/python_frames.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/python/interpreter.h"
#include "lib/python/stack.h"
#include "lib/stacks/unwind.h"

#define INSTRUCTION_SIZE 2
#define VARIABLE_MATCHES_NEEDED 8
#define X19_TO_X29 0x3ff80000
#define RBX_RBP_R12_TO_R15 0xf048
#define SITE_LIMIT 4096
/*
 * A site is trusted after this many different readings with the same callers, and four times as many after
 * each change. Two callers that take equal turns look like one for so long once in 500,000 times.
 */
#define STEADY_READINGS 20

/*
 * An instruction that a thread was seen at. A sample's registers show the instruction, but not its callers.
 * NumPy's argsort and cumsum, for example, both make their native call on the same line of _wrapfunc.
 * Nor does it tell new code from freed code that had the same address.
 */
struct call_site {
    const struct stack *stack; /* the latest */
    uint64_t readings, needed;
};

static struct call_site *site_of(const struct python_candidates *candidates,
                                 const struct python_record *record)
{
    return table_get(&candidates->sites, record->instruction, record->frame);
}

static void count_at_site(struct python_candidates *candidates, const struct python_record *record)
{
    struct call_site *site = site_of(candidates, record);

    if (!site) {
        if (table_count(&candidates->sites) >= SITE_LIMIT)
            python_candidates_clear(candidates);
        site = allocate(sizeof(*site));
        *site = (struct call_site){record->stack, 0, STEADY_READINGS};
        table_put(&candidates->sites, record->instruction, record->frame, site);
    }
    if (site->stack != record->stack)
        *site = (struct call_site){record->stack, 0, MIN(4 * site->needed, UINT32_MAX)};
    site->readings++;
}

static bool has_steady_callers(const struct python_candidates *candidates, const struct python_record *record)
{
    const struct call_site *site = site_of(candidates, record);

    return site && site->stack == record->stack && site->readings >= site->needed;
}

void python_candidates_clear(struct python_candidates *candidates)
{
    table_clear(&candidates->sites, free);
}

void python_candidates_add(struct python_candidates *candidates, const struct python_record *record)
{
    if (record->stack && record->instruction && !record->is_repeated)
        count_at_site(candidates, record);
    if (candidates->count < COUNT_OF(candidates->all))
        candidates->all[candidates->count++] = *record;
}

static bool is_truncated(const struct stack *stack)
{
    while (stack && strcmp(stack->frame->name, "[truncated]") != 0)
        stack = stack->caller;
    return stack;
}

/* A stack that is cut short may have been in Python further up. */
static bool may_be_in_python(const struct native_stack *native, uint64_t binary)
{
    const struct profile_source *source = native->source;
    const char *interpreter =
        binary < source->binaries.count ? basename(source->binaries.items[binary]->path) : "";

    for (const struct stack *stack = native->stack; stack; stack = stack->caller) {
        if (strcmp(stack->frame->module, interpreter) == 0)
            return true;
    }
    return is_truncated(native->stack);
}

/* What the interpreter's innermost function held when a sample was taken. */
struct evaluator_state {
    struct found_frame frame;
    const struct stack_copy *copy;
    uint64_t preserved; /* the registers that a call preserves; the others are the callee's */
    bool is_in_call;
};

static bool is_in_registers(const struct evaluator_state *state, uint64_t first, uint64_t last)
{
    const struct registers *registers = &state->frame.registers;

    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        if ((registers->known & state->preserved) >> i & 1 && registers->values[i] - first <= last - first)
            return true;
    }
    return false;
}

static bool is_in_variables(const struct evaluator_state *state, uint64_t first, uint64_t last)
{
    uint64_t value;

    for (uint64_t at = state->frame.start; at < state->frame.end && stack_copy_read(state->copy, at, &value);
         at += sizeof(value)) {
        if (value - first <= last - first)
            return true;
    }
    return false;
}

/*
 * During a native call, most builds keep such a pointer in a register, and then the stack has only old copies
 * of it. So the stack counts only for a thread whose registers have seldom had it during such calls.
 */
static bool holds(const struct evaluator_state *state, uint64_t first, uint64_t last,
                  struct pointer_matches *matches)
{
    if (is_in_registers(state, first, last)) {
        matches->registers += state->is_in_call;
        return true;
    }
    return state->is_in_call && is_in_variables(state, first, last) &&
           ++matches->variables > VARIABLE_MATCHES_NEEDED * (matches->registers + 1);
}

/* During a call, the interpreter keeps the addresses of its frame and of its current or next instruction. */
static bool is_at(const struct evaluator_state *state, const struct python_record *record,
                  struct python_candidates *candidates)
{
    return record->instruction &&
           holds(state, record->instruction, record->instruction + INSTRUCTION_SIZE,
                 &candidates->instructions) &&
           (!record->frame || holds(state, record->frame, record->frame, &candidates->frames));
}

/* Whether the sample was taken in the call that the nearest reading shows. */
static bool is_same_call(const struct native_stack *native, struct python_candidates *candidates)
{
    const struct abi *abi = abi_of(native->source->sampling.machine);
    const struct python_record *all = candidates->all;
    struct evaluator_state state = {.copy = &native->snapshot->copy,
                                    .is_in_call = python_is_in_native_call(native->stack),
                                    .preserved =
                                        abi->machine == EM_AARCH64 ? X19_TO_X29 : RBX_RBP_R12_TO_R15};

    if (unwind_find(abi, native->space, &native->snapshot->registers, state.copy, python_is_evaluator,
                    &state.frame))
        return is_at(&state, all, candidates);
    /* The copy ends below the interpreter. We trust a thread that was in one call both before and after. */
    return is_truncated(native->stack) && candidates->count == 2 && all[0].instruction &&
           all[0].instruction == all[1].instruction && all[0].stack == all[1].stack;
}

/* On Linux, CPython has no other condition variables: its locks are semaphores. */
static bool is_gil_wait(const struct stack *stack)
{
    for (; stack->caller; stack = stack->caller) {
        if (strstr(stack->frame->name, "pthread_cond_") && strstr(stack->frame->name, "wait") &&
            python_is_usual_name(stack->caller->frame->module))
            return true;
    }
    return false;
}

static const struct stack *join(const struct native_stack *native, struct python_candidates *candidates,
                                struct python_totals *totals)
{
    /* To take the farther reading when it fits the sample would give native calls more than their share. */
    const struct stack *python = candidates->all[0].stack;
    bool same_call = !native->snapshot ||
                     (is_same_call(native, candidates) && has_steady_callers(candidates, candidates->all));

    if (!python && !python_has_evaluator(native->stack))
        return native->stack;
    totals->stacks++;
    if (!python) {
        totals->unread++;
        python = stack_push_note(NULL, PYTHON_UNREAD_NOTE);
        if (!native->snapshot && is_gil_wait(native->stack))
            python = stack_push_note(python, PYTHON_GIL_NOTE);
        return python_stack_join(native->stack, python, true);
    }
    totals->torn += strcmp(python->frame->name, PYTHON_TORN_NOTE) == 0;
    return python_stack_join(native->stack, python, same_call);
}

const struct stack *python_frames_add(const struct native_stack *native, struct python_candidates *candidates,
                                      struct python_totals *totals)
{
    /* The stack of a thread that was asleep from the start may be unwound only in part. */
    bool applies =
        candidates->count && (!native->snapshot || may_be_in_python(native, candidates->all[0].binary));
    const struct stack *stack = applies ? join(native, candidates, totals) : native->stack;

    candidates->count = 0;
    return stack;
}
