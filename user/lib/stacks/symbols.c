#include "lib/stacks/symbols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/elf/demangle.h"

void symbols_add(struct symbols *symbols, uint64_t start, uint64_t end, const char *name)
{
    if (end > start)
        *array_append(&symbols->all) = (struct symbol){start, end, name, false};
    symbols->sorted = false;
}

/* Of aliases, the lowest rank wins: the fewest leading underscores, then the shortest name. */
static size_t alias_rank(const char *name)
{
    return strspn(name, "_") * 1000 + strcspn(name, "@");
}

/* Of symbols that start together, the search finds the last. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    if (alias_rank(a->name) != alias_rank(b->name))
        return alias_rank(a->name) > alias_rank(b->name) ? -1 : 1;
    return strcmp(b->name, a->name);
}

const struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
    struct symbol *all = symbols->all.items;
    size_t low = 0, high = symbols->all.count;

    if (!all)
        return NULL;
    if (!symbols->sorted)
        qsort(all, high, sizeof(*all), compare_symbols);
    symbols->sorted = true;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || address >= all[low - 1].end)
        return NULL;
    all[low - 1].used = true;
    return &all[low - 1];
}

static void cut_parameters(char *name)
{
    char *at = strrchr(name, ')');

    /* Here the last brackets are part of the name, as in "(anonymous namespace)::f". */
    if (!at || strstr(at, "::"))
        return;
    for (int open = 0; at > name; at--) {
        open += (*at == ')') - (*at == '(');
        if (open == 0) {
            *at = '\0';
            return;
        }
    }
}

/* Only a template's symbol has its result's type, which ends at the last space outside any brackets. */
static void cut_result_type(char *name)
{
    const char *operator_name = strstr(name, "operator"), *start = name;
    int open = 0;

    for (const char *at = name; *at && at != operator_name; at++) {
        open += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        if (*at == ' ' && open == 0)
            start = at + 1;
    }
    /* "vtable for" and "thunk to" have spaces too, and so has the "const" before a local name. */
    if (text_ends_with(name, ">") && !strstr(name, "thunk to ") && !text_starts_with(start, "const::"))
        memmove(name, start, strlen(start) + 1);
}

char *full_function_name(const char *symbol)
{
    char *unversioned = format_text("%.*s", (int)strcspn(symbol, "@"), symbol);
    char *name = demangle(unversioned);

    free(unversioned);
    return name;
}

char *short_function_name(const char *symbol)
{
    char *name = full_function_name(symbol);

    if (text_starts_with(symbol, "_Z")) {
        cut_parameters(name);
        cut_result_type(name);
    }
    return name;
}

/* The list has no sizes, so a function ends at the next symbol, unless that is implausibly far. */
#define FUNCTION_SIZE_LIMIT (128 << 10)

struct kallsyms_line {
    uint64_t address;
    const char *function; /* NULL for data */
};

typedef ARRAY(struct kallsyms_line) kallsyms_array;

static int compare_addresses(const void *left, const void *right)
{
    const struct kallsyms_line *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

/* Lines are "ADDRESS TYPE NAME", then maybe a tab and a module. */
static void parse_kallsyms(char *text, kallsyms_array *list)
{
    bool sorted = true;

    for (char *line, *rest; (line = strsep(&text, "\n"));) {
        uint64_t address = strtoull(line, &rest, 16);

        if (!address || strnlen(rest, 4) < 4)
            continue;
        rest[strcspn(rest, "\t")] = '\0';
        sorted = sorted && (!list->count || list->items[list->count - 1].address <= address);
        *array_append(list) = (struct kallsyms_line){address, strchr("tTwW", rest[1]) ? rest + 3 : NULL};
    }
    if (!sorted)
        qsort(list->items, list->count, sizeof(*list->items), compare_addresses);
}

bool kernel_symbols_load(struct kernel_symbols *kernel, const char *path)
{
    FILE *file = fopen(path, "re");
    kallsyms_array list = {0};
    char *text = NULL;
    size_t capacity = 0;

    if (!file)
        return false;
    if (getdelim(&text, &capacity, '\0', file) > 0)
        parse_kallsyms(text, &list);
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
