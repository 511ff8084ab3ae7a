/* From the command line to a capture_request. */
#pragma once

#include "app/commands/capture_options.h"

#define GO_ON (-1)

/* Returns GO_ON, or the exit status once it has printed the help, the version or what is wrong. */
int capture_parse_arguments(struct capture_request *request, int argc, char **argv);

/* A command that watches running processes, by default all. It shares a capture's targets and means. */
struct watcher_syntax {
    const char *command, *usage;
    const struct capture_option *own_options; /* OPTIONS_OF_OUTPUT, up to one with no name */
};

int watcher_parse_arguments(struct capture_request *request, const struct watcher_syntax *syntax, int argc,
                            char **argv);
