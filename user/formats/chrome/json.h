/*
 * Parses one JSON trace event, wherever it stands. A streaming library would end at the first line that is
 * not JSON, and the files that users bring are full of those. The members that we know are kept as places in
 * the text, and converted only on demand.
 */
#pragma once

#include "formats/fields.h"

struct fields {
    bool present[FIELD_COUNT];
    struct token {
        const char *text; /* a string's is inside its quotes, and still escaped */
        size_t length;
    } tokens[FIELD_COUNT];
    const char *arguments; /* the value of `args`, or NULL */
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
/* For text that must not be kept for ever. Writes it to `*room`, at most TEXT_ROOM bytes, and moves that on.
 */
#define TEXT_ROOM (ANNOTATION_TEXT_LIMIT + 8)
const char *field_copy_text(const struct fields *fields, enum field field, char **room);
/* An annotation's own arguments. `room` must hold a key and a text for each. Returns their number. */
size_t field_arguments(const struct fields *fields, struct argument arguments[ANNOTATION_ARGUMENT_LIMIT],
                       char *room);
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

ALWAYS_INLINE void read_members(void *item, const struct item_field *table, size_t count,
                                const struct fields *fields)
{
#pragma GCC unroll 32
    for (size_t i = 0; i < count; i++) {
        const struct item_field *row = &table[i];
        int64_t value = row->absent;

        if (has_field(fields, row->field)) {
            member_set(item, row->when, true);
            if (row->type == ARGUMENT_INTEGER)
                value = field_integer(fields, row->field, row->absent);
            else if (row->type == ARGUMENT_TIME)
                value = field_time(fields, row->field);
            else if (row->type == ARGUMENT_TEXT)
                value = (intptr_t)field_text(fields, row->field);
            else
                value = field_is(fields, row->field, "true");
        }
        member_set(item, row->value, value);
    }
}

/* Fills an item by one of the tables in formats/fields.h. */
#define READ_MEMBERS(item, table, fields) read_members(item, table, COUNT_OF(table), fields)

#define NESTING_LIMIT 64

enum json_result {
    JSON_OBJECT,
    JSON_WRAPPER, /* stopped at the key "traceEvents", whose events are to be taken one by one */
    JSON_INVALID, /* or it reached a NUL */
    JSON_TOO_DEEP
};

/* `*text` is at a '{', and is moved to where the parse stopped. The text ends with a word of NULs. */
enum json_result json_parse_event(const char **text, struct fields *fields);
