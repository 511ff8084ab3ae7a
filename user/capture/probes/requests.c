#include "capture/probes/requests.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_SIZE_LIMIT (64 << 20)
#define PLT_SIZE_LIMIT (1 << 20)
#define CHUNK_SIZE (64 << 10)
#define WORD 4
#define STUB_ALIGNMENT 8
#define STUB_SIZE 16
#define CALL_LIMIT 256

/* arm64 builds a number 16 bits at a time. The masks leave out the register and its width. */
#define MOVE_MASK 0x7fffffe0
#define MOVE_KIND_MASK 0x7fe00000
#define MOVZ 0x52800000
#define MOVN 0x12800000
#define MOVK_MASK 0x7f800000
#define MOVK 0x72800000
#define MOVE_TO_ESI 0xbe

static bool is_arm64(const struct disasm *disasm)
{
    return disasm->architecture->machine == EM_AARCH64;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* Returns true to stop. */
typedef bool chunk_visitor(const struct disasm *disasm, const uint8_t *bytes, size_t size, uint64_t address,
                           void *context);

/* The chunks overlap, so that each four bytes lie wholly in one. */
static bool visit_text(const struct disasm *disasm, chunk_visitor *visit, void *context)
{
    uint8_t *bytes = allocate(CHUNK_SIZE + WORD);
    uint64_t address, size;
    bool stopped = false;

    if (!elf_file_section(disasm->file, ".text", &address, &size) || size > TEXT_SIZE_LIMIT)
        size = 0;
    for (uint64_t at = 0; at < size && !stopped; at += CHUNK_SIZE) {
        size_t got =
            elf_file_read_code(disasm->file, address + at, bytes, MIN(size - at, CHUNK_SIZE + WORD - 1));

        stopped = visit(disasm, bytes, got, address + at, context);
    }
    free(bytes);
    return stopped;
}

/* The second form starts a number whose sign was extended. */
static bool moves_low_half(uint32_t word, uint32_t number)
{
    return (word & MOVE_MASK) == (MOVZ | (number & 0xffff) << 5) ||
           (word & MOVE_MASK) == (MOVN | (~number & 0xffff) << 5);
}

static bool has_number(const struct disasm *disasm, const uint8_t *bytes, size_t size, uint64_t address,
                       void *number)
{
    (void)address;
    if (!is_arm64(disasm))
        return memmem(bytes, size, number, WORD);
    for (size_t at = 0; at + WORD <= size; at += WORD) {
        if (moves_low_half(word_at(bytes + at), *(uint32_t *)number))
            return true;
    }
    return false;
}

bool requests_are_made(const struct disasm *disasm, const char *symbol, uint32_t request)
{
    return elf_file_import_slot(disasm->file, symbol) && visit_text(disasm, has_number, &request);
}

struct call_search {
    uint64_t slot;
    address_array stubs, calls;
};

static void find_stubs(const struct disasm *disasm, const char *section, struct call_search *search)
{
    uint64_t address, size;

    if (!elf_file_section(disasm->file, section, &address, &size))
        return;
    for (uint64_t at = address; at - address < MIN(size, PLT_SIZE_LIMIT) && search->stubs.count < WORD;
         at += STUB_ALIGNMENT) {
        uint8_t stub[STUB_SIZE];
        size_t got = elf_file_read_code(disasm->file, at, stub, sizeof(stub));

        if (disasm->architecture->stub_slot(stub, got, at) == search->slot)
            *array_append(&search->stubs) = at;
    }
}

/* Where the word leads if it is arm64's b or bl, or the end of a call or jump of x86-64. */
static uint64_t target_of(bool arm64, uint32_t word, uint64_t address)
{
    if (!arm64)
        return address + WORD + (int32_t)word;
    return (word & 0x7c000000) == 0x14000000 ? address + ((int32_t)(word << 6) >> 4) : 0;
}

static bool find_calls(const struct disasm *disasm, const uint8_t *bytes, size_t size, uint64_t address,
                       void *context)
{
    struct call_search *search = context;
    bool arm64 = is_arm64(disasm);

    for (size_t at = 0; at + WORD <= size && search->calls.count < CALL_LIMIT; at += arm64 ? WORD : 1) {
        uint64_t target = target_of(arm64, word_at(bytes + at), address + at);

        if (target == search->slot || addresses_contain(&search->stubs, target))
            *array_append(&search->calls) = address + at;
    }
    return search->calls.count == CALL_LIMIT;
}

address_array requests_find_calls(const struct disasm *disasm, const char *symbol)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    struct call_search search = {.slot = elf_file_import_slot(disasm->file, symbol)};

    for (size_t i = 0; search.slot && i < COUNT_OF(sections); i++)
        find_stubs(disasm, sections[i], &search);
    if (search.slot)
        visit_text(disasm, find_calls, &search);
    free(search.stubs.items);
    return search.calls;
}

bool request_is_other(const struct disasm *disasm, const listing *list, const struct instruction *call,
                      uint32_t request)
{
    for (const struct instruction *at = call; at > list->items && !listing_jumps_to(list, at->address);) {
        uint8_t bytes[2 * WORD] = {0};

        if ((--at)->flow != FLOW_NEXT || !at->understood)
            break;
        if (!(at->written >> disasm->architecture->arguments[1] & 1))
            continue;
        elf_file_read_code(disasm->file, at->address, bytes, MIN(at->size, sizeof(bytes)));
        if (!is_arm64(disasm))
            return bytes[0] == MOVE_TO_ESI && word_at(bytes + 1) != request;

        uint32_t word = word_at(bytes), kind = word & MOVE_KIND_MASK;
        if ((word & MOVK_MASK) != MOVK)
            return (kind == MOVZ || kind == MOVN) && !moves_low_half(word, request);
    }
    return false;
}
