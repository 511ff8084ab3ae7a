/* JSON for scripts and people. A `key` is NULL for an item of an array, and for the outermost value. */
#pragma once

#include <stdio.h>

#include "lib/base/common.h"

/* Zero all but the first two to begin. */
struct json_writer {
    FILE *to;
    unsigned folded_levels; /* how many of the outer levels get a line for each member; 0 gives one line */
    unsigned depth;
    bool has_member;
};

/* `bracket` is one of "{[", and then of "}]". A line end follows the outermost. */
void json_open(struct json_writer *json, const char *key, char bracket);
void json_close(struct json_writer *json, char bracket);

/* Writes nothing for a NULL text. */
void json_text(struct json_writer *json, const char *key, const char *text);
void json_integer(struct json_writer *json, const char *key, int64_t number);
/* With three decimals. */
void json_number(struct json_writer *json, const char *key, double number);
/* Nanoseconds, as microseconds. */
void json_micros(struct json_writer *json, const char *key, uint64_t ns);
