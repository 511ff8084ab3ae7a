#include "app/commands/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

/* The linker gathers the registrations, in the order of their files' names. */
extern const struct command *const __start_commands[] __attribute__((weak));
extern const struct command *const __stop_commands[] __attribute__((weak));

const struct command *command_find(const char *name)
{
    for (const struct command *const *command = __start_commands; command < __stop_commands; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
    }
    return NULL;
}

void command_print_all(void)
{
    for (const struct command *const *command = __start_commands; command < __stop_commands; command++)
        printf("  %-9s %s\n", (*command)->name, (*command)->summary);
}

int usage_error(const char *command, const char *format, ...)
{
    va_list arguments;
    char message[1024];

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    say("%s\n  See:  bputraced %s%s--help", PRINTABLE(message), command ? command : "", command ? " " : "");
    return EXIT_USAGE;
}

int option_error(const char *command, int result, char **argv)
{
    const char *word = argv[optind - 1];

    if (result == ':')
        return usage_error(command, "%s needs a value.", word);
    if (optopt > ' ' && optopt < 0x7f && !text_starts_with(word, "--"))
        return usage_error(command, "there is no option -%c.", optopt);
    return usage_error(command, "there is no option %s.", word);
}
