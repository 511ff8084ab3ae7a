#include "capture/probes/resolve.h"

#define WORD_SIZE 8

void site_state_init(struct site_state *state, const struct architecture *architecture)
{
    *state = (struct site_state){.architecture = architecture};
    tracker_init(&state->tracker, architecture);
}

static bool locate(const struct site_state *state, const struct operand *operand, struct location *location)
{
    const struct architecture *architecture = state->architecture;
    int index = operand->number - 1, past_registers = index - architecture->argument_count;

    if (operand->kind == OPERAND_ADDRESS || operand->kind == OPERAND_TAIL_ADDRESS) {
        *location = (struct location){.base = architecture->program_counter};
        return true;
    }
    if (operand->kind == OPERAND_ARGUMENT && past_registers >= 0) {
        int32_t offset = architecture->return_address_size + past_registers * WORD_SIZE;

        *location =
            (struct location){architecture->stack_pointer, true, offset - state->tracker.stack_change};
        return true;
    }
    int original = operand->kind == OPERAND_RESULT ? architecture->result : architecture->arguments[index];
    return tracker_find(&state->tracker, original, operand->is_int, location);
}

static bool resolve(const struct site_state *state, const struct operand *operand, struct recipe *recipe,
                    struct fetch *fetch)
{
    struct location location;

    if (operand->kind == OPERAND_TAIL_ADDRESS && !state->may_tail_call)
        return true;
    switch (operand->kind) {
    case OPERAND_NONE:
        return true;
    case OPERAND_MEMBER_OFFSET:
        fetch->add = state->member_offset;
        return true;
    case OPERAND_SAVED:
        fetch->source = operand->number == 1 ? FETCH_SAVED_FIRST : FETCH_SAVED_SECOND;
        recipe->restores = true;
        break;
    default:
        if (!locate(state, operand, &location))
            return false;
        fetch->source = FETCH_REGISTER;
        fetch->register_offset = location.base * WORD_SIZE;
        if (location.in_memory)
            fetch->offset[fetch->loads++] = location.offset;
    }
    for (size_t i = 0; i < operand->loads; i++)
        fetch->offset[fetch->loads++] = operand->offset[i];
    return true;
}

bool resolve_recipe(const struct site_state *state, const struct event_spec *spec, int type,
                    struct recipe *recipe)
{
    *recipe = (struct recipe){
        .type = type,
        .silent = spec->silent,
        .saves = spec->save[0].kind != OPERAND_NONE,
        .entry_sp.register_offset = state->architecture->stack_pointer * WORD_SIZE,
        .entry_sp.add = state->entry_sp_offset - state->tracker.stack_change,
        .data_kind = spec->data_kind,
        .data_size = spec->data_size,
        .length_offset = spec->length_offset,
    };

    bool found = resolve(state, &spec->data, recipe, &recipe->data);
    for (size_t i = 0; i < EVENT_VALUES; i++)
        found &= resolve(state, &spec->value[i], recipe, &recipe->value[i]);
    for (size_t i = 0; i < SAVED_VALUES; i++)
        found &= resolve(state, &spec->save[i], recipe, &recipe->save[i]);
    return found;
}
