#include "capture/probes/plan.h"

#include <stdlib.h>
#include <string.h>

#include "capture/disasm/tracker.h"
#include "capture/probes/requests.h"
#include "lib/base/names.h"
#include "lib/elf/symbol_name.h"

/* How far a probe may move to reach a simulated instruction. */
#define SLIDE_LIMIT 64
#define SITE_LIMIT 8192
#define WORD_SIZE 8

/* Where a probe stands, relative to the entry or call whose values it fetches. */
struct site_state {
    const struct architecture *architecture;
    struct tracker tracker;
    int32_t entry_sp_offset; /* from the stack pointer where the tracker began to the one at the entry */
    int32_t member_offset;
    bool may_tail_call;
};

struct planner {
    const struct disasm *disasm;
    const struct probe_row *row;
    const char *function;
    site_array *sites;
    uint64_t start;
    bool may_tail_call;
};

static void site_state_init(struct site_state *state, const struct architecture *architecture)
{
    *state = (struct site_state){.architecture = architecture};
    tracker_init(&state->tracker, architecture);
}

static bool locate(const struct site_state *state, const struct operand *operand,
                   struct value_location *location)
{
    const struct architecture *architecture = state->architecture;
    int index = operand->number - 1, past_registers = index - architecture->argument_count;

    if (operand->kind == OPERAND_ADDRESS || operand->kind == OPERAND_TAIL_ADDRESS) {
        *location = (struct value_location){.base = architecture->program_counter};
        return true;
    }
    if (operand->kind == OPERAND_RETURN_ADDRESS && !architecture->return_address_size)
        return tracker_find(&state->tracker, architecture->link_register, false, location);
    if (operand->kind == OPERAND_RETURN_ADDRESS) {
        *location = (struct value_location){architecture->stack_pointer, true, -state->tracker.stack_change};
        return true;
    }
    if (operand->kind == OPERAND_ARGUMENT && past_registers >= 0) {
        int32_t offset = architecture->return_address_size + past_registers * WORD_SIZE;

        *location =
            (struct value_location){architecture->stack_pointer, true, offset - state->tracker.stack_change};
        return true;
    }
    int original = operand->kind == OPERAND_RESULT ? architecture->result : architecture->arguments[index];
    return tracker_find(&state->tracker, original, operand->is_int, location);
}

