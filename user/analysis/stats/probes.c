#include "analysis/stats/probes.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/stats/models.h"
#include "model/item.h"

/* Further functions share one name. */
#define FUNCTION_LIMIT 1024

static struct probed_function *function_named(struct probed_functions *functions, const char *name)
{
    size_t length = strnlen(name, ANNOTATION_TEXT_LIMIT);
    struct probed_function *function;

    HASH_FIND(hh, functions->by_name, name, length, function);
    if (function)
        return function;
    if (functions->list.count >= FUNCTION_LIMIT && strcmp(name, OTHER_NAME) != 0)
        return function_named(functions, OTHER_NAME);
    function = *array_append(&functions->list) = allocate(sizeof(*function) + length + 1);
    memcpy(function->name, name, length);
    HASH_ADD_KEYPTR(hh, functions->by_name, function->name, length, function);
    return function;
}

void probes_count(struct probed_functions *functions, const char *name, uint64_t ns, bool is_probe)
{
    struct probed_function *function = function_named(functions, name);

    if (is_probe && !function->is_probed) {
        histogram_free(&function->time);
        function->time = (struct histogram){0};
        function->is_probed = functions->has_probes = true;
    }
    if (is_probe == function->is_probed)
        histogram_add(&function->time, ns);
}

static int compare_functions(const void *left, const void *right)
{
    const struct probed_function *a = *(struct probed_function *const *)left;
    const struct probed_function *b = *(struct probed_function *const *)right;

    return a->time.sum != b->time.sum ? (a->time.sum < b->time.sum ? 1 : -1) : strcmp(a->name, b->name);
}

void probes_sort(struct probed_functions *functions)
{
    if (functions->list.count > 1)
        qsort(functions->list.items, functions->list.count, sizeof(struct probed_function *),
              compare_functions);
}

void probes_free(struct probed_functions *functions)
{
    HASH_CLEAR(hh, functions->by_name);
    array_for_each(function, &functions->list) {
        histogram_free(&(*function)->time);
        free(*function);
    }
    free(functions->list.items);
}
