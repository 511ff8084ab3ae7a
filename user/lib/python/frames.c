#include "lib/python/frames.h"

#include <string.h>

#include "lib/python/objects.h"

#define ATTEMPTS 4
/* Python's own limit, unless the program raises it. */
#define RECURSION_LIMIT 1000
#define OWNED_BY_C_STACK 3

struct python_link {
    uint64_t frame, code;
    int64_t offset; /* of the current instruction, in bytes; negative before the first */
};

/* One walk along a thread's frames. */
struct python_chain {
    struct python_link links[PYTHON_DEPTH_LIMIT]; /* innermost first */
    size_t depth;
    bool is_whole;     /* no frame had returned by the time that we read it */
    bool is_truncated; /* there are more callers */
};

static uint64_t innermost_frame(struct python_memory *memory, uint64_t thread)
{
    const struct python_layout *layout = memory->layout;
    uint64_t frame = python_pointer(memory, thread, layout->thread.frame);

    return layout->minor < 11 ? frame : python_pointer(memory, frame, layout->thread.current_frame);
}

/* From 3.11 on, only the innermost frame shows this: it has no saved stack top while it runs. */
static bool has_returned(struct python_memory *memory, uint64_t frame, bool is_innermost)
{
    const struct python_layout *layout = memory->layout;

    if (layout->minor >= 11)
        return is_innermost && python_number(memory, frame, layout->frame.state, 4) != UINT32_MAX;
    return python_number(memory, frame, layout->frame.state, 1) != (layout->minor < 10);
}

static struct python_link read_link(struct python_memory *memory, uint64_t frame)
{
    const struct python_layout *layout = memory->layout;
    struct python_link link = {frame, python_pointer(memory, frame, layout->frame.code), 0};
    uint64_t position = python_pointer(memory, frame, layout->frame.position);

    if (layout->minor >= 11)
        link.offset = (int64_t)(position - link.code - layout->code.instructions);
    else
        link.offset = (int64_t)(int32_t)position * (layout->minor == 10 ? 2 : 1);
    return link;
}

/* 3.12 puts a frame of its own wherever native code calls Python. */
static bool is_entry_frame(struct python_memory *memory, uint64_t frame)
{
    return memory->layout->minor == 12 &&
           python_number(memory, frame, memory->layout->frame.owner, 1) == OWNED_BY_C_STACK;
}

/* False if the walk did not reach the thread's first frame, or the limit. */
static bool walk(struct python_memory *memory, uint64_t thread, struct python_chain *chain)
{
    python_memory_refresh(memory);

    uint64_t frame = innermost_frame(memory, thread);
    chain->depth = 0;
    chain->is_whole = true;
    for (size_t step = 0; frame && step < PYTHON_DEPTH_LIMIT; step++) {
        struct python_link link = read_link(memory, frame);

        if (!is_entry_frame(memory, frame)) {
            bool returned = has_returned(memory, frame, !chain->depth && chain->is_whole);

            if (!link.code || link.offset < -2 || link.offset > INT32_MAX || (returned && chain->depth))
                return false;
            chain->is_whole &= !returned;
            /* From 3.11 on, a frame that has just made a call looks the same, and may be one of the callers.
             */
            if (!returned || memory->layout->minor >= 11)
                chain->links[chain->depth++] = link;
        }
        frame = python_pointer(memory, frame, memory->layout->frame.caller);
    }
    chain->is_truncated = frame;
    return chain->depth || chain->is_whole;
}

/* How many of the outer frames are the same calls in both. All but the last have not moved. */
static size_t common_depth(const struct python_chain *a, const struct python_chain *b)
{
    size_t depth = 0;

    while (depth < MIN(a->depth, b->depth)) {
        const struct python_link *left = &a->links[a->depth - 1 - depth],
                                 *right = &b->links[b->depth - 1 - depth];

        if (left->frame != right->frame || left->code != right->code)
            break;
        depth++;
        if (left->offset != right->offset)
            break;
    }
    return depth;
}

static void keep_outer(struct python_chain *chain, size_t depth)
{
    memmove(chain->links, chain->links + chain->depth - depth, depth * sizeof(*chain->links));
    chain->depth = depth;
}

