/* Probes as data: which function of which library, and what to fetch there. Every back end reads these rows.
 */
#pragma once

#include "lib/base/common.h"
#include "probe_spec.h"

/*
 * A role is what a file is to a source, such as "the library that talks to the driver". Each source gives
 * its roles one bit each, from bit 0. In `probe_table`, the bits of all sources lie side by side.
 */
typedef uint64_t role_set;

struct library_row {
    role_set role;
    const char *file;     /* how its file's name usually starts; NULL if it can be any */
    const char *marker;   /* a glob for a function that it defines; NULL if `file` alone decides */
    role_set excluded_by; /* a file that has the marker of one of these does not have this role */
    const char *runtime;  /* the runtime's name, if a process that has this library is worth tracing */
    role_set needed_by;
    const char *lacking; /* what a process with a role of `needed_by` loses without it */
    const char *title;   /* what to call it if it has no `file` */
    bool is_plugin;      /* it is called through vtables, and the rest works without it */
    bool is_optional;    /* it has a `marker`, but is no part of the BPU's runtime */
    /* Unrelated programs load it too. So it is probed only in chosen processes, and --all ignores it. */
    bool is_common;
};

/* What an event shows, for stages that do not know its type. */
enum trait {
    TRAIT_STARTS_WORK = 1 << 0,
    TRAIT_USES_DEVICE = 1 << 1, /* the BPU is working, so its sensors have power */
    TRAIT_COMPLETES = 1 << 2,   /* its thread collects the device's results */
};

#define REQUEST_VALUE 2

struct probe_row {
    role_set roles;
    const char *symbol; /* a glob */
    enum probe_place place;
    uint16_t type;       /* of its events */
    const char *lacking; /* what is lost without it; NULL if many builds never had it */
    struct event_spec before, after;

    enum trait traits;
    const char *file;   /* in place of `roles`: how the name of the library's file starts */
    const char *noun;   /* what one of its functions is, if the glob matches many */
    const char *getter; /* a method that begins by loading a member; OPERAND_MEMBER_OFFSET is its offset */
    /* The program passes a function as this argument, which is also value[callback_argument - 1]. */
    uint8_t callback_argument;
    const struct probe_row *callback; /* the row for that function */
    /*
     * Unless it is 0, only calls with this second argument count, as for ioctl. Both events must have that
     * argument as value[REQUEST_VALUE]. A file that makes such calls gets the row's role.
     */
    uint32_t request;
};

/* clang-format off */
#define ARG(n)              {OPERAND_ARGUMENT, n, false, 0, {0}}
#define INT_ARG(n)          {OPERAND_ARGUMENT, n, true, 0, {0}}
#define AT(n, offset)       {OPERAND_ARGUMENT, n, false, 1, {offset}}
#define AT_AT(n, offset)    {OPERAND_ARGUMENT, n, false, 2, {0, offset}}
#define RESULT              {OPERAND_RESULT, 0, true, 0, {0}}
#define SAVED(n)            {OPERAND_SAVED, n, false, 0, {0}}
#define AT_SAVED(n)         {OPERAND_SAVED, n, false, 1, {0}}
#define ADDRESS             {OPERAND_ADDRESS, 0, false, 0, {0}}
#define TAIL_ADDRESS        {OPERAND_TAIL_ADDRESS, 0, false, 0, {0}}
#define MEMBER_OFFSET       {OPERAND_MEMBER_OFFSET, 0, false, 0, {0}}
#define RETURN_ADDRESS      {OPERAND_RETURN_ADDRESS, 0, false, 0, {0}}
#define NOTHING             {0}

#define BYTES(size, ...)    .data = __VA_ARGS__, .data_kind = DATA_BYTES, .data_size = size
#define TEXT(...)           .data = __VA_ARGS__, .data_kind = DATA_TEXT
#define OBJECT(...)         .data = __VA_ARGS__, .data_kind = DATA_OBJECT
#define RECORDS(type, ...)  .data = __VA_ARGS__, .data_kind = DATA_RECORDS, .data_size = sizeof(type)

#define TIMED(event_type)   .place = AROUND_FUNCTION, .type = (event_type), .before = {.value = {ADDRESS, TAIL_ADDRESS}}
/* All that it takes to show each call of a library's function, and to sum the calls up. */
#define TIMED_CALL(library, function) {.file = (library), .symbol = (function), TIMED(EVENT_TIMED_CALL)}
/* clang-format on */

struct probe_set {
    const struct library_row *libraries;
    size_t library_count;
    const struct probe_row *rows;
    size_t row_count;
    /* Where to find the libraries before a program loads them. Each may be NULL. */
    const char *folders;        /* besides the system's, with colons between them */
    const char *plugin_setting; /* "NAME=" of an environment variable that lists files in the same way */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is declared */
#define for_each_library_row(row, set)                                                                    \
    for (const struct library_row *row = (set)->libraries; row < (set)->libraries + (set)->library_count; \
         row++)
#define for_each_probe_row(row, set) \
    for (const struct probe_row *row = (set)->rows; row < (set)->rows + (set)->row_count; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The rows of all sources. Each row has `roles` here, also one that gave a `file`. */
extern struct probe_set probe_table;
/* The row for the functions that --probe names. */
extern const struct probe_row user_function_row;

/* The first row that makes events of that type, with or without EVENT_RETURN; or NULL. */
static inline const struct probe_row *probe_row_of(const struct event *event)
{
    extern const struct probe_row *probe_rows_by_type[NOTE_START];

    return event_is_note(event) ? NULL : probe_rows_by_type[event->type & ~EVENT_RETURN];
}

/* The agent sends no such event; a uprobe does. */
static inline bool is_other_request(const struct event *event)
{
    const struct probe_row *row = probe_row_of(event);

    return row && row->request && (uint32_t)event->value[REQUEST_VALUE] != row->request;
}

static inline enum trait event_traits(const struct event *event)
{
    const struct probe_row *row = probe_row_of(event);

    return row ? row->traits : 0;
}

/* The roles of the file at `path`. `defines` tells whether it has a function that matches a glob. */
role_set roles_of_file(const char *path, bool (*defines)(void *file, const char *glob), void *file);
/* The name of the runtime that a process with these roles has, such as "UCP"; or NULL. */
const char *roles_runtime(role_set roles);
/* An example for messages: how the file name of a runtime's main library starts, such as "libdnn". */
const char *runtime_file_example(void);
/* The roles that are parts of the BPU's runtime, and those that have `is_common`. */
role_set runtime_roles(void);
role_set common_roles(void);
/* Whether one of them is needed to make sense of the other roles' events. */
bool roles_are_essential(role_set roles);

/* By the name alone: whether the file may get probes in all processes, or may be part of a runtime. */
bool has_probed_file_name(const char *path);
bool has_runtime_file_name(const char *path);
