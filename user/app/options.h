/* The option parser. One table serves getopt_long(), the values, their errors, and --help. */
#pragma once

#include "lib/base/memory.h"

enum {
    GO_ON = -1, /* not an exit status: the arguments are good, so the command can run */
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

/* How to read a value into a field. Set one of `parse`, `parse_number` and `choices`. */
struct value_type {
    const char *expected; /* ends the sentence "--slow takes ..." */
    bool (*parse)(const char *text, void *field);
    bool (*parse_number)(const char *text, uint64_t *number);
    const char *const *choices; /* the names of an enum's values, from 0 to `most` */
    uint64_t least, most;
};

extern const struct value_type switch_value;                  /* bool */
extern const struct value_type text_value, nonempty_value;    /* const char * */
extern const struct value_type text_list_value;               /* ARRAY(const char *) */
extern const struct value_type duration_value, one_pid_value; /* uint64_t; pid_t */
extern const struct value_type layout_value;                  /* enum layout */

/* A table of options ends with a row that has no name. */
struct option_spec {
    char letter; /* or 0 */
    const char *name;
    const char *value_name; /* NULL for a switch. Completion offers the words of "lanes|vendor". */
    const struct value_type *type;
    size_t offset; /* of the field */
    const char *help;
};

struct option_group {
    const char *heading; /* NULL continues the group above */
    const struct option_spec *options;
    void *fields; /* the struct that the offsets refer to */
};

struct given_option {
    const struct option_spec *option;
    const char *value;
};

typedef ARRAY(struct given_option) given_options;

struct syntax {
    const char *command; /* NULL for bputraced itself, which also has --version */
    const char *usage;
    struct option_group groups[8];
    void (*print_more_help)(void); /* may be NULL */
    bool options_come_first;       /* the first other argument ends the options */
    given_options *given;          /* if not NULL, it gets each option that was given */
};

/*
 * Sets the fields and returns GO_ON; the other arguments then start at argv[optind]. After printing the
 * help or an error, it returns the exit status.
 */
int options_parse(const struct syntax *syntax, int argc, char **argv);
/* Says what is wrong and where the help is. Returns EXIT_USAGE. */
int usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2);

const struct option_spec *option_find(const struct option_spec *options, const char *name);
/* Returns NULL, or what the value should have been. A text field points into `value`. */
const char *option_set(const struct option_spec *option, void *fields, const char *value);
/* True for off, no, false and none. */
bool value_is_off(const char *text);
