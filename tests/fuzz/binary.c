/* A traced program's ELF file: its functions are listed, and a made-up stack is unwound through it. */
#include "lib/stacks/function_list.h"
#include "lib/stacks/unwind.h"
#include "scratch.h"

#define CODE_START 0x10000
#define STACK_START 0x7000000
#define PLACES_TRIED 32

static void list_functions(const struct scratch *file)
{
    struct function_list functions;

    function_list_open(&functions, dup(file->fd), "input", 0);
    function_list_choose(&functions, "*");
    function_list_close(&functions);
}

static void unwind_through(struct binary *binary, size_t size)
{
    const struct abi *abi = binary->image ? abi_of(elf_file_machine(binary->image->file)) : NULL;
    struct address_space space = {0};
    uint64_t words[PLACES_TRIED];

    address_space_map(&space, &(struct code_region){CODE_START, CODE_START + size, 0, binary});
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = CODE_START + size * i / COUNT_OF(words);
    for (size_t i = 0; abi && i < COUNT_OF(words); i++) {
        struct registers registers = {.pc = words[i]};

        register_set(&registers, abi->stack_pointer, STACK_START);
        register_set(&registers, abi->frame_pointer, STACK_START + 16);
        unwind(abi, &space, &registers, &(struct stack_copy){STACK_START, (uint8_t *)words, sizeof(words)},
               NULL);
    }
    address_space_clear(&space);
}

/* libelf 0.188 itself leaks its copy of a misaligned note. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct scratch file = scratch_file(data, size);
    struct debug_files debug_files = {0};

    list_functions(&file);

    struct binary *binary = binary_new("input", file.fd, &debug_files);
    unwind_through(binary, size);
    binary_free(binary);
    return 0;
}
