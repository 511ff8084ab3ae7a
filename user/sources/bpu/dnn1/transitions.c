#include "sources/bpu/dnn1/transitions.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PLACE_LIMIT 8192
#define LONGEST_LOOP 64

/* A transition gains 1 in trust each time that it fits. */
#define TRUST_LIMIT 64
#define BLAME_WEIGHT 4
#define SAME_KIND_COST 4

struct transition {
    uint64_t signature, next_place;
    int trust; /* 1 while it is new or in doubt */
};

uint64_t place_after(uint64_t place, const struct pending_step *step)
{
    if (step->step.kind == STEP_FC && !step->continues)
        return step->signature;
    return place ? mix(place, step->signature) : 0;
}

uint64_t place_of(const struct live_task *task, size_t count)
{
    uint64_t place = task->models_key;

    for (size_t i = 0; i < count; i++)
        place = place_after(place, task->steps.items[i]);
    return place;
}

static struct transition *find(const struct transitions *transitions, uint64_t place)
{
    return table_get(&transitions->by_place, 0, place);
}

enum likelihood transitions_judge(const struct transitions *transitions, uint64_t place, uint64_t signature)
{
    const struct transition *known = find(transitions, place);

    if (known && known->signature == signature)
        return LIKELY;
    return known && known->trust > 1 ? UNLIKELY : UNKNOWN;
}

void transitions_clear(struct transitions *transitions)
{
    table_clear(&transitions->by_place, free);
}

/* Here and below, `next` is the step that begins, or NULL for a task's result. */
static uint64_t signature_of(const struct pending_step *next)
{
    return next ? next->signature : TASK_END;
}

/* A vote against the known transition takes from its trust, and replaces it when none is left. */
static void vote(struct transitions *transitions, uint64_t place, const struct pending_step *next, int weight)
{
    struct transition *known = find(transitions, place);

    if (!place)
        return;
    if (known && known->signature == signature_of(next)) {
        known->trust = MIN(known->trust + weight, TRUST_LIMIT);
        return;
    }
    if (!known) {
        if (table_count(&transitions->by_place) >= PLACE_LIMIT)
            transitions_clear(transitions);
        known = allocate(sizeof(*known));
        table_put(&transitions->by_place, 0, place, known);
    }
    known->trust -= weight;
    if (known->trust <= 0)
        *known = (struct transition){signature_of(next), next ? place_after(place, next) : 0, 1};
}

static uint64_t take_cause(struct transitions *transitions, size_t index)
{
    uint64_t place = transitions->causes[index].place;

    memmove(transitions->causes + index, transitions->causes + index + 1,
            (--transitions->cause_count - index) * sizeof(struct cause));
    return place;
}

void transitions_note_cause(struct transitions *transitions, struct cause cause)
{
    if (transitions->cause_count == CAUSE_LIMIT)
        take_cause(transitions, 0);
    transitions->causes[transitions->cause_count++] = cause;
}

/* A model without steps, beside a loop of steps without a model, would fit any events for ever. */
static bool may_lead_to(const struct transitions *transitions, struct cause cause,
                        const struct pending_step *next)
{
    if (!next)
        return cause.kind != NO_STEP;

    uint64_t place = place_after(cause.place, next);
    for (int i = 0; place && i < LONGEST_LOOP; i++) {
        const struct transition *known = find(transitions, place);

        if (place == cause.place)
            return false;
        place = known ? known->next_place : 0;
    }
    return true;
}

/* The cause whose transition we trust least, and the latest of those. FCs and operators mostly alternate. */
static size_t find_least_trusted(const struct transitions *transitions, const struct pending_step *next)
{
    size_t suspect = transitions->cause_count - 1;
    int least = INT_MAX;

    for (size_t i = transitions->cause_count; i-- > 0;) {
        struct cause cause = transitions->causes[i];
        const struct transition *known = find(transitions, cause.place);
        int cost = (known ? known->trust : 0) + (next && cause.kind == (int)next->step.kind) * SAME_KIND_COST;

        if (cost < least && may_lead_to(transitions, cause, next)) {
            least = cost;
            suspect = i;
        }
    }
    return suspect;
}

/* Any of the waiting causes may be the one whose transition is wrong. Each place counts once. */
static void doubt_all(struct transitions *transitions)
{
    for (size_t i = 0; i < transitions->cause_count; i++) {
        uint64_t place = transitions->causes[i].place;
        struct transition *known = find(transitions, place);
        size_t first = 0;

        while (transitions->causes[first].place != place)
            first++;
        if (known && known->trust > 1 && first == i)
            known->trust--;
    }
}

/* Returns the place of the cause that it used up, or 0. */
static uint64_t use_cause(struct transitions *transitions, const struct pending_step *next, bool may_blame)
{
    if (transitions->cause_count == 0)
        return 0;
    for (size_t i = transitions->cause_count; i-- > 0;) {
        if (transitions_judge(transitions, transitions->causes[i].place, signature_of(next)) == LIKELY) {
            vote(transitions, transitions->causes[i].place, next, 1);
            return take_cause(transitions, i);
        }
    }

    size_t suspect = find_least_trusted(transitions, next);
    if (may_blame) {
        doubt_all(transitions);
        if (may_lead_to(transitions, transitions->causes[suspect], next))
            vote(transitions, transitions->causes[suspect].place, next, BLAME_WEIGHT);
    }
    return take_cause(transitions, suspect);
}

void transitions_note_begin(struct transitions *transitions, struct pending_step *step, uint64_t sure_place)
{
    vote(transitions, sure_place, step, TRUST_LIMIT);

    uint64_t place = use_cause(transitions, step, !sure_place);
    step->place = place_after(sure_place ? sure_place : place, step);
}

void transitions_note_result(struct transitions *transitions, uint64_t sure_place)
{
    vote(transitions, sure_place, NULL, TRUST_LIMIT);
    use_cause(transitions, NULL, !sure_place);
}
