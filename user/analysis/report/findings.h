/* What limits a model's rate, in plain words, and what in a report is a guess. */
#pragma once

#include "analysis/report/state.h"

enum bottleneck {
    LIMIT_APPLICATION,
    LIMIT_BPU,
    LIMIT_CPU_OPERATORS,
    LIMIT_RUNTIME,
    LIMIT_COUNT
};

extern const char *const limit_names[LIMIT_COUNT];

enum reason {
    REASON_INPUT,
    REASON_OWN_CODE,
    REASON_BLOCKED,
    REASON_GIL,
    REASON_CPU_CONTENTION,
    REASON_CORE_BUSY,
    REASON_STARVED,
    REASON_BACKLOG,
    REASON_THROTTLED,
    REASON_IDLE_CORE,
    REASON_UNSEEN_PROCESS,
    REASON_UNSEEN_WORK,
    REASON_LEAK,
    REASON_SLOW_CALLBACK,
    REASON_SLOW_TRANSPORT,
    REASON_CPU_OPERATORS,
    REASON_FAILED_TASKS,
    REASON_NOT_MEASURED,
    REASON_COUNT
};

extern const char *const reason_names[REASON_COUNT];

struct finding {
    enum bottleneck limit;
    enum reason reasons[REASON_COUNT]; /* the main one first */
    size_t reason_count;
    double reachable_rate; /* tasks a second, without that limit; 0 if unknown */
    double stated_rate;    /* the one in its first sentence */
    double spare_ns;       /* of each frame, if it is paced by its input; else 0 */
    char *text, *next;
};

/* False if too few of the model's tasks had a result, and nothing explains that. */
bool finding_make(struct finding *finding, const struct report *report, const struct model *model);
void finding_free(struct finding *finding);

bool finding_has_reason(const struct finding *finding, enum reason reason);
/* Adds it last, unless it is there already. */
void finding_add_reason(struct finding *finding, enum reason reason);
/* Adds it first, or moves it there. */
void finding_set_main_reason(struct finding *finding, enum reason reason);
/* Takes `command`, which was allocated. */
void finding_set_next(struct finding *finding, char *command);
/*
 * A `flame` that runs as printed: it starts the program again if that has ended, and takes the process if
 * `thread` is 0 or may be gone. `options` is empty, or starts with a space. The caller frees the result.
 */
char *finding_flame_command(const struct report *report, const char *options, uint32_t pid, uint32_t thread);

/* Sentences on what was guessed or not seen. */
sentence_list report_notes(const struct report *report);
