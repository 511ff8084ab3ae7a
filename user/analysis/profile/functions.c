#include "analysis/profile/formats.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

struct time_share {
    const struct stack_frame *frame;
    uint64_t self, total;
};

struct hot_function {
    struct time_share share;
    ARRAY(struct time_share) callers; /* each with its part of the function's own time */
    const struct profile_node *counted_for;
};

struct ranking {
    bool off_cpu;
    struct table by_frame;
    ARRAY(struct hot_function *) functions;
};

static struct hot_function *function_for(struct ranking *ranking, const struct stack_frame *frame)
{
    struct hot_function *function = table_get(&ranking->by_frame, 0, (uintptr_t)frame);

    if (!function) {
        function = allocate(sizeof(*function));
        function->share.frame = frame;
        table_put(&ranking->by_frame, 0, (uintptr_t)frame, function);
        *array_append(&ranking->functions) = function;
    }
    return function;
}

static void add_caller(struct hot_function *function, const struct stack_frame *frame, uint64_t weight)
{
    array_for_each(caller, &function->callers) {
        if (caller->frame == frame) {
            caller->self += weight;
            return;
        }
    }
    *array_append(&function->callers) = (struct time_share){frame, weight, 0};
}

/* Every sleep ends in the kernel's scheduler, which tells nothing; the last user function does. */
static const struct stack *charged_frame(const struct ranking *ranking, const struct stack *stack)
{
    const struct stack *user = stack;

    while (ranking->off_cpu && user && user->frame->kind == STACK_FRAME_KERNEL)
        user = user->caller;
    return user && user->frame->kind != STACK_FRAME_THREAD ? user : stack;
}

static bool count_node(void *context, const struct profile_node *node)
{
    struct ranking *ranking = context;

    if (!node->self || !node->stack)
        return true;

    const struct stack *charged = charged_frame(ranking, node->stack);
    struct hot_function *innermost = function_for(ranking, charged->frame);
    innermost->share.self += node->self;
    if (charged->caller)
        add_caller(innermost, charged->caller->frame, node->self);
    for (const struct stack *stack = charged;
         stack && (stack == charged || stack->frame->kind != STACK_FRAME_THREAD); stack = stack->caller) {
        struct hot_function *function = function_for(ranking, stack->frame);

        /* Once, however deep the recursion. */
        if (function->counted_for != node)
            function->share.total += node->self;
        function->counted_for = node;
    }
    return true;
}

static int compare_shares(const void *left, const void *right)
{
    const struct time_share *a = left, *b = right;

    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return strcmp(a->frame->name, b->frame->name);
}

static int compare_functions(const void *left, const void *right)
{
    return compare_shares(&(*(struct hot_function *const *)left)->share,
                          &(*(struct hot_function *const *)right)->share);
}

static struct ranking rank(struct profile *profile, const struct function_table_options *options)
{
    struct ranking ranking = {.off_cpu = profile->off_cpu};

    profile_walk(profile, count_node, &ranking);
    if (ranking.functions.items)
        qsort(ranking.functions.items, ranking.functions.count, sizeof(struct hot_function *),
              compare_functions);
    ranking.functions.count = MIN(ranking.functions.count, options->rows);
    array_for_each(function, &ranking.functions) {
        if ((*function)->callers.items)
            qsort((*function)->callers.items, (*function)->callers.count, sizeof(struct time_share),
                  compare_shares);
        (*function)->callers.count = MIN((*function)->callers.count, options->callers);
    }
    return ranking;
}

static void free_function(void *function)
{
    free(((struct hot_function *)function)->callers.items);
    free(function);
}

static void free_ranking(struct ranking *ranking)
{
    table_clear(&ranking->by_frame, free_function);
    free(ranking->functions.items);
}

void functions_print(struct profile *profile, const struct function_table_options *options, FILE *to)
{
    struct ranking ranking = rank(profile, options);

    fprintf(to, "%6s %6s  %-20s %s\n", "SELF", "TOTAL", "FILE", "FUNCTION");
    array_for_each(function, &ranking.functions) {
        const struct time_share *share = &(*function)->share;
        char file[21];

        /* Cutting first lets PRINTABLE replace a character that was cut in two. */
        snprintf(file, sizeof(file), "%.20s", share->frame->module);
        fprintf(to, "%5.1f%% %5.1f%%  %-20s %s\n", profile_percent(profile, share->self),
                profile_percent(profile, share->total), PRINTABLE(file), PRINTABLE(share->frame->name));
        array_for_each(caller, &(*function)->callers)
            fprintf(to, "%36s%5.1f%% from %s\n", "", profile_percent(profile, caller->self),
                    PRINTABLE(caller->frame->name));
    }
    free_ranking(&ranking);
}

static void add_function(struct json_writer *json, const struct profile *profile,
                         const struct hot_function *function)
{
    const struct time_share *share = &function->share;

    json_open(json, NULL, '{');
    json_text(json, "name", share->frame->name);
    json_text(json, "file", share->frame->module[0] ? share->frame->module : NULL);
    json_number(json, "self_percent", profile_percent(profile, share->self));
    json_number(json, "total_percent", profile_percent(profile, share->total));
    json_open(json, "callers", '[');
    array_for_each(caller, &function->callers) {
        json_open(json, NULL, '{');
        json_text(json, "name", caller->frame->name);
        json_number(json, "percent", profile_percent(profile, caller->self));
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void functions_add_json(struct profile *profile, const struct function_table_options *options,
                        struct json_writer *json)
{
    struct ranking ranking = rank(profile, options);

    if (profile->off_cpu)
        json_micros(json, "off_cpu_us", profile->root.total);
    else
        json_integer(json, "samples", profile->root.total);
    json_open(json, "functions", '[');
    array_for_each(function, &ranking.functions)
        add_function(json, profile, *function);
    json_close(json, ']');
    free_ranking(&ranking);
}
