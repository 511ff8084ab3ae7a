/* What a file format must be able to write. The layout decides what goes on which track. */
#pragma once

#include "formats/fields.h"
#include "lib/base/output.h"

/* A short constant that needs no escaping. It has a fixed size, so a copy takes a few instructions. */
struct literal {
    char text[24];
    size_t length;
};

#define LITERAL(text)          \
    {                          \
        text, sizeof(text) - 1 \
    }

/* What all events of a kind share. Each literal may be empty. */
struct event_style {
    struct literal category, name, colour;
    bool is_vendors; /* of the vendor's layout */
};

struct field_value {
    enum field field;
    enum argument_type type;
    union {
        int64_t number;
        const char *text;
    };
};

struct trace_event {
    const struct event_style *style;
    struct track track;
    uint64_t time;
    const char *name, *colour;        /* NULL if the style has it, or there is none */
    const struct field_value *values; /* NULL if the event has neither values nor arguments */
    size_t value_count;
    const struct argument *arguments; /* an annotation's own */
    size_t argument_count;
};

/* Numbered rows are shown in the order of their `thread`. */
enum row_kind {
    ROW_NAMED,
    ROW_NUMBERED,
    ROW_OF_FRAMES, /* numbered too */
};

/* Each event's text together must fit OUTPUT_PIECE_LIMIT when it is escaped. */
struct encoder {
    /* The first and the last instant of the file. */
    void (*start)(struct encoder *encoder, const struct trace_event *event);
    void (*finish)(struct encoder *encoder, const struct trace_event *event);
    /* A `thread` of 0 names the process. */
    void (*track)(struct encoder *encoder, struct track track, const char *name, enum row_kind kind);
    void (*slice)(struct encoder *encoder, const struct trace_event *event, uint64_t end);
    void (*instant)(struct encoder *encoder, const struct trace_event *event);
    void (*counter)(struct encoder *encoder, const struct trace_event *event, enum field unit,
                    int64_t thousandths);
    void (*flow)(struct encoder *encoder, const struct trace_event *event, struct track to, uint64_t end);
    void (*free)(struct encoder *encoder);
    /* Passes on the events that it holds back. NULL if it never does. */
    void (*flush)(struct encoder *encoder);
    size_t held_size; /* the most that those can take in the file */
};

struct encoder *chrome_encoder_new(struct output *output);
struct encoder *perfetto_encoder_new(struct output *output);

ALWAYS_INLINE size_t collect_values(struct field_value *values, const struct item_field *table, size_t count,
                                    const void *item)
{
    struct field_value *next = values;

#pragma GCC unroll 32
    for (size_t i = 0; i < count; i++) {
        if (!table[i].when.size || member_get(item, table[i].when) != table[i].absent)
            *next++ = (struct field_value){table[i].field, table[i].type, {member_get(item, table[i].value)}};
    }
    return next - values;
}

/* Gives an event the values of `item`, by one of the tables in formats/fields.h, until the block ends. */
#define ADD_VALUES(event, table, item)          \
    struct field_value values[COUNT_OF(table)]; \
    (event).values = values;                    \
    (event).value_count = collect_values(values, table, COUNT_OF(table), item)
