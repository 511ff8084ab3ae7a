/* The commands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#include <unistd.h> /* optind */

#include "app/options.h"

typedef int command_function(int argc, char **argv);

command_function convert_command, diff_command, doctor_command, dump_command, flame_command, list_command,
    reload_command, report_command, stat_command, status_command, top_command;
/* What runs when no command is named. */
command_function capture_command;

/* NULL if there is none of that name. */
command_function *command_find(const char *name);
void command_print_all(void);
