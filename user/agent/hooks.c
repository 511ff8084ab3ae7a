#include "agent/hooks.h"

#include "agent/outlet.h"
#include "agent/record.h"

static struct hook hooks[HOOK_LIMIT];

uint64_t hook_stub(const struct hook *hook)
{
    return (uintptr_t)hook_stubs + (hook - hooks) * STUB_SIZE;
}

bool is_stub(uint64_t address)
{
    return address - (uintptr_t)hook_stubs < HOOK_LIMIT * STUB_SIZE;
}

struct hook *hook_new(uint64_t original, const struct probe_row *row)
{
    for (struct hook *hook = hooks + CALLBACK_HOOKS; hook < hooks + HOOK_LIMIT; hook++) {
        if (!hook->original) {
            hook->row = row;
            hook->anchor = NULL;
            SHARED_STORE(&hook->original, original);
            return hook;
        }
    }
    outlet_report(TROUBLE_TOO_MANY_HOOKS);
    return NULL;
}

void hooks_free_unless(bool (*is_in_use)(const struct hook *hook))
{
    for (struct hook *hook = hooks + CALLBACK_HOOKS; hook < hooks + HOOK_LIMIT; hook++) {
        if (hook->original && !is_in_use(hook))
            SHARED_STORE(&hook->original, 0);
    }
}

/* What the runtime should call instead of `function`. */
static uint64_t stub_for_callback(uint64_t function, const struct probe_row *row)
{
    if (!function || is_stub(function))
        return function;
    for (struct hook *hook = hooks; hook < hooks + CALLBACK_HOOKS; hook++) {
        uint64_t original = SHARED_LOAD(&hook->original);

        if ((!original && SHARED_REPLACE(&hook->original, &original, function)) || original == function) {
            hook->row = row;
            return hook_stub(hook);
        }
    }
    outlet_report(TROUBLE_TOO_MANY_HOOKS);
    return function;
}

__attribute__((used)) bool call_enter(struct call *call, size_t hook_number, const uint64_t *stack)
{
    call->target = SHARED_LOAD(&hooks[hook_number].original);

    const struct probe_row *row = hooks[hook_number].row;
    /* A read can block from before a tracer comes until after, and only its return makes an event. */
    if (!row->before.silent && !outlet_is_awake())
        return false;
    call->row = row;
    call->stack = stack;
    if (!row->before.silent)
        record_event(call, &row->before, row->type);
    if (row->callback)
        call->registers[row->callback_argument - 1] =
            stub_for_callback(call->registers[row->callback_argument - 1], row->callback);
    if (row->place == ON_ENTRY || row->place == BEFORE_CALLS_TO)
        return false;
    record_saves(call);
    return true;
}

__attribute__((used)) void call_leave(struct call *call)
{
    const struct probe_row *row = call->row;

    if (outlet_is_awake())
        record_event(call, &row->after, row->place == AROUND_CALLS_TO ? row->type : row->type | EVENT_RETURN);
}
