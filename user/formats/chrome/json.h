/*
 * Parses one JSON trace event, wherever it stands. A streaming library would end at the first line that is
 * not JSON, and the files that users bring are full of those. The members that we know are kept as places in
 * the text, and converted only on demand.
 */
#pragma once

#include <string.h>

#include "lib/base/common.h"

enum field {
    FIELD_UNKNOWN,
    FIELD_TRACE_EVENTS,
    FIELD_ARGS,
    FIELD_PHASE,
    FIELD_CATEGORY,
    FIELD_NAME,
    FIELD_PID,
    FIELD_TID,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_MESSAGE, /* of an entry in the JSON log of journalctl or Docker */
    FIELD_JOURNAL_CURSOR,

    FIRST_ARG,
    ARG_NAME = FIRST_ARG,
    ARG_PID,
    ARG_TASK_ID,
    ARG_DESC,
    ARG_PRIORITY,
    ARG_CUSTOM_ID,
    ARG_CORE_ID,
    ARG_THREAD,
    ARG_STATUS,
    ARG_PAIRING,
    ARG_SPLIT,
    ARG_START,
    ARG_LATENCY,
    ARG_BPU, /* the five parts, in their order */
    ARG_CPU,
    ARG_QUEUE,
    ARG_PICKUP,
    ARG_SCHEDULE,
    ARG_LATE,
    ARG_BETWEEN,
    ARG_BETWEEN_RUNNING,
    ARG_BETWEEN_WAITING,
    ARG_CPU_WAIT,
    ARG_CPU_WAITER,
    ARG_RELEASE,
    ARG_STEPS,
    ARG_DESC_GUESSED,
    ARG_REFUSED,
    ARG_CORE,
    ARG_HELD,
    ARG_READ,
    ARG_ESTIMATE,
    ARG_UNFINISHED,
    ARG_ERROR,
    ARG_FILE,
    ARG_VALUE, /* a counter's, or a stack's samples */
    ARG_EVENTS,
    ARG_PROCESSES,
    ARG_FORMAT,
    ARG_LAYOUT,
    ARG_BACKEND,
    ARG_COMMAND,
    ARG_HOST,
    ARG_WALL_CLOCK,
    ARG_LOST_EVENTS,
    ARG_LATE_EVENTS,
    ARG_REASON,

    ARG_DNN1_CORE,
    ARG_DNN1_SUBMIT,
    ARG_DNN1_FC_BEGIN,
    ARG_DNN1_FC_END,
    ARG_DNN1_FINISH,
    ARG_VENDOR_ESTIMATE,
    ARG_UCP_THREAD,
    ARG_UCP_OP_TYPE,
    ARG_UCP_HANDLE,
    FIELD_COUNT
};

struct fields {
    bool present[FIELD_COUNT];
    struct token {
        const char *text; /* a string's is inside its quotes, and still escaped */
        size_t length;
    } tokens[FIELD_COUNT];
};

static inline bool has_field(const struct fields *fields, enum field field)
{
    return fields->present[field];
}

static inline bool field_is(const struct fields *fields, enum field field, const char *text)
{
    return has_field(fields, field) && fields->tokens[field].length == strlen(text) &&
           memcmp(fields->tokens[field].text, text, strlen(text)) == 0;
}

static inline bool field_contains(const struct fields *fields, enum field field, const char *text)
{
    return has_field(fields, field) &&
           memmem(fields->tokens[field].text, fields->tokens[field].length, text, strlen(text));
}

static inline char event_phase(const struct fields *fields)
{
    return has_field(fields, FIELD_PHASE) ? fields->tokens[FIELD_PHASE].text[0] : 0;
}

/* From base/names.h; NULL if absent or empty. */
const char *field_text(const struct fields *fields, enum field field);
/* Writes FIELD_MESSAGE as plain bytes, and returns their end. `to` may be in the same text, before it. */
char *field_put_message(const struct fields *fields, char *to);
/* Numbers may be in quotes. */
int64_t field_integer(const struct fields *fields, enum field field, int64_t otherwise);
/* 0 if absent, no number, or too large for sums of two. */
int64_t field_thousandths(const struct fields *fields, enum field field);

/* Microseconds, as nanoseconds. */
static inline uint64_t field_time(const struct fields *fields, enum field field)
{
    int64_t ns = field_thousandths(fields, field);

    return MAX(ns, 0);
}

/* When it began. In a file 0 is a time like any other, but in a task it means "not seen". */
static inline uint64_t event_time(const struct fields *fields)
{
    uint64_t time = field_time(fields, FIELD_TIME);

    return MAX(time, 1);
}

#define NESTING_LIMIT 64

enum json_result {
    JSON_OBJECT,
    JSON_WRAPPER, /* stopped at the key "traceEvents", whose events are to be taken one by one */
    JSON_INVALID, /* or it reached a NUL */
    JSON_TOO_DEEP
};

/* `*text` is at a '{', and is moved to where the parse stopped. The text ends with a word of NULs. */
enum json_result json_parse_event(const char **text, struct fields *fields);
