/* One reason to write a trace. */
#pragma once

#include "model/task.h"

enum trigger {
    TRIGGER_SLOW,
    TRIGGER_STUCK,
    TRIGGER_ERROR,
    TRIGGER_TIMEOUT,
    TRIGGER_SILENT,
    TRIGGER_DEATH,
    TRIGGER_DUMP,
    TRIGGER_COUNT
};

extern const char *const trigger_names[TRIGGER_COUNT];

struct alarm {
    enum trigger trigger;
    const char *model; /* NULL for a dump */
    uint32_t pid;
    int64_t task_id;     /* or NO_TASK */
    uint64_t began, due; /* when the problem began, and when it had become an incident */
    uint64_t focus;      /* what a trace must hold, however much it is shortened */
    uint64_t value_ns, limit_ns, usual_ns;
    const char *cause;  /* a part's name, "gap" or "error", as in a report; NULL if unknown */
    const char *status; /* of a failed task */
    uint32_t tasks_in_flight;
};

/* As in "yolo #7 (pid 12) was slow: 61 ms, over 50 ms; cause: queue". The caller frees it. */
char *alarm_text(const struct alarm *alarm);
