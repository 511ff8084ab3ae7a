#include "capture/probes/resolve.h"

#define WORD_SIZE 8

void standpoint_init(struct standpoint *standpoint, const struct architecture *architecture)
{
    *standpoint = (struct standpoint){.architecture = architecture};
    tracker_init(&standpoint->tracker, architecture);
}

static bool locate(const struct standpoint *standpoint, const struct wanted *wanted,
                   struct location *location)
{
    const struct architecture *architecture = standpoint->architecture;
    int index = wanted->number - 1, past_registers = index - architecture->argument_count;

    if (wanted->source == WANT_ADDRESS) {
        *location = (struct location){.base = architecture->program_counter};
        return true;
    }
    if (wanted->source == WANT_ARGUMENT && past_registers >= 0) {
        int32_t offset = architecture->return_address_size + past_registers * WORD_SIZE;

        *location =
            (struct location){architecture->stack_pointer, true, offset - standpoint->tracker.stack_change};
        return true;
    }
    int original = wanted->source == WANT_RESULT ? architecture->result : architecture->arguments[index];
    return tracker_find(&standpoint->tracker, original, wanted->is_int, location);
}

static bool resolve(const struct standpoint *standpoint, const struct wanted *wanted, struct recipe *recipe,
                    struct fetch *fetch)
{
    struct location location;

    switch (wanted->source) {
    case WANT_NOTHING:
        return true;
    case WANT_TASK_OFFSET:
        fetch->add = standpoint->task_offset;
        return true;
    case WANT_SAVED:
        fetch->source = wanted->number == 1 ? FETCH_SAVED_FIRST : FETCH_SAVED_SECOND;
        recipe->restores = true;
        break;
    default:
        if (!locate(standpoint, wanted, &location))
            return false;
        fetch->source = FETCH_REGISTER;
        fetch->register_offset = location.base * WORD_SIZE;
        if (location.in_memory)
            fetch->offset[fetch->loads++] = location.offset;
    }
    for (size_t i = 0; i < wanted->loads; i++)
        fetch->offset[fetch->loads++] = wanted->offset[i];
    return true;
}

bool resolve_recipe(const struct standpoint *standpoint, const struct wants *wants, int type,
                    struct recipe *recipe)
{
    *recipe = (struct recipe){
        .type = type,
        .silent = wants->silent,
        .saves = wants->save[0].source != WANT_NOTHING,
        .frame.register_offset = standpoint->architecture->stack_pointer * WORD_SIZE,
        .frame.add = standpoint->frame_offset - standpoint->tracker.stack_change,
        .data_kind = wants->data_kind,
        .data_size = wants->data_size,
    };

    bool found = resolve(standpoint, &wants->data, recipe, &recipe->data);
    for (size_t i = 0; i < EVENT_VALUES; i++)
        found &= resolve(standpoint, &wants->value[i], recipe, &recipe->value[i]);
    for (size_t i = 0; i < SAVED_VALUES; i++)
        found &= resolve(standpoint, &wants->save[i], recipe, &recipe->save[i]);
    return found;
}
