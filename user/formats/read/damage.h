/* Counts the broken lines of a text, and decides whether the rest can be trusted. */
#pragma once

#include "formats/read/fields.h"

/* All zeros is none. */
struct damage {
    uint64_t whole, broken;             /* events */
    uint64_t cut;                       /* of the broken: their line ends inside them */
    size_t longest_whole, shortest_cut; /* lines, in bytes */
    bool is_wrapped, has_wide_text, has_bad_name;
};

/* An object that did not parse. */
struct broken_object {
    const char *line, *start;
    const char *stop; /* where the parse failed */
    const struct fields *fields;
};

/* `line_length` is up to the end of the event. */
void damage_count_whole(struct damage *damage, const struct fields *fields, size_t line_length);
/* Passes over what did not begin as an event or a log entry: the program may print anything. */
void damage_count_broken(struct damage *damage, const struct broken_object *object);

/* Whether there is no use in reading on. */
static inline bool damage_is_fatal(const struct damage *damage)
{
    return damage->is_wrapped || damage->has_wide_text;
}

/* If a result would be wrong, says why and returns true. */
bool damage_refuse(const struct damage *damage, const char *name);
void damage_warn(const struct damage *damage, const char *name);
