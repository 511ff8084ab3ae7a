#include "lib/stacks/symbols.h"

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

static size_t obscurity(const char *name)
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
    if (obscurity(a->name) != obscurity(b->name))
        return obscurity(a->name) > obscurity(b->name) ? -1 : 1;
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
