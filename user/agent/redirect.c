#include "agent/exports.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/ring_writer.h"
#include "agent/system.h"
#include "agent/thread.h"

/* In both instruction sets, a direct call or jump is retargeted by one 32-bit store. */
typedef int32_t operand __attribute__((aligned(1), may_alias));

#define VENEER_SIZE 16
#define VENEERS_SIZE (HOOK_LIMIT * VENEER_SIZE)
#define CACHE_LINE 64

#ifdef __aarch64__
#define STEP 4
#define OPCODE_SIZE 0
#define REACH (1L << 27)
#define JUMP_THROUGH_NEXT_WORD 0xd61f020058000050ULL /* ldr x16, .+8; br x16 */

static uint64_t branch_target(const operand *at)
{
    bool is_b_or_bl = (*at & 0x7c000000) == 0x14000000;

    return is_b_or_bl ? (uintptr_t)at + ((int32_t)((uint32_t)*at << 6) >> 4) : 0;
}

static int32_t branch_to(const operand *at, uint64_t target)
{
    return (*at & 0xfc000000) | ((target - (uintptr_t)at) >> 2 & 0x03ffffff);
}
#else
#define STEP 1
#define OPCODE_SIZE 1
#define REACH (1L << 31)
#define JUMP_THROUGH_NEXT_WORD 0xcccc0000000225ffULL /* jmp *2(%rip) */

static uint64_t branch_target(const operand *at)
{
    uint8_t opcode = ((const uint8_t *)at)[-1];

    return opcode == 0xe8 || opcode == 0xe9 ? (uintptr_t)(at + 1) + *at : 0;
}

static int32_t branch_to(const operand *at, uint64_t target)
{
    return target - (uintptr_t)(at + 1);
}
#endif

/* The starts of all functions, in order, from the unwinder's index. */
struct function_index {
    uint64_t base;
    const int32_t (*entries)[2];
    size_t count;
};

static struct function_index list_functions(const struct loaded_object *object)
{
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    const Elf64_Phdr *segment = object_segment(object, PT_GNU_EH_FRAME);
    const uint32_t *header = segment ? (void *)(object->base + segment->p_vaddr) : NULL;

    if (!header || memcmp(header, usual_encodings, sizeof(usual_encodings)) != 0)
        return (struct function_index){0};
    return (struct function_index){(uintptr_t)header, (const void *)(header + 3), header[2]};
}

/* The index gives no lengths; the entry that it points to does. */
static uint32_t function_size(const struct function_index *functions, size_t index)
{
    return ((const uint32_t *)(functions->base + functions->entries[index][1]))[3];
}

static bool calls_itself_through_plt(const struct loaded_object *object)
{
    for (size_t i = 0; i < object->plt.count; i++) {
        if (is_defined_function(&object->symbols[ELF64_R_SYM(object->plt.items[i].r_info)]))
            return true;
    }
    return false;
}

static void fill_veneers(uint64_t *veneers)
{
    for (size_t i = 0; i < HOOK_LIMIT; i++) {
        veneers[2 * i] = JUMP_THROUGH_NEXT_WORD;
        veneers[2 * i + 1] = (uintptr_t)hook_stubs + i * STUB_SIZE;
    }
    __builtin___clear_cache((char *)veneers, (char *)veneers + VENEERS_SIZE);
}

static bool is_near(uint64_t from, uint64_t to)
{
    return MAX(from, to) - MIN(from, to) < REACH - VENEERS_SIZE;
}

/* The stubs if a branch at `from` reaches them, or else a table of jumps to them, laid out alike; or 0. */
static uint64_t stubs_near(uint64_t from)
{
    static uint64_t veneers;
    _Static_assert(VENEER_SIZE == STUB_SIZE, "layout");

    if (is_near(from, (uintptr_t)hook_stubs))
        return (uintptr_t)hook_stubs;
    for (int64_t hint = -REACH / 2; hint < REACH / 2 && !is_near(from, veneers); hint += REACH / 1024) {
        long memory = QUIET_SYSCALL(mmap, from + hint, VENEERS_SIZE, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);

        if (memory < 0)
            break;
        if (is_near(from, memory))
            fill_veneers((uint64_t *)memory);
        if (is_near(from, memory) &&
            QUIET_SYSCALL(mprotect, memory, VENEERS_SIZE, PROT_READ | PROT_EXEC) == 0)
            veneers = memory;
        else
            QUIET_SYSCALL(munmap, memory, VENEERS_SIZE);
    }
    return veneers && is_near(from, veneers) ? veneers : 0;
}

