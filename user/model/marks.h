/* What can be wrong with a program's marks. Counts travel as the arguments of an instant, so a trace keeps
 * them. */
#pragma once

#include "model/item.h"

#define MARK_DEPTH_LIMIT 64
#define MARK_NAME_LIMIT 500 /* different ones, in one process */
#define OTHER_MARKS "(other marks)"
#define NAMELESS_MARK "(no name)"

enum mark_problem {
    MARK_NEVER_ENDED,
    MARK_NEVER_BEGUN,
    MARK_FRAME_NEVER_BEGUN,
    MARK_NAMELESS,
    MARK_TOO_LONG,
    MARK_NOT_UTF8,
    MARK_TOO_MANY_NAMES,
    MARK_PROBLEM_COUNT
};

struct mark_problems {
    uint64_t counts[MARK_PROBLEM_COUNT];
};

/* Sends the counts, unless all are 0, and resets them. */
void mark_problems_send(struct mark_problems *problems, struct sink *sink, uint32_t pid, uint64_t time);
/* Adds the counts, if the instant has any. */
void mark_problems_add(struct mark_problems *problems, const struct annotation *instant);
