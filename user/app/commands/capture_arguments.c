#include "app/commands/capture_arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/commands/capture_config.h"
#include "app/commands/command.h"
#include "lib/base/log.h"
#include "lib/base/output.h"

#define FIRST_LONG_OPTION 0x100
#define CONFIG_OPTION 0x200
#define FIRST_SETTING 0x201
#define OPTION_LIMIT 64
#define HELP_COLUMN 28

static void print_option(char letter, const char *name, const char *value_name, const char *help)
{
    int width = letter ? printf("  -%c, ", letter) : printf("      ");

    width += printf("--%s %s", name, value_name ? value_name : "");
    printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", help);
}

static void print_settings(void)
{
    puts("\nFlight recorder and metrics; each incident can be `off`:");
    print_option(0, "config", "FILE", "read these options there, and again at SIGHUP");
    for (const struct setting *setting = setting_table; setting->name; setting++)
        print_option(0, setting->name, setting->value_name, setting->help);
}

/* The options of one command. */
struct parser {
    const struct watcher_syntax *syntax; /* NULL for a capture */
    const struct capture_option *known[OPTION_LIMIT];
    struct option options[OPTION_LIMIT];
    char letters[OPTION_LIMIT];
    size_t count;
};

static void print_group(const struct parser *parser, enum option_group group, const char *heading)
{
    printf("\n%s:\n", heading);
    for (const struct capture_option *const *option = parser->known; *option; option++) {
        if ((*option)->group == group)
            print_option((*option)->letter, (*option)->name, (*option)->value_name, (*option)->help);
    }
}

static void print_help(const struct parser *parser)
{
    puts(parser->syntax
             ? parser->syntax->usage
             : "Usage: sudo bputraced --pid PID [OPTION...]\n"
               "       sudo bputraced [OPTION...] -- CMD [ARG...]\n"
               "       sudo bputraced --all --slow TIME --out-dir DIR [OPTION...]\n"
               "       bputraced COMMAND [--help]\n"
               "Traces a program's BPU tasks into a Chrome trace, and says which was slow and why.");
    print_group(parser, OPTIONS_OF_TARGETS, "What to trace; children are followed");
    print_group(parser, OPTIONS_OF_OUTPUT, "What to write");
    if (!parser->syntax)
        print_settings();
    print_group(parser, OPTIONS_OF_MEANS, "How");
    print_option('h', "help", NULL, "this text");
    if (parser->syntax)
        return;
    print_option('V', "version", NULL, "the version");
    puts("\nCommands:");
    command_print_all();
}

static void add_option(struct parser *parser, const char *name, bool has_value, int code)
{
    char *letter = strchr(parser->letters, '\0');

    parser->options[parser->count++] = (struct option){name, has_value, NULL, code};
    if (code < FIRST_LONG_OPTION) {
        letter[0] = (char)code;
        letter[1] = has_value ? ':' : '\0';
    }
}

static void add_known(struct parser *parser, const struct capture_option *option)
{
    parser->known[parser->count] = option;
    add_option(parser, option->name, option->value_name != NULL,
               option->letter ? option->letter : FIRST_LONG_OPTION + (int)parser->count);
}

static int take_value(const char *command, struct capture_request *request, const char *name,
                      const char *value, const char *expected)
{
    *array_append(&request->from_command_line) = (struct choice){name, value};
    return expected ? usage_error(command, "--%s takes %s, not \"%s\".", name, expected, value) : GO_ON;
}

static int take_setting(struct capture_request *request, const struct setting *setting, const char *value)
{
    return take_value(NULL, request, setting->name, value, settings_set(&request->service, setting, value));
}

static int take_option(const struct parser *parser, struct capture_request *request, int code, char **argv)
{
    const char *command = parser->syntax ? parser->syntax->command : NULL;

    if (code == 'h' || code == 'V') {
        code == 'h' ? print_help(parser) : (void)puts("bputraced " VERSION);
        return EXIT_DONE;
    }
    if (code == CONFIG_OPTION) {
        request->config = optarg;
        return GO_ON;
    }
    if (code >= FIRST_SETTING)
        return take_setting(request, &setting_table[code - FIRST_SETTING], optarg ? optarg : "yes");
    for (size_t i = 0; parser->known[i]; i++) {
        if (parser->options[i].val == code)
            return take_value(command, request, parser->known[i]->name, optarg,
                              parser->known[i]->set(request, optarg));
    }
    return option_error(command, code, argv);
}

