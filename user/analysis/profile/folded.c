#include "analysis/profile/formats.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* As flamegraph.pl knows it. */
#define KERNEL_SUFFIX "_[k]"
#define WEIGHT_LIMIT (1LL << 46)

static void write_stack(struct output *output, const struct stack *stack)
{
    char *name = PRINTABLE(stack->frame->name);

    if (stack->caller)
        write_stack(output, stack->caller);
    /* The format has no way to escape its separator. */
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ':';
    output_printf(output, "%s%s%s", stack->caller ? ";" : "", name,
                  stack->frame->kind == STACK_FRAME_KERNEL ? KERNEL_SUFFIX : "");
}

struct folded_writer {
    const struct profile *profile;
    struct output *output;
};

static bool write_node(void *context, const struct profile_node *node)
{
    const struct folded_writer *writer = context;
    uint64_t weight = writer->profile->off_cpu ? (node->self + NS_PER_US / 2) / NS_PER_US : node->self;

    if (weight && node->stack) {
        write_stack(writer->output, node->stack);
        output_printf(writer->output, " %" PRIu64 "\n", weight);
    }
    return true;
}

void folded_write(struct profile *profile, struct output *output)
{
    profile_walk(profile, write_node, &(struct folded_writer){profile, output});
}

static const struct stack_frame *read_frame(char *name, bool first)
{
    if (text_ends_with(name, KERNEL_SUFFIX)) {
        name[strlen(name) - strlen(KERNEL_SUFFIX)] = '\0';
        return stack_frame_of(STACK_FRAME_KERNEL, name, KERNEL_MODULE);
    }
    return stack_frame_of(first            ? STACK_FRAME_THREAD
                          : name[0] == '[' ? STACK_FRAME_NOTE
                                           : STACK_FRAME_USER,
                          name, "");
}

const struct stack *folded_to_stack(const char *text)
{
    char *copy = copy_text(text), *rest = copy;
    const struct stack *stack = NULL;

    while (rest) {
        char *name = strsep(&rest, ";");

        /* A lone name, as other programs write them, is a function. */
        stack = stack_push(stack, read_frame(name, !stack && rest));
    }
    free(copy);
    return stack;
}

static bool read_line(struct profile *profile, char *line)
{
    int64_t weight;

    line[strcspn(line, "\r\n")] = '\0';
    char *space = strrchr(line, ' ');
    if (!space || space == line || !parse_integer(space + 1, 0, WEIGHT_LIMIT, &weight))
        return false;
    *space = '\0';
    profile_add(profile, folded_to_stack(line), profile->off_cpu ? weight * NS_PER_US : (uint64_t)weight,
                profile->off_cpu ? 0 : weight);
    return true;
}

bool folded_read(struct profile *profile, const char *path)
{
    FILE *file = fopen(path, "re");
    size_t capacity = 0, number = 0;
    char *line = NULL;
    bool valid = true;

    while (file && valid && getline(&line, &capacity, file) > 0) {
        number++;
        valid = line[0] == '\n' || read_line(profile, line);
    }
    if (!valid)
        say("%s is neither an archive nor folded stacks: line %zu is not \"caller;callee COUNT\".\n"
            "  Save a profile with --archive OUT, or with -o OUT.folded.",
            PRINTABLE(path), number);
    if (!file || ferror(file)) {
        say("cannot read %s: %s.", PRINTABLE(path), strerror(errno));
        valid = false;
    }
    if (file)
        fclose(file);
    free(line);
    return valid;
}
