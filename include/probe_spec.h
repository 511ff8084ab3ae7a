/* What a probe fetches, in terms of a function's arguments. It has no pointers, so the agent can be sent it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "recipe.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_ARGUMENT,
    OPERAND_RESULT,
    OPERAND_SAVED,
    OPERAND_ADDRESS,        /* of the function */
    OPERAND_TAIL_ADDRESS,   /* the same if it may end in a tail call to a function of its file; else 0 */
    OPERAND_MEMBER_OFFSET,  /* see `getter` in a probe's row */
    OPERAND_RETURN_ADDRESS, /* only at a function's entry */
};

/* Take the value of that kind, then `loads` times add an offset and read a word. */
struct operand {
    uint8_t kind;
    uint8_t number; /* of the argument or saved value, from 1 */
    bool is_int;    /* only the low 32 bits count */
    uint8_t loads;
    int16_t offset[FETCH_LOADS - 1];
};

/* The contents of one event. Saved values last from a call's entry to its return. */
struct event_spec {
    struct operand value[EVENT_VALUES], save[SAVED_VALUES], data;
    uint16_t data_size;     /* of the bytes, or of one record */
    uint16_t length_offset; /* of the u32 in a record that counts the bytes that follow it; 0 if none do */
    uint8_t data_kind;      /* an enum data_kind; this size leaves no padding, so specs compare as bytes */
    bool silent;            /* it only saves, and makes no event */
};

enum probe_place {
    ON_ENTRY,
    AROUND_API_CALL, /* C functions that nothing unwinds through, so a return probe will do */
    AROUND_FUNCTION, /* never a return probe: an exception through one aborts the program */
    BEFORE_CALLS_TO, /* the library's own calls of an imported function */
    AROUND_CALLS_TO, /* if `before` is silent, the one event has the plain type */
};