static int take_options(struct parser *parser, struct capture_request *request, int argc, char **argv)
{
    int status = GO_ON, code;

    add_option(parser, "help", false, 'h');
    if (!parser->syntax)
        add_option(parser, "version", false, 'V');
    while (status == GO_ON && (code = getopt_long(argc, argv, parser->letters, parser->options, NULL)) != -1)
        status = take_option(parser, request, code, argv);
    return status;
}

static int check_recorder(const struct capture_request *request)
{
    const struct limit *slow = &request->service.rules.slow;

    if ((slow->ns || slow->times) && !is_recorder(request) && !request->service.metrics)
        return usage_error(NULL, "--slow needs a folder for its traces: --out-dir DIR.");
    if (request->stacks && is_recorder(request) && !request->output)
        return usage_error(NULL, "--stacks needs -o: a recorder's traces hold no stacks.");
    return GO_ON;
}

static int check(const struct capture_request *request)
{
    const struct capture_options *capture = &request->capture;
    int ways =
        (capture->pids.count > 0) + (capture->name != NULL) + capture->all + (capture->command != NULL);

    if (ways == 0)
        return usage_error(NULL, "say what to trace: --pid PID, --name COMM, --all or -- CMD.");
    if (ways > 1)
        return usage_error(NULL, "give only one of --pid, --name, --all and -- CMD.");
    if (capture->user && !capture->command)
        return usage_error(NULL, "--user needs a command to run: -- CMD.");
    if (capture->inject && capture->backend != BACKEND_AUTO && capture->backend != BACKEND_AGENT)
        return usage_error(NULL, "--inject is for the agent, not --backend %s.",
                           backend_names[capture->backend]);
    if (request->output && request->saved_events &&
        (strcmp(request->output, request->saved_events) == 0 ||
         is_same_file(request->output, request->saved_events)))
        return usage_error(NULL, "-o and --save-events name the same file.");
    return check_recorder(request);
}

static int load_config(struct capture_request *request)
{
    char *error = capture_config_load(request);

    if (!error)
        return check(request);
    say("%s", error);
    free(error);
    return EXIT_USAGE;
}

static int take_rest(struct capture_request *request, int argc, char **argv)
{
    bool after_dashes = strcmp(argv[optind - 1], "--") == 0;

    if (after_dashes && optind == argc)
        return usage_error(NULL, "a command must follow --.");
    if (!after_dashes && optind < argc && strspn(argv[optind], "0123456789") == strlen(argv[optind]))
        return usage_error(NULL, "to trace process %s, write --pid %s.", argv[optind], argv[optind]);
    if (!after_dashes && optind < argc)
        return usage_error(NULL, "there is no command %s. To run a program, put -- before it.", argv[optind]);
    request->capture.command = after_dashes ? argv + optind : NULL;
    return load_config(request);
}

int capture_parse_arguments(struct capture_request *request, int argc, char **argv)
{
    struct parser parser = {.letters = "+:"};

    for (const struct capture_option *option = capture_option_table; option->name; option++)
        add_known(&parser, option);
    for (const struct setting *setting = setting_table; setting->name; setting++)
        add_option(&parser, setting->name, setting->value_name != NULL,
                   FIRST_SETTING + (setting - setting_table));
    add_option(&parser, "config", true, CONFIG_OPTION);

    int status = take_options(&parser, request, argc, argv);
    return status == GO_ON ? take_rest(request, argc, argv) : status;
}

int watcher_parse_arguments(struct capture_request *request, const struct watcher_syntax *syntax, int argc,
                            char **argv)
{
    struct parser parser = {.syntax = syntax, .letters = "+:"};
    struct capture_options *capture = &request->capture;

    for (const struct capture_option *option = capture_option_table; option->name; option++) {
        if ((option->group == OPTIONS_OF_TARGETS && strcmp(option->name, "user") != 0) ||
            option->group == OPTIONS_OF_MEANS)
            add_known(&parser, option);
    }
    for (const struct capture_option *option = syntax->own_options; option->name; option++)
        add_known(&parser, option);

    int status = take_options(&parser, request, argc, argv);
    if (status != GO_ON)
        return status;
    if (optind < argc)
        return usage_error(syntax->command, "%s takes only options, not %s.", syntax->command, argv[optind]);
    capture->all |= !capture->pids.count && !capture->name;
    return check(request);
}
