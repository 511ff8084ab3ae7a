#include "agent/hooks.h"

#include <string.h>

#include "agent/ring_writer.h"
#include "agent/rows.h"

#define HOOK_BITS 10
#define TAIL_CALL_LIMIT 8
#define SEARCH_LIMIT 64

/*
 * A function of unknown signature must find the stack as its caller left it, so its hook has no frame in
 * which to keep the return address. Instead, each pair of a hook and a return address gets a stub to return
 * to. That leaves no state of a call behind, so longjmp, exceptions and coroutines need no care.
 */
struct return_site {
    uint64_t return_address; /* into the program; the stub's unwind table reads it */
    uint64_t key;            /* the return address that was replaced, above the hook's number */
};
_Static_assert(sizeof(struct return_site) == STUB_SIZE && HOOK_LIMIT == 1 << HOOK_BITS, "layout");

struct hook hooks[HOOK_LIMIT];
__attribute__((used)) struct return_site return_sites[RETURN_SITE_LIMIT];

uint64_t hook_stub(const struct hook *hook)
{
    return (uintptr_t)hook_stubs + (hook - hooks) * STUB_SIZE;
}

struct hook *hook_at(uint64_t address)
{
    uint64_t number = (address - (uintptr_t)hook_stubs) / STUB_SIZE;

    return number < HOOK_LIMIT ? &hooks[number] : NULL;
}

struct hook *hook_new(uint64_t function, const struct agent_row *row)
{
    for_each_library_hook(hook) {
        if (!hook->next) {
            *hook = (struct hook){.function = function, .row = row};
            SHARED_STORE(&hook->next, function);
            return hook;
        }
    }
    ring_writer_report(PROBLEM_TOO_MANY_HOOKS);
    return NULL;
}

struct hook *hook_in_chain(struct hook *hook, const struct agent_row *row)
{
    while (memcmp(&hook->row->spec, &row->spec, sizeof(row->spec)) != 0) {
        if (hook->next == hook->function) {
            struct hook *added = hook_new(hook->function, row);

            if (!added)
                return NULL;
            added->anchor = hook->anchor;
            added->anchor_value = hook->anchor_value;
            SHARED_STORE(&hook->next, hook_stub(added));
        }
        hook = hook_at(hook->next);
    }
    return hook;
}

/* What the runtime should call instead of `function`, which the program passes to the hook `setter`. */
static uint64_t stub_for_callback(uint64_t function, const struct hook *setter)
{
    for (struct hook *hook = hooks; function && hook < hooks + CALLBACK_HOOKS; hook++) {
        uint64_t next = SHARED_LOAD(&hook->next);

        if ((!next && SHARED_REPLACE(&hook->next, &next, function)) || next == function ||
            hook_stub(hook) == function) {
            SHARED_STORE(&hook->function, SHARED_LOAD(&hook->next));
            SHARED_STORE(&hook->row, setter->row + 1);
            __atomic_fetch_or(&hook->wanted_by, SHARED_LOAD(&setter->wanted_by), __ATOMIC_RELAXED);
            return hook_stub(hook);
        }
    }
    if (function)
        ring_writer_report(PROBLEM_TOO_MANY_HOOKS);
    return function;
}

/* A hooked function that ends in a tail call passes on the address of its return stub. */
static const struct return_site *site_at(uint64_t return_address)
{
    uint64_t number = (return_address - (uintptr_t)return_stubs) / STUB_SIZE;

    return number < RETURN_SITE_LIMIT ? &return_sites[number] : NULL;
}

static const struct return_site *outer_site(const struct return_site *site)
{
    return site_at(SHARED_LOAD(&site->key) >> HOOK_BITS);
}

static size_t count_sites(const struct return_site *site)
{
    size_t count = 0;

    for (; site; site = outer_site(site))
        count++;
    return count;
}

