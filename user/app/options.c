#include "app/options.h"

#include <assert.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "formats/layout/writer.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define OPTION_LIMIT 64
#define FIRST_LONG_CODE 0x100
#define HELP_COLUMN 28
#define HELP_WIDTH 80

static bool is_one_of(const char *text, const char *const words[])
{
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words;
}

bool value_is_off(const char *text)
{
    return is_one_of(text, (const char *[]){"off", "no", "false", "none", NULL});
}

static bool read_switch(const char *text, void *field)
{
    *(bool *)field = is_one_of(text, (const char *[]){"on", "yes", "true", "1", NULL});
    return *(bool *)field || value_is_off(text) || strcmp(text, "0") == 0;
}

static bool read_text(const char *text, void *field)
{
    *(const char **)field = text;
    return true;
}

static bool read_nonempty(const char *text, void *field)
{
    return read_text(text, field) && *text;
}

static bool read_text_list(const char *text, void *field)
{
    ARRAY(const char *) *list = field;

    *array_append(list) = text;
    return true;
}

static bool read_one_pid(const char *text, void *field)
{
    int64_t pid;

    if (*(pid_t *)field || !parse_integer(text, 1, INT32_MAX, &pid))
        return false;
    *(pid_t *)field = pid;
    return true;
}

static bool read_layout(const char *text, void *field)
{
    return parse_layout(text, field);
}

const struct value_type switch_value = {"yes or no", .parse = read_switch};
const struct value_type text_value = {.parse = read_text}, text_list_value = {.parse = read_text_list};
const struct value_type nonempty_value = {"a name", .parse = read_nonempty};
const struct value_type one_pid_value = {"one process id", .parse = read_one_pid};
const struct value_type layout_value = {"lanes or vendor", .parse = read_layout};
const struct value_type duration_value = {"a time above zero, such as 10 (seconds), 500ms or 2m",
                                          .parse_number = parse_duration, .least = 1, .most = UINT64_MAX};

static bool read_value(const struct value_type *type, const char *text, void *field)
{
    uint64_t *number = field;

    if (type->parse)
        return type->parse(text, field);
    if (type->parse_number)
        return type->parse_number(text, number) && *number >= type->least && *number <= type->most;
    for (unsigned i = 0; i <= type->most; i++) {
        if (strcasecmp(text, type->choices[i]) == 0) {
            *(unsigned *)field = i;
            return true;
        }
    }
    return false;
}

const char *option_set(const struct option_spec *option, void *fields, const char *value)
{
    return read_value(option->type, value, (char *)fields + option->offset) ? NULL : option->type->expected;
}

const struct option_spec *option_find(const struct option_spec *options, const char *name)
{
    while (options->name && strcmp(options->name, name) != 0)
        options++;
    return options->name ? options : NULL;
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

/* The tables in getopt_long()'s form. `options` and `fields` have the same order as `names`. */
struct getopt_tables {
    struct option names[OPTION_LIMIT + 1];
    const struct option_spec *options[OPTION_LIMIT];
    void *fields[OPTION_LIMIT];
    char letters[2 * OPTION_LIMIT + 3];
    int count;
};

static const struct option_spec help_option = {'h', "help", .help = "print this help"};
static const struct option_spec version_option = {'V', "version", .help = "print the version"};

static void add_option(struct getopt_tables *tables, const struct option_spec *option, void *fields)
{
    char *letter = strchr(tables->letters, '\0');
    int index = tables->count++;

    tables->names[index] =
        (struct option){option->name, option->value_name != NULL, NULL, FIRST_LONG_CODE + index};
    tables->options[index] = option;
    tables->fields[index] = fields;
    letter[0] = option->letter;
    letter[1] = option->letter && option->value_name ? ':' : '\0';
}

static void print_option(const struct option_spec *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

    column += printf("--%s", option->name);
    if (option->value_name)
        column += printf(" %s", option->value_name);
    for (const char *word = option->help; *word; word += strspn(word, " ")) {
        int length = strcspn(word, " ");

        if (word == option->help ? column > HELP_COLUMN - 2 : column + 1 + length > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, word);
        word += length;
    }
    putchar('\n');
}

static void print_help(const struct syntax *syntax)
{
    puts(syntax->usage);
    for (const struct option_group *group = syntax->groups; group->options; group++) {
        if (group->heading)
            printf("\n%s:\n", group->heading);
        for (const struct option_spec *option = group->options; option->name; option++)
            print_option(option);
    }
    print_option(&help_option);
    if (!syntax->command)
        print_option(&version_option);
    if (syntax->print_more_help)
        syntax->print_more_help();
}

/* For getopt_long()'s results ':' and '?'. */
static int explain_bad_option(const char *command, const struct getopt_tables *tables, int code,
                              const char *word)
{
    if (code == ':')
        return usage_error(command, "%s needs a value.", word);
    if (optopt >= FIRST_LONG_CODE)
        return usage_error(command, "--%s takes no value.", tables->names[optopt - FIRST_LONG_CODE].name);
    if (optopt)
        return usage_error(command, "there is no option -%c.", optopt);
    for (const struct option *known = tables->names; known->name; known++) {
        if (strncmp(known->name, word + 2, strcspn(word + 2, "=")) == 0)
            return usage_error(command, "%s matches several options, such as --%s. Write the full name.",
                               word, known->name);
    }
    return usage_error(command, "there is no option %s.", word);
}

static int take_option(const struct syntax *syntax, const struct getopt_tables *tables, int code)
{
    int index = 0;

    while (tables->options[index] && tables->names[index].val != code &&
           tables->options[index]->letter != code)
        index++;

    const struct option_spec *option = tables->options[index];
    assert(option); /* getopt_long() gives only the codes of this table */
    if (option == &help_option)
        print_help(syntax);
    if (option == &version_option)
        puts("bputraced " VERSION);
    if (option == &help_option || option == &version_option)
        return EXIT_DONE;

    const char *value = option->value_name ? optarg : "yes";
    const char *expected = option_set(option, tables->fields[index], value);
    if (expected && code == option->letter)
        return usage_error(syntax->command, "-%c takes %s, not \"%s\".", code, expected, value);
    if (expected)
        return usage_error(syntax->command, "--%s takes %s, not \"%s\".", option->name, expected, value);
    if (syntax->given)
        *array_append(syntax->given) = (struct given_option){option, value};
    return GO_ON;
}

int options_parse(const struct syntax *syntax, int argc, char **argv)
{
    struct getopt_tables tables = {.letters = "+:"};
    const char *letters = tables.letters + !syntax->options_come_first;
    int status = GO_ON, code;

    for (const struct option_group *group = syntax->groups; group->options; group++) {
        for (const struct option_spec *option = group->options; option->name; option++)
            add_option(&tables, option, group->fields);
    }
    add_option(&tables, &help_option, NULL);
    if (!syntax->command)
        add_option(&tables, &version_option, NULL);
    while (status == GO_ON && (code = getopt_long(argc, argv, letters, tables.names, NULL)) != -1) {
        status = code == ':' || code == '?'
                     ? explain_bad_option(syntax->command, &tables, code, argv[optind - 1])
                     : take_option(syntax, &tables, code);
    }
    return status;
}
