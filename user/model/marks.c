#include "model/marks.h"

#include <string.h>

static const char instant_name[] = "bad marks";
static const char *const keys[MARK_PROBLEM_COUNT] = {
    [MARK_NEVER_ENDED] = "never_ended",
    [MARK_NEVER_BEGUN] = "never_begun",
    [MARK_NAMELESS] = "nameless",
    [MARK_TOO_LONG] = "too_long",
    [MARK_NOT_UTF8] = "not_utf8",
    [MARK_TOO_MANY_NAMES] = "too_many_names",
    [MARK_FRAME_NEVER_BEGUN] = "frame_never_begun",
};

void mark_problems_send(struct mark_problems *problems, struct sink *sink, uint32_t pid, uint64_t time)
{
    struct argument arguments[MARK_PROBLEM_COUNT];
    struct annotation instant = {
        CATEGORY_MARK, instant_name, {pid, 0}, .begin = time, .arguments = arguments};

    for (enum mark_problem problem = 0; problem < MARK_PROBLEM_COUNT; problem++) {
        if (problems->counts[problem])
            arguments[instant.argument_count++] =
                (struct argument){keys[problem], ARGUMENT_INTEGER, .number = problems->counts[problem]};
    }
    if (instant.argument_count)
        sink_send(sink, ITEM_INSTANT, .annotation = &instant);
    *problems = (struct mark_problems){0};
}

void mark_problems_add(struct mark_problems *problems, const struct annotation *instant)
{
    if (instant->category != CATEGORY_MARK || strcmp(instant->name, instant_name) != 0)
        return;
    for (size_t i = 0; i < instant->argument_count; i++) {
        const struct argument *argument = &instant->arguments[i];

        for (enum mark_problem problem = 0; problem < MARK_PROBLEM_COUNT; problem++) {
            if (argument->type == ARGUMENT_INTEGER && strcmp(argument->key, keys[problem]) == 0)
                problems->counts[problem] += MAX(argument->number, 0);
        }
    }
}
