#include "analysis/profile/bars.h"

#include <string.h>

#include "lib/base/text.h"

/* Narrower frames count as their caller's own time, which bounds the trace's size. */
#define SMALLEST_SHARE 0.0005
/* Each bar lies this far inside its caller's, so that rounding in a viewer cannot make them cross. */
#define INSET_NS 2

struct bar_sender {
    const struct profile *profile;
    enum phase phase;
    struct span room;
    struct sink *sink;
    uint64_t next_start[STACK_DEPTH_LIMIT + 2]; /* for each depth: the weight to the left of its next bar */
};

static bool is_shown(const struct profile *profile, const struct profile_node *node)
{
    return node->total >= profile->root.total * SMALLEST_SHARE || (node->stack && !node->stack->caller);
}

static uint64_t time_at(const struct bar_sender *sender, uint64_t weight)
{
    double share = (double)weight / sender->profile->root.total;

    return sender->room.from + (uint64_t)(share * elapsed(sender->room.from, sender->room.to));
}

static bool send_node(void *context, const struct profile_node *node)
{
    struct bar_sender *sender = context;

    if (!node->stack || !is_shown(sender->profile, node))
        return !node->stack;

    const struct stack_frame *frame = node->stack->frame;
    size_t depth = node->stack->depth;
    uint64_t start = sender->next_start[depth + 1] = sender->next_start[depth];
    struct stack_bar bar = {.phase = sender->phase,
                            .from = time_at(sender, start) + depth * INSET_NS,
                            .to = time_at(sender, start + node->total) - depth * INSET_NS,
                            .name = frame->name,
                            .file = frame->module[0] ? frame->module : NULL,
                            .samples = node->self};

    sender->next_start[depth] += node->total;
    array_for_each(child, &node->children)
        bar.samples += is_shown(sender->profile, *child) ? 0 : (*child)->total;
    sink_send(sender->sink, ITEM_STACK_BAR, .stack_bar = &bar);
    return true;
}

void bars_send(struct profile *profile, enum phase phase, struct span room, struct sink *sink)
{
    profile_walk(profile, send_node,
                 &(struct bar_sender){.profile = profile, .phase = phase, .room = room, .sink = sink});
}

static enum stack_frame_kind kind_of(const struct stack_bar *bar)
{
    if (!bar->file)
        return bar->name[0] == '[' ? STACK_FRAME_NOTE : STACK_FRAME_THREAD;
    if (text_ends_with(bar->file, ".py"))
        return STACK_FRAME_PYTHON;
    return strcmp(bar->file, KERNEL_MODULE) == 0 ? STACK_FRAME_KERNEL : STACK_FRAME_USER;
}

void bar_reader_take(struct bar_reader *reader, const struct stack_bar *bar)
{
    /* Another capture's graph begins. */
    if (bar->from < reader->last_start)
        reader->stack = NULL;
    reader->last_start = bar->from;
    while (reader->stack && bar->from >= reader->ends[reader->stack->depth])
        reader->stack = reader->stack->caller;
    reader->stack =
        stack_push(reader->stack, stack_frame_of(kind_of(bar), bar->name, bar->file ? bar->file : ""));
    reader->ends[reader->stack->depth] = bar->to;
    if (bar->samples)
        profile_add(&reader->profile, reader->stack, bar->samples, bar->samples);
}
