/* What each model usually does, and from that, when it is too slow or too quiet. */
#pragma once

#include "analysis/stats/baseline.h"
#include "app/service/settings.h"
#include "lib/base/table.h"

struct habit {
    const char *model;
    struct rules rules;
    struct baseline baseline;
};

/* A model in one process. */
struct caller {
    uint64_t tasks, first_start, last_start;
    uint64_t last_seen; /* with a task in flight */
    bool silent;        /* and that was told */
};

/* Zero all but `settings` to begin. */
struct habits {
    const struct settings *settings;
    struct table models;
    struct table callers; /* by pid and model */
};

/* A habit lasts until the next habits_model(), and a caller until the next call of either. */
struct habit *habits_model(struct habits *habits, const char *model);
struct caller *habits_caller(struct habits *habits, uint32_t pid, const char *model);
void habits_reload(struct habits *habits);
void habits_free(struct habits *habits);

void habit_learn(struct habit *habit, struct caller *caller, const struct task *task);
/* The median of a part or a measure; 0 while there are too few tasks. */
uint64_t habit_usual(struct habit *habit, int measure);
/* Each gives 0 if there is no limit, or none yet. */
uint64_t habit_slow_limit(struct habit *habit, const struct caller *caller);
uint64_t habit_silent_limit(struct habit *habit, const struct caller *caller);
