/* Finds the trace events in a text, and passes over whatever stands around and between them. */
#pragma once

#include "formats/read/damage.h"
#include "formats/read/input.h"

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
