/* One reason to write a trace. */
#pragma once

#include "analysis/stats/coverage.h"
#include "model/item.h"

#define WHERE_SIZE 512
#define LONG_STALL_NS (90 * NS_PER_MS)

enum trigger {
    TRIGGER_SLOW,
    TRIGGER_STUCK,
    TRIGGER_ERROR,
    TRIGGER_TIMEOUT,
    TRIGGER_SILENT,
    TRIGGER_DEATH,
    TRIGGER_GAP,
    TRIGGER_FRAME, /* from here on, they are not about a model */
    TRIGGER_MEMORY,
    TRIGGER_DUMP,
    TRIGGER_COUNT
};

extern const char *const trigger_names[TRIGGER_COUNT];

struct alarm_frame {
    const char *pipeline; /* NULL: there is none */
    uint64_t id, ns, usual_ns;
    const char *stage; /* the one that grew most; may be NULL */
    uint64_t stage_ns;
    bool is_guessed; /* from a loop of tasks */
};

struct alarm {
    enum trigger trigger;
    const char *model; /* or a frame's pipeline, or the call that allocates; NULL for a dump */
    uint32_t pid;
    int64_t task_id;     /* or NO_TASK */
    uint64_t began, due; /* when the problem began, and when it had become an incident */
    uint64_t focus;      /* what a trace must hold, however much it is shortened */
    uint64_t value_ns, limit_ns, usual_ns;
    const char *cause;  /* a part's name, "gap" or "error", as in a report; NULL if unknown */
    const char *status; /* of a failed task */
    uint32_t tasks_in_flight;
    bool is_small;  /* a delay that is only counted */
    bool is_large;  /* a slow task that counts as a long stall */
    bool is_repeat; /* an earlier alarm was about the same stall, so this one only adds its frame */

    struct track stalled; /* the thread that probably caused it; or zeros */
    struct span stall;    /* when it did */
    uint64_t interval_ns; /* of a gap: from the start before it to the start after it; 0 while it lasts */
    struct alarm_frame frame;
    uint64_t bytes; /* these two: of an allocation; 0 or NULL if unknown */
    const char *caller;
    char where[WHERE_SIZE]; /* as in "thread app was in write, called by save_log"; may be empty */
};

typedef void alarm_handler(void *context, const struct alarm *alarm);

/* A thread stood still for so long that a user would notice. Smaller incidents must not crowd it out. */
bool alarm_is_long_stall(const struct alarm *alarm);

/* As in "yolo #7 (pid 12) was slow: 61 ms, over 50 ms; cause: queue". The caller frees it. */
char *alarm_text(const struct alarm *alarm);
