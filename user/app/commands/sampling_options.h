/* The options that say what to sample and for how long. flame, stat and top --functions share them. */
#pragma once

#include "app/commands/capture_options.h"

/* Its fields are those of a struct run_loop. */
extern const struct option_spec sampling_options[];
extern const struct value_type frequency_value; /* unsigned */

#define FREQUENCY_HELP "samples per second of CPU time (default: 499)"
#define BACKEND_HELP "how to trace the tasks, as in a capture (default: auto)"
#define INJECT_HELP \
    "on a kernel without uprobes, allow loading the agent into a running process to trace its tasks"

/* Like options_parse(), but what follows "--" is the program to run, and is taken off `argc`. */
int sampling_parse(struct syntax *syntax, struct run_loop *loop, int *argc, char **argv);
/* Returns GO_ON if a target was chosen. */
int sampling_check_target(const char *command, const struct run_loop *loop);
