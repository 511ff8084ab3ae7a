/* The options that say what to sample and for how long, which several commands share. */
#pragma once

#include <getopt.h>

#include "app/commands/watch.h"

enum {
    OPTION_USER = 0x100,
    OPTION_AFTER_SELECTORS /* a command's own long options start here */
};

#define SELECTOR_LETTERS "p:t:C:ad:"
/* clang-format off */
#define SELECTOR_OPTIONS                          \
    {"pid", required_argument, NULL, 'p'},        \
    {"tid", required_argument, NULL, 't'},        \
    {"cpu", required_argument, NULL, 'C'},        \
    {"all", no_argument, NULL, 'a'},              \
    {"duration", required_argument, NULL, 'd'},   \
    {"user", required_argument, NULL, OPTION_USER}
/* clang-format on */

#define SELECTOR_HELP                                                                     \
    "  -p, --pid PID[,PID]   these processes, with the threads and children they start\n" \
    "  -t, --tid TID[,TID]   these threads alone\n"                                       \
    "  -C, --cpu LIST        whatever runs on these CPUs, such as 0-3,6\n"                \
    "  -a, --all             the whole machine\n"                                         \
    "  -- CMD [ARG...]       start this program; --user NAME runs it as another user\n"   \
    "  -d, --duration TIME   stop after 10, 500ms or 2m; else at Ctrl-C or the exit\n"

/* Takes what follows "--" as the command, and returns how many arguments are left for getopt_long(). */
int selectors_take_command(struct watch *watch, int argc, char **argv);

/* Each returns EXIT_DONE, or says what is wrong and returns EXIT_USAGE. `argv[0]` is the command's name. */
/* For whatever getopt_long() returned that is not the command's own. */
int selectors_take_option(struct watch *watch, int option, char **argv);
/* Something must have been chosen. */
int selectors_check(const struct watch *watch, char **argv);
/* The value of -F. */
int selectors_take_frequency(unsigned *frequency, char **argv);
