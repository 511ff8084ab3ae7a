/* A command is a file in this folder that registers itself with COMMAND(). */
#pragma once

#include "lib/base/common.h"

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

struct command {
    const char *name;
    const char *summary;               /* a line for `bputraced --help` */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};

#define COMMAND(name, summary, run)                                                                      \
    static const struct command registered_command = {name, summary, run};                               \
    static const struct command *const registration __attribute__((used, retain, section("commands"))) = \
        &registered_command

const struct command *command_find(const char *name);
void command_print_all(void);

/* Says what is wrong and where help is, and returns EXIT_USAGE. `command` is NULL for a capture. */
int usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2);
/* The same for getopt_long()'s '?' or ':'. Start the short options with ':'. */
int option_error(const char *command, int result, char **argv);

/* What runs when no command is named. */
int capture_command(int argc, char **argv);
