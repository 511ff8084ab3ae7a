#include "analysis/profile/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/units.h"

static struct profile_node *node_for(struct profile *profile, const struct stack *stack)
{
    if (!stack)
        return &profile->root;

    struct profile_node *node = table_get(&profile->nodes, 0, (uintptr_t)stack);
    if (!node) {
        node = allocate(sizeof(*node));
        node->stack = stack;
        node->parent = node_for(profile, stack->caller);
        *array_append(&node->parent->children) = node;
        table_put(&profile->nodes, 0, (uintptr_t)stack, node);
    }
    return node;
}

void profile_add(struct profile *profile, const struct stack *stack, uint64_t weight, uint64_t count)
{
    struct profile_node *node = node_for(profile, stack);

    node->self += weight;
    node->count += count;
    for (; node; node = node->parent)
        node->total += weight;
}

static void free_node(void *node)
{
    free(((struct profile_node *)node)->children.items);
    free(node);
}

void profile_clear(struct profile *profile)
{
    table_clear(&profile->nodes, free_node);
    free(profile->root.children.items);
    profile->root = (struct profile_node){0};
}

static int compare_nodes(const void *left, const void *right)
{
    const struct stack_frame *a = (*(struct profile_node *const *)left)->stack->frame;
    const struct stack_frame *b = (*(struct profile_node *const *)right)->stack->frame;
    int order = strcmp(a->name, b->name);

    return order ? order : strcmp(a->module, b->module);
}

static void walk(struct profile_node *node, profile_visitor *visit, void *context)
{
    if (!visit(context, node) || !node->children.count)
        return;
    qsort(node->children.items, node->children.count, sizeof(struct profile_node *), compare_nodes);
    array_for_each(child, &node->children)
        walk(*child, visit, context);
}

void profile_walk(struct profile *profile, profile_visitor *visit, void *context)
{
    walk(&profile->root, visit, context);
}

struct weight_text profile_format_weight(const struct profile *profile, uint64_t weight)
{
    struct weight_text result;

    if (!profile->off_cpu)
        snprintf(result.text, sizeof(result.text), "%s sample%s", format_count(weight).text,
                 weight == 1 ? "" : "s");
    else if (weight < 10 * NS_PER_S)
        snprintf(result.text, sizeof(result.text), "%.1f ms", (double)weight / NS_PER_MS);
    else
        snprintf(result.text, sizeof(result.text), "%.1f s", (double)weight / NS_PER_S);
    return result;
}
