#include "analysis/report/probes.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/report/models.h"
#include "lib/base/names.h"

/* Further functions share one name. */
#define FUNCTION_LIMIT 1024

static struct probed_function *function_named(struct probed_functions *functions, const char *name)
{
    struct probed_function *function = table_get(&functions->by_name, 0, (uintptr_t)name);

    if (!function && functions->list.count >= FUNCTION_LIMIT)
        function = table_get(&functions->by_name, 0, (uintptr_t)(name = name_from(OTHER_NAME)));
    if (!function) {
        function = *array_append(&functions->list) = allocate(sizeof(*function));
        function->name = name;
        table_put(&functions->by_name, 0, (uintptr_t)name, function);
    }
    return function;
}

void probes_count(struct probed_functions *functions, const struct call *call)
{
    histogram_add(&function_named(functions, call->detail)->time, elapsed(call->begin, call->end));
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
    array_for_each(function, &functions->list) {
        histogram_free(&(*function)->time);
        free(*function);
    }
    free(functions->list.items);
    table_clear(&functions->by_name, NULL);
}
