/* Finds the trace events in a text, and passes over whatever stands around and between them. */
#pragma once

#include "formats/chrome/json.h"
#include "formats/input/file.h"

/* The broken lines so far, which decide whether the rest can be trusted. */
struct damage {
    uint64_t whole, broken;             /* events */
    uint64_t cut;                       /* of the broken: their line ends inside them */
    size_t longest_whole, shortest_cut; /* lines, in bytes */
    bool is_wrapped, has_wide_text, has_bad_name;
};

/* If a result would be wrong, says why and returns true. */
bool damage_refuse(const struct damage *damage, const char *name);
void damage_warn(const struct damage *damage, const char *name);

struct scanner {
    struct input *input;
    const char *line; /* where the text that is no event began, or its last line */
    const char *next;
    struct token prefix; /* what stood before the latest event */
    struct token latest; /* that event's text */
    char kept[4096];     /* the same, once the input has moved on */
    struct damage damage;
    bool cut;    /* the text ended inside an event */
    bool failed; /* and said why */
};

void scanner_init(struct scanner *scanner, struct input *input);
/* The fields last until the next call. False at the end, or on failure. */
bool scanner_next(struct scanner *scanner, struct fields *fields);