/* Returns 0 if there is none left. */
static uint64_t return_stub_for(size_t hook_number, uint64_t return_address)
{
    const struct return_site *outer = site_at(return_address);
    uint64_t key = return_address << HOOK_BITS | hook_number;

    for (size_t i = 0; i < SEARCH_LIMIT; i++) {
        size_t number = ((key * 0x9e3779b97f4a7c15ULL >> 32) + i) % RETURN_SITE_LIMIT;
        struct return_site *site = &return_sites[number];
        uint64_t found = SHARED_LOAD(&site->key);

        if ((found || !SHARED_REPLACE(&site->key, &found, key)) && found != key)
            continue;
        if (!SHARED_LOAD(&site->return_address))
            SHARED_STORE(&site->return_address, outer ? SHARED_LOAD(&outer->return_address) : return_address);
        return (uintptr_t)return_stubs + number * STUB_SIZE;
    }
    return 0;
}

static __attribute__((noinline)) int enter_any_signature(struct hooked_call *call)
{
    if (!ring_writer_wants(SHARED_LOAD(&call->hook->wanted_by)))
        return JUMP_TO_TARGET;

    const struct hook_spec *spec = &call->hook->row->spec;
    uint64_t return_address = call->stack[-1];
    size_t depth = count_sites(site_at(return_address));
    uint64_t stub = depth < TAIL_CALL_LIMIT ? return_stub_for(call->hook - hooks, return_address) : 0;

    if (!stub) {
        ring_writer_report(PROBLEM_TOO_MANY_CALLERS);
        return JUMP_TO_TARGET;
    }
    /* The tracer then sees a tail call as a call inside the one that made it. */
    call->entry_sp -= depth;
    record_event(call, &spec->before, spec->type);
    call->registers[SCRATCH_REGISTER] = call->target;
    call->target = stub;
    return JUMP_TO_RETURN_STUB;
}

/* Any program may call ioctl, so the tracer hears of one only when it makes the request. */
static bool admit_request(const struct hooked_call *call, const struct hook_spec *spec)
{
    static bool has_announced;

    if ((uint32_t)call->registers[1] != spec->request)
        return false;
    if (!SHARED_LOAD(&has_announced)) {
        SHARED_STORE(&has_announced, true);
        call_with_vectors_saved(ring_writer_announce);
    }
    return true;
}

__attribute__((used)) int call_enter(struct hooked_call *call, size_t hook_number, const uint64_t *stack)
{
    const struct hook *hook = &hooks[hook_number];
    const struct agent_row *row = SHARED_LOAD(&hook->row);
    const struct hook_spec *spec = &row->spec;

    if (spec->request && !admit_request(call, spec)) {
        call->target = SHARED_LOAD(&hook->next);
        return JUMP_TO_TARGET;
    }
    if (__builtin_expect(ring_writer_has_new_rows(), false))
        call_with_vectors_saved(rows_update);
    call->target = SHARED_LOAD(&hook->next);
    /* A read can block from before a tracer comes until after, and only its return makes an event. */
    if (!spec->before.silent && !ring_writer_is_awake())
        return JUMP_TO_TARGET;
    call->hook = hook;
    call->stack = stack;
    call->entry_sp = (uintptr_t)stack;
    if (has_any_signature(row))
        return enter_any_signature(call);
    if (!spec->before.silent)
        record_event(call, &spec->before, spec->type);
    if (spec->callback_argument)
        call->registers[spec->callback_argument - 1] =
            stub_for_callback(call->registers[spec->callback_argument - 1], hook);
    if (spec->place == ON_ENTRY || spec->place == BEFORE_CALLS_TO)
        return JUMP_TO_TARGET;
    record_saves(call);
    return CALL_TARGET_IN_FRAME;
}

__attribute__((used)) void call_leave(struct hooked_call *call)
{
    const struct hook_spec *spec = &call->hook->row->spec;

    if (ring_writer_is_awake())
        record_event(call, &spec->after,
                     spec->type | (spec->place == AROUND_CALLS_TO && spec->before.silent ? 0 : EVENT_RETURN));
}

__attribute__((used)) void call_return(struct hooked_call *call, const struct return_site *site,
                                       const uint64_t *stack)
{
    call->stack = stack;
    for (size_t depth = count_sites(site); depth-- > 0; site = outer_site(site)) {
        call->hook = &hooks[SHARED_LOAD(&site->key) % HOOK_LIMIT];
        call->entry_sp = (uintptr_t)stack - depth;
        call_leave(call);
    }
}