static bool resolve(const struct site_state *state, const struct operand *operand, struct recipe *recipe,
                    struct fetch *fetch)
{
    struct value_location location;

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

/* Works out the recipe for `spec` at a site. False if a wanted value is gone by then. */
static bool resolve_recipe(const struct site_state *state, const struct event_spec *spec, int type,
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

/* Aliases share an entry, and tail calls a return instruction. */
static bool is_planned(const site_array *sites, const struct site *site)
{
    array_for_each(other, sites) {
        if (other->offset == site->offset && other->on_return == site->on_return &&
            other->recipe.type == site->recipe.type)
            return true;
    }
    return false;
}

static bool add_site(const struct planner *planner, const struct instruction *instruction, struct site site)
{
    site.row = planner->row;
    site.function = planner->function;
    site.start = planner->start;
    site.simulated = instruction->simulated;
    if (planner->sites->count == SITE_LIMIT ||
        !elf_file_code_offset(planner->disasm->file, instruction->address, &site.offset))
        return false;
    if (!is_planned(planner->sites, &site))
        *array_append(planner->sites) = site;
    return true;
}

int32_t plan_member_offset(const struct disasm *disasm, const struct probe_row *row)
{
    const struct elf_function *getter = elf_file_find(disasm->file, row->getter);
    listing list = getter ? disasm_list(disasm, getter->address, getter->size) : (listing){0};
    int32_t offset = 0;

    array_for_each(instruction, &list) {
        if (instruction->loads_word && instruction->load_base == disasm->architecture->arguments[0])
            offset = instruction->load_offset;
        if (offset || !instruction->understood)
            break;
    }
    free(list.items);
    return offset;
}

struct code_range {
    const listing *list;
    const struct instruction *first;
    const address_array *exits; /* NULL after a call, where paths may join: only one has saved a value */
    bool stay;
};

static bool may_move_onto(const struct code_range *run, const struct instruction *instruction)
{
    if (run->stay || instruction == run->list->items + run->list->count ||
        instruction > run->first + SLIDE_LIMIT)
        return false;
    /* Two probes on one instruction fire in no set order. */
    return !run->exits || (!addresses_contain(run->exits, instruction->address) &&
                           !listing_jumps_to(run->list, instruction->address));
}

/* Takes the first simulated instruction at which the values can still be had, or else the first safe one. */
static const struct instruction *place_cheaply(const struct planner *planner, const struct code_range *run,
                                               const struct event_spec *spec, bool is_entry)
{
    const struct instruction *best = NULL;
    struct site site = {.is_entry = is_entry};
    struct site_state state;
    struct recipe recipe;
    int type = planner->row->type | (is_entry || planner->row->before.silent ? 0 : EVENT_RETURN);

    site_state_init(&state, planner->disasm->architecture);
    if (planner->row->getter)
        state.member_offset = plan_member_offset(planner->disasm, planner->row);
    state.may_tail_call = planner->may_tail_call;
    for (const struct instruction *at = run->first; resolve_recipe(&state, spec, type, &recipe); at++) {
        if (!at->unsafe && (!best || at->simulated)) {
            best = at;
            site.recipe = recipe;
        }
        if (at->simulated || !tracker_step(&state.tracker, at) || !may_move_onto(run, at + 1))
            break;
    }
    return best && add_site(planner, best, site) ? best : NULL;
}

static bool place_exit(const struct planner *planner, uint64_t address, bool on_return)
{
    const size_t longest_instruction = 15;
    listing list = disasm_list(planner->disasm, address, longest_instruction);
    struct site site = {.on_return = on_return};
    struct site_state state;

    site_state_init(&state, planner->disasm->architecture);
    state.entry_sp_offset = on_return ? -state.architecture->return_address_size : 0;
    bool placed =
        list.count > 0 &&
        resolve_recipe(&state, &planner->row->after, planner->row->type | EVENT_RETURN, &site.recipe) &&
        add_site(planner, list.items, site);
    free(list.items);
    return placed;
}

/* A return probe replaces the address on top of the stack, so it can go anywhere before the stack moves. */
static bool has_cheap_start(const struct code_range *run)
{
    const struct instruction *at = run->first;

    while (!at->simulated && at->understood && !at->stack_change && may_move_onto(run, at + 1))
        at++;
    return at->simulated;
}

static bool place_whole(const struct planner *planner, const listing *list, const struct exits *exits,
                        bool may_probe_return)
{
    struct code_range run = {list, list->items, &exits->addresses, false};
    bool is_api = planner->row->place == AROUND_API_CALL;
    bool cheaper = planner->disasm->architecture->returns_are_dear && has_cheap_start(&run);
    bool return_probe = may_probe_return && is_api && !run.first->unsafe && (cheaper || exits->incomplete);

    /* Short of a return probe, a call whose result we could not see is better not seen at all. */
    if (is_api && exits->incomplete && !return_probe)
        return false;
    run.stay = return_probe && !cheaper;

    const struct instruction *entry = place_cheaply(planner, &run, &planner->row->before, true);
    if (entry && return_probe)
        place_exit(planner, entry->address, true);
    for (size_t i = 0; entry && !return_probe && i < exits->addresses.count; i++)
        place_exit(planner, exits->addresses.items[i], false);
    return entry != NULL;
}

bool plan_function(const struct disasm *disasm, const struct probe_row *row,
                   const struct elf_function *function, const struct plan_options *options, site_array *sites)
{
    struct planner planner = {disasm, row, function->name ? name_from(function->name) : "", .sites = sites};
    struct elf_function whole = *function;
    struct exits exits = {0};

    if (!whole.size && (!elf_file_function_at(disasm->file, function->address, &whole) ||
                        whole.address != function->address))
        return false;

    listing list = disasm_list(disasm, whole.address, whole.size);
    bool placed = list.count > 0 && elf_file_code_offset(disasm->file, whole.address, &planner.start);
    if (placed && row->place != ON_ENTRY)
        exits = disasm_find_exits(disasm, &whole);
    array_for_each(address, &exits.addresses)
        planner.may_tail_call |= *address - whole.address >= whole.size;
    placed = placed && place_whole(&planner, &list, &exits, !options->no_return_probes);
    free(exits.addresses.items);
    free(list.items);
    return placed;
}

/* A jump in place of a call returns to the caller's caller, which only a return probe can see. */
static bool place_call(const struct planner *planner, const listing *list, const struct instruction *call,
                       const struct plan_options *options)
{
    const struct probe_row *row = planner->row;
    bool around = row->place == AROUND_CALLS_TO, is_jump = call->flow == FLOW_JUMP;

    if (is_jump ? around && (row->before.silent || options->no_return_probes)
                : call + 1 == list->items + list->count)
        return false;
    if (!place_cheaply(planner, &(struct code_range){list, call, NULL, true}, &row->before, true))
        return false;
    if (around && is_jump)
        return place_exit(planner, call->address, true);
    return !around ||
           place_cheaply(planner, &(struct code_range){list, call + 1, NULL, false}, &row->after, false);
}

/* The call rather than its stub, which x86-64 would step. */
static bool plan_calls_in(const struct planner *planner, uint64_t address, uint64_t size,
                          const struct plan_options *options)
{
    const struct probe_row *row = planner->row;
    listing list = disasm_list(planner->disasm, address, size);
    bool found = false;

    array_for_each(call, &list) {
        const char *callee =
            call->flow == FLOW_CALL || call->flow == FLOW_JUMP ? disasm_callee(planner->disasm, call) : NULL;

        if (callee && is_same_import(callee, row->symbol) &&
            !(row->request && request_is_other(planner->disasm, &list, call, row->request)))
            found |= place_call(planner, &list, call, options);
    }
    free(list.items);
    return found;
}

/* A file that makes requests can be too large to decode, so this takes only the functions that call. */
static bool plan_requests(const struct planner *planner, const struct plan_options *options)
{
    address_array calls = requests_find_calls(planner->disasm, planner->row->symbol);
    struct elf_function function = {0};
    bool found = false;

    array_for_each(call, &calls) {
        if (*call - function.address >= function.size &&
            elf_file_function_at(planner->disasm->file, *call, &function))
            found |= plan_calls_in(planner, function.address, function.size, options);
    }
    free(calls.items);
    return found;
}

static bool plan_calls(const struct disasm *disasm, const struct probe_row *row,
                       const struct plan_options *options, site_array *sites)
{
    struct planner planner = {disasm, row, row->symbol, .sites = sites};
    uint64_t address, size;

    if (row->request)
        return plan_requests(&planner, options);
    return elf_file_section(disasm->file, ".text", &address, &size) &&
           plan_calls_in(&planner, address, size, options);
}

bool plan_row(const struct disasm *disasm, const struct probe_row *row, const struct plan_options *options,
              site_array *sites)
{
    size_t count;
    const struct elf_function *functions = elf_file_functions(disasm->file, &count);
    address_array done = {0};
    bool found = false;

    if (row->place == BEFORE_CALLS_TO || row->place == AROUND_CALLS_TO)
        return plan_calls(disasm, row, options, sites);
    for (const struct elf_function *function = functions;
         function && function < functions + count && done.count < SITE_LIMIT; function++) {
        /* A name with a dot is a piece that the compiler split off, such as Forward.cold. */
        if (!symbol_matches(row->symbol, function->name) || strchr(function->name, '.') ||
            addresses_contain(&done, function->address))
            continue;
        *array_append(&done) = function->address;
        found |= plan_function(disasm, row, function, options, sites);
    }
    free(done.items);
    return found;
}
