#include "lib/stacks/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The list has no sizes, so a function ends at the next symbol, unless that is implausibly far. */
#define FUNCTION_SIZE_LIMIT (128 << 10)

struct listed {
    uint64_t address;
    const char *function; /* NULL for data */
};

typedef ARRAY(struct listed) listing;

static int compare_listed(const void *left, const void *right)
{
    const struct listed *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

/* Lines are "ADDRESS TYPE NAME", then maybe a tab and a module. */
static void parse_listing(char *text, listing *list)
{
    bool sorted = true;

    for (char *line, *rest; (line = strsep(&text, "\n"));) {
        uint64_t address = strtoull(line, &rest, 16);

        if (!address || strnlen(rest, 4) < 4)
            continue;
        rest[strcspn(rest, "\t")] = '\0';
        sorted = sorted && (!list->count || list->items[list->count - 1].address <= address);
        *array_append(list) = (struct listed){address, strchr("tTwW", rest[1]) ? rest + 3 : NULL};
    }
    if (!sorted)
        qsort(list->items, list->count, sizeof(*list->items), compare_listed);
}

bool kernel_symbols_load(struct kernel_symbols *kernel, const char *path)
{
    FILE *file = fopen(path, "re");
    listing list = {0};
    char *text = NULL;
    size_t capacity = 0;

    if (!file)
        return false;
    if (getdelim(&text, &capacity, '\0', file) > 0)
        parse_listing(text, &list);
    fclose(file);
    *array_append(&kernel->texts) = text;

    for (size_t i = 0, next = 0; i < list.count; i++) {
        uint64_t start = list.items[i].address, size = FUNCTION_SIZE_LIMIT;

        while (next < list.count && list.items[next].address <= start)
            next++;
        if (next < list.count)
            size = MIN(size, list.items[next].address - start);
        if (list.items[i].function)
            symbols_add(&kernel->symbols, start, start + size, list.items[i].function);
    }
    free(list.items);
    /* Sorts them now rather than while samples wait. */
    symbols_find(&kernel->symbols, 0);
    return kernel->symbols.all.count > 0;
}

void kernel_symbols_add(struct kernel_symbols *kernel, uint64_t start, uint64_t end, const char *name)
{
    char *copy = copy_text(name);

    *array_append(&kernel->texts) = copy;
    symbols_add(&kernel->symbols, start, end, copy);
}

void kernel_symbols_clear(struct kernel_symbols *kernel)
{
    array_for_each(text, &kernel->texts)
        free(*text);
    free(kernel->texts.items);
    free(kernel->symbols.all.items);
    table_clear(&kernel->frames, NULL);
    *kernel = (struct kernel_symbols){0};
}

static const struct stack_frame *frame_at(struct kernel_symbols *kernel, uint64_t address)
{
    const struct stack_frame *frame = table_get(&kernel->frames, 0, address);

    if (!frame) {
        const struct symbol *symbol = symbols_find(&kernel->symbols, address);

        frame = stack_frame_of(STACK_FRAME_KERNEL, symbol ? symbol->name : "[kernel]", KERNEL_MODULE);
        table_put(&kernel->frames, 0, address, (void *)frame);
    }
    return frame;
}

const struct stack *kernel_symbols_push(struct kernel_symbols *kernel, const struct stack *stack,
                                        const uint64_t *chain, size_t depth)
{
    while (depth-- > 0) {
        /* A return address may be the first of the next function. */
        const struct stack_frame *frame = frame_at(kernel, chain[depth] - (depth > 0));

        if (!stack || frame != stack->frame || frame->name[0] != '[')
            stack = stack_push(stack, frame);
    }
    return stack;
}
