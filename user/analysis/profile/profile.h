/* Stacks and their weights, as a tree from the callers down. */
#pragma once

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/stacks/stack.h"

struct profile_node {
    const struct stack *stack; /* NULL at the root */
    struct profile_node *parent;
    ARRAY(struct profile_node *) children;
    uint64_t self, total; /* weights: samples on the CPU, nanoseconds off it */
    uint64_t count;       /* of the samples or switches that ended here */
};

/* All zeros is an empty one, of samples whose period is unknown. */
struct profile {
    struct profile_node root;
    struct table nodes; /* by stack */
    bool off_cpu;
    uint64_t period_ns, wall_clock_ns, duration_ns; /* 0 if unknown */
    const char *title, *subtitle;                   /* not owned; may be NULL */
};

void profile_add(struct profile *profile, const struct stack *stack, uint64_t weight, uint64_t count);
/* Removes the stacks. */
void profile_clear(struct profile *profile);

/* Visits callers before callees, and siblings by name. A visitor returns whether to go below the node. */
typedef bool profile_visitor(void *context, const struct profile_node *node);
void profile_walk(struct profile *profile, profile_visitor *visit, void *context);

/* "1,188 samples" or "24.9 ms" */
struct weight_text {
    char text[64];
};
struct weight_text profile_format_weight(const struct profile *profile, uint64_t weight);

static inline double profile_percent(const struct profile *profile, uint64_t weight)
{
    return profile->root.total ? 100.0 * weight / profile->root.total : 0;
}