static void store_operand(void *place, const void *value)
{
    *(volatile operand *)place = *(const int32_t *)value;
    __builtin___clear_cache(place, (char *)place + sizeof(operand));
}

static void redirect(const struct loaded_object *object, operand *at, const struct hook *hook)
{
    bool could_tear = object->has_run && (uintptr_t)at % CACHE_LINE > CACHE_LINE - sizeof(*at);
    uint64_t stubs = could_tear ? 0 : stubs_near((uintptr_t)at);
    int32_t value = branch_to(at, stubs + hook_stub(hook) - (uintptr_t)hook_stubs);

    if (!stubs || !object_edit(object, at, sizeof(*at), store_operand, &value))
        ring_writer_report(PROBLEM_DIRECT_CALLS);
}

void redirect_branches(const struct loaded_object *object, const struct fresh_hooks *fresh)
{
    struct function_index functions = list_functions(object);

    if (calls_itself_through_plt(object))
        return;
    for (size_t i = 0; i < functions.count; i++) {
        uint64_t start = functions.base + functions.entries[i][0], end = start + function_size(&functions, i);

        if (!object_segment_at(object, start) || !object_segment_at(object, end - 1))
            continue;
        for (uint64_t at = start + OPCODE_SIZE; at + sizeof(operand) <= end; at += STEP) {
            uint64_t target = branch_target((operand *)at);
            const struct hook *hook = target == start ? NULL : fresh_hook_of(fresh, target);

            if (hook)
                redirect(object, (operand *)at, hook);
        }
    }
}

/* Zeroed data can be gigabytes of arrays that were never touched. */
#define ZEROED_DATA_LIMIT (1 << 20)
#define WORDS_AT_ONCE 64

static bool is_bound_by_name(const struct loaded_object *object, struct relocations relocations,
                             uint64_t word)
{
    for (const Elf64_Rela *item = relocations.items; item < relocations.items + relocations.count; item++) {
        if (object->base + item->r_offset == word)
            return ELF64_R_SYM(item->r_info) != 0;
    }
    return false;
}

static bool may_redirect(const struct loaded_object *object, const struct hook *hook, uint64_t word)
{
    return hook->redirect == REDIRECT_ALL_POINTERS || is_bound_by_name(object, object->plt, word) ||
           (hook->redirect == REDIRECT_SYMBOLIC_POINTERS &&
            (!object_segment_at(object, hook->function) || is_bound_by_name(object, object->data, word)));
}

static void redirect_range(const struct loaded_object *object, const struct fresh_hooks *fresh,
                           uint64_t start, uint64_t end)
{
    struct agent_thread pages = {0};
    uint64_t words[WORDS_AT_ONCE];

    for (uint64_t at = roundup(start, sizeof(*words)), count; at + sizeof(*words) <= end;
         at += count * sizeof(*words)) {
        count = MIN(end - at, sizeof(words) - at % sizeof(words)) / sizeof(*words);
        thread_peek(&pages, words, at, 0, count); /* a program may keep guard pages among its data */
        for (size_t i = 0; i < count; i++) {
            const struct hook *hook = fresh_hook_of(fresh, words[i]);

            if (hook && !may_redirect(object, hook, at + i * sizeof(*words)))
                ring_writer_report(PROBLEM_POINTERS);
            else if (hook)
                object_replace(object, (uint64_t *)at + i, words[i], hook_stub(hook));
        }
    }
}

void redirect_pointers(const struct loaded_object *object, const struct fresh_hooks *fresh)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uint64_t start = object->base + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            redirect_range(object, fresh, start,
                           start + MIN(segment->p_memsz, segment->p_filesz + ZEROED_DATA_LIMIT));
    }
}