/* Walks again, and returns whether `chain` still holds. `common` keeps what all walks have agreed on. */
static bool confirm(struct python_memory *memory, uint64_t thread, const struct python_chain *chain,
                    struct python_chain *common)
{
    struct python_chain again;

    if (!walk(memory, thread, &again))
        return false;
    keep_outer(common, common_depth(common, &again));
    return again.is_whole && again.depth == chain->depth && common_depth(chain, &again) == chain->depth;
}

static bool name_frames(struct python_memory *memory, const struct python_chain *chain,
                        struct python_reading *reading)
{
    const struct python_layout *layout = memory->layout;
    char *to = reading->frames;

    for (size_t i = chain->depth; i-- > 0;) {
        const struct python_link *link = &chain->links[i];
        int32_t line = python_line(memory, link->code, link->offset);

        to = mempcpy(to, &line, sizeof(line));
        if (line < 0 ||
            !python_text(memory, python_pointer(memory, link->code, layout->code.name), to, PYTHON_NAME_SIZE))
            return false;
        to += strlen(to) + 1;
        if (!python_text(memory, python_pointer(memory, link->code, layout->code.file), to, PYTHON_PATH_SIZE))
            return false;
        to += strlen(to) + 1;
    }
    reading->frames_size = to - reading->frames;
    reading->is_truncated = chain->is_truncated;
    return true;
}

static uint64_t instruction_of(struct python_memory *memory, const struct python_link *link)
{
    const struct python_layout *layout = memory->layout;

    if (layout->minor >= 11)
        return link->code + layout->code.instructions + link->offset;
    return python_pointer(memory, link->code, layout->code.instructions) + PYTHON_BYTES_DATA + link->offset;
}

/*
 * Three walks in a row must agree. The names are read before the last, which shows that their code objects
 * were still alive. Nothing is kept for later, since Python uses the address of a freed code object again.
 */
void python_read_frames(struct python_memory *memory, uint64_t thread, union python_reading_buffer *buffer)
{
    struct python_reading *reading = &buffer->reading;
    struct python_chain chain, common = {0};
    unsigned walks = 0;

    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (!walk(memory, thread, &chain))
            continue;
        if (walks++)
            keep_outer(&common, common_depth(&common, &chain));
        else
            common = chain;
        if (!chain.is_whole || !confirm(memory, thread, &chain, &common) ||
            !name_frames(memory, &chain, reading))
            continue;
        reading->instruction = chain.depth ? instruction_of(memory, chain.links) : 0;
        reading->frame = chain.depth && memory->layout->minor == 10 ? chain.links[0].frame : 0;
        if (confirm(memory, thread, &chain, &common))
            return;
    }
    /* The thread makes very short calls. The callers that never changed are still certain. */
    reading->is_torn = true;
    reading->instruction = 0;
    if (walks < ATTEMPTS - 1 || !name_frames(memory, &common, reading) || !walk(memory, thread, &chain) ||
        common_depth(&common, &chain) < common.depth)
        reading->frames_size = 0;
}

/* Such a thread begins in the method _bootstrap(self). */
bool python_read_thread_name(struct python_memory *memory, uint64_t thread,
                             char name[PYTHON_THREAD_NAME_SIZE])
{
    const struct python_layout *layout = memory->layout;
    uint64_t first = 0;
    char function[PYTHON_NAME_SIZE];

    python_memory_refresh(memory);

    uint64_t frame = innermost_frame(memory, thread);
    for (size_t step = 0; frame && step < RECURSION_LIMIT; step++) {
        first = is_entry_frame(memory, frame) ? first : frame;
        frame = python_pointer(memory, frame, layout->frame.caller);
    }

    uint64_t code = python_pointer(memory, first, layout->frame.code);
    if (!python_text(memory, python_pointer(memory, code, layout->code.name), function, sizeof(function)) ||
        strcmp(function, "_bootstrap") != 0)
        return false;

    uint64_t self = python_pointer(memory, first, layout->frame.locals);
    return python_text(memory, python_attribute(memory, self, "_name"), name, PYTHON_THREAD_NAME_SIZE);
}
