#include "app/commands/command.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    command_function *run;
    const char *summary;
} commands[] = {
    {"doctor", doctor_command, "check what works on this board, and how to fix the rest"},
    {"top", top_command, "show frames, BPU cores, models and incidents live"},
    {"report", report_command, "read a trace, and explain what is slow and why"},
    {"diff", diff_command, "compare two traces, and check limits for CI"},
    {"convert", convert_command, "make a trace from the vendor's log, or from saved events"},
    {"flame", flame_command, "draw a flame graph of CPU time or of waiting time"},
    {"stat", stat_command, "count CPU time, context switches, faults and hardware events"},
    {"list", list_command, "list the functions that --probe can trace"},
    {"status", status_command, "show the state of the running service"},
    {"dump", dump_command, "make the service save its last seconds as a trace"},
    {"reload", reload_command, "make the service read its configuration again"},
};

command_function *command_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return commands[i].run;
    }
    return NULL;
}

void command_print_all(void)
{
    puts("\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-9s %s\n", commands[i].name, commands[i].summary);
}
