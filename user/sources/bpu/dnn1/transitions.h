/*
 * Which step follows which. It is learnt without knowing whose steps they are, so that a wrong guess of an
 * owner cannot confirm itself. Each submit and each end of a step is a cause, and each step or result that
 * follows uses one up. If the transitions are right, a fitting cause is always waiting, so we change them
 * only when none is. Time is a poor guide: a thread that was kept from the CPU serves many tasks at once.
 */
#pragma once

#include "sources/bpu/state.h"

#define CAUSE_LIMIT 32
#define TASK_END 0 /* as a signature */

enum likelihood {
    UNLIKELY,
    UNKNOWN,
    LIKELY
};

/* A place in a model is its latest segment, or its start, with the operators since. 0 is unknown. */
struct cause {
    uint64_t place;
    int kind; /* of the step that ended; NO_STEP for a submit */
};

#define NO_STEP (-1)

struct transitions {
    struct table by_place;
    struct cause causes[CAUSE_LIMIT]; /* latest last */
    size_t cause_count;
};

uint64_t place_after(uint64_t place, const struct pending_step *step);
/* After the task's first `count` steps. */
uint64_t place_of(const struct live_task *task, size_t count);

enum likelihood transitions_judge(const struct transitions *transitions, uint64_t place, uint64_t signature);

void transitions_note_cause(struct transitions *transitions, struct cause cause);
/* `sure_place` is where its task stood, if there is no doubt of that; else 0. Sets the step's `place`. */
void transitions_note_begin(struct transitions *transitions, struct pending_step *step, uint64_t sure_place);
void transitions_note_result(struct transitions *transitions, uint64_t sure_place);
void transitions_clear(struct transitions *transitions);
