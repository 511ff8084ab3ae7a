#include "capture/disasm/listing.h"

#include <stdlib.h>

#define LISTING_SIZE_LIMIT (512 << 10)
#define STUB_SIZE 16
#define TAIL_CALL_LIMIT 16
#define EXIT_LIMIT 256

bool disasm_init(struct disasm *disasm, struct elf_file *file)
{
    int machine = elf_file_machine(file);

    *disasm = (struct disasm){file, machine == EM_AARCH64 ? &arm64_architecture : NATIVE_ARCHITECTURE};
    return disasm->architecture->machine == machine;
}

listing disasm_list(const struct disasm *disasm, uint64_t address, uint64_t size)
{
    uint8_t *bytes = allocate(size = MIN(size, LISTING_SIZE_LIMIT));
    struct instruction instruction;
    listing list = {0};

    size = elf_file_read_code(disasm->file, address, bytes, size);
    for (size_t at = 0;
         at < size && disasm->architecture->decode(bytes + at, size - at, address + at, &instruction);
         at += instruction.size)
        *array_append(&list) = instruction;
    free(bytes);
    return list;
}

const char *disasm_callee(const struct disasm *disasm, const struct instruction *instruction)
{
    uint64_t slot = instruction->slot;
    uint8_t stub[STUB_SIZE];

    if (instruction->target) {
        size_t size = elf_file_read_code(disasm->file, instruction->target, stub, sizeof(stub));

        slot = disasm->architecture->stub_slot(stub, size, instruction->target);
    }
    return slot ? elf_file_slot_symbol(disasm->file, slot) : NULL;
}

bool addresses_contain(const address_array *addresses, uint64_t address)
{
    array_for_each(item, addresses) {
        if (*item == address)
            return true;
    }
    return false;
}

bool listing_jumps_to(const listing *list, uint64_t address)
{
    array_for_each(instruction, list) {
        if (instruction->target == address && instruction->flow != FLOW_CALL)
            return true;
    }
    return false;
}

struct exit_search {
    const struct disasm *disasm;
    struct elf_function parts[TAIL_CALL_LIMIT];
    size_t part_count;
    struct exits exits;
};

static bool is_inside(const struct elf_function *part, uint64_t address)
{
    return address - part->address < part->size;
}

static void add_exit(struct exit_search *search, const struct instruction *instruction)
{
    bool usable = !instruction->unsafe && instruction->flow != FLOW_BRANCH &&
                  search->exits.addresses.count < EXIT_LIMIT;

    if (usable)
        *array_append(&search->exits.addresses) = instruction->address;
    search->exits.incomplete |= !usable || instruction->flow != FLOW_RETURN;
}

static bool follow(struct exit_search *search, uint64_t address)
{
    for (size_t i = 0; i < search->part_count; i++) {
        if (is_inside(&search->parts[i], address))
            return true;
    }
    if (search->part_count == TAIL_CALL_LIMIT ||
        !elf_file_function_at(search->disasm->file, address, &search->parts[search->part_count]))
        return false;
    search->part_count++;
    return true;
}

static bool follow_jump(struct exit_search *search, const struct instruction *jump)
{
    const char *callee = disasm_callee(search->disasm, jump);
    const struct elf_function *own = callee ? elf_file_find(search->disasm->file, callee) : NULL;

    if (callee)
        return own && follow(search, own->address);
    return jump->target && follow(search, jump->target);
}

/* Tells a tail call through a register from a switch's jump table. */
static bool follows_epilogue(const listing *list, const struct instruction *jump)
{
    for (const struct instruction *at = jump; at > list->items; at--) {
        if (at[-1].stack_change)
            return at[-1].stack_change > 0;
        if (at[-1].flow != FLOW_NEXT)
            break;
    }
    array_for_each(instruction, list) {
        if (instruction->flow == FLOW_RETURN)
            return false;
    }
    return true;
}

static void search_part(struct exit_search *search, const struct elf_function *part)
{
    listing list = disasm_list(search->disasm, part->address, part->size);
    uint64_t decoded = 0;

    array_for_each(instruction, &list) {
        decoded += instruction->size;
        if (instruction->flow == FLOW_RETURN)
            add_exit(search, instruction);
        if ((instruction->flow != FLOW_JUMP && instruction->flow != FLOW_BRANCH) ||
            is_inside(part, instruction->target))
            continue;
        if (instruction->target || instruction->slot ? !follow_jump(search, instruction)
                                                     : follows_epilogue(&list, instruction))
            add_exit(search, instruction);
    }
    search->exits.incomplete |= decoded < part->size;
    free(list.items);
}

struct exits disasm_find_exits(const struct disasm *disasm, const struct elf_function *function)
{
    struct exit_search search = {.disasm = disasm, .parts = {*function}, .part_count = 1};

    for (size_t i = 0; i < search.part_count; i++)
        search_part(&search, &search.parts[i]);
    search.exits.incomplete |= search.exits.addresses.count == 0;
    return search.exits;
}
