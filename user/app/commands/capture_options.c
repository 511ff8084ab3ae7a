#include "app/commands/capture_options.h"

#include <stdlib.h>
#include <string.h>

#include "app/service/config.h"
#include "lib/base/log.h"
#include "lib/base/names.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static bool read_pids(const char *text, void *field)
{
    char *list = copy_text(text), *rest = list;
    bool valid = true;
    int64_t pid;

    for (const char *word; valid && (word = strsep(&rest, ","));) {
        if ((valid = parse_integer(word + strspn(word, " "), 1, INT32_MAX, &pid)))
            *array_append((pid_array *)field) = pid;
    }
    free(list);
    return valid;
}

static bool read_probe(const char *text, void *field)
{
    return text[0] && text[0] != ':' && !text_ends_with(text, ":") && text_list_value.parse(text, field);
}

static const char *const thread_states_names[] = {
    [THREAD_STATES_AUTO] = "auto", [THREAD_STATES_ALWAYS] = "always", [THREAD_STATES_OFF] = "off"};

static const struct value_type pids_value = {"process ids, such as 9067 or 9067,9102", .parse = read_pids};
static const struct value_type probe_value = {"LIB:FUNCTION, as `list` prints them", .parse = read_probe};
static const struct value_type states_value = {"auto, always or off", .choices = thread_states_names,
                                               .most = THREAD_STATES_OFF};
const struct value_type backend_value = {"auto, ringbuf, perfbuf or agent", .choices = backend_names,
                                         .most = BACKEND_AGENT};
static const struct value_type buffer_value = {"a size from 4K to 1G, such as 64K or 8M",
                                               .parse_number = parse_size, .least = 4 << 10, .most = 1 << 30};

#define FIELD(type, member) &(type), offsetof(struct capture_request, member)

const struct option_spec target_options[] = {
    {'p', "pid", "PID[,PID]", FIELD(pids_value, loop.capture.pids), "these running processes"},
    {0, "name", "NAME[,NAME]", FIELD(nonempty_value, loop.capture.name),
     "processes with these names, even if they start later"},
    {0, "node", "NAME[,NAME]", FIELD(nonempty_value, loop.capture.node),
     "ROS 2 nodes with these names, even if they start later"},
    {'a', "all", NULL, FIELD(switch_value, loop.capture.all),
     "every process that uses the BPU, now or later"},
    {0},
};

static const struct option_spec user_option[] = {
    {0, "user", "USER", FIELD(nonempty_value, loop.capture.user), "run the program of -- CMD as this user"},
    {0},
};

static const struct option_spec output_options[] = {
    {'o', "output", "FILE", FIELD(nonempty_value, output),
     "the trace file. A name that ends in .pftrace is Perfetto's protobuf, one that ends in .gz is "
     "compressed, and - is standard output (default: "
     "bpu-DATE-TIME.json)"},
    {'d', "duration", "TIME", FIELD(duration_value, loop.duration_ns),
     "stop after this time, such as 10 (seconds), 500ms or 2m (default: at Ctrl-C, or when the program "
     "exits)"},
    {0, "layout", "lanes|vendor", FIELD(layout_value, layout),
     "vendor gives each task its own row (default: lanes)"},
    {0, "save-events", "FILE", FIELD(nonempty_value, saved_events),
     "also save the raw events, for `bputraced convert`"},
    {0, "probe", "LIB:FUNC", FIELD(probe_value, loop.capture.probes),
     "also trace these functions; * is a wildcard. `bputraced list` shows their names"},
    {0, "stacks", NULL, FIELD(switch_value, stacks),
     "also sample call stacks, for the flame graphs of `bputraced report --html`"},
    {0, "no-sampling", NULL, FIELD(switch_value, no_sampling),
     "do not take the few samples with which a finding names a function"},
    {0, "thread-states", "auto|always|off", FIELD(states_value, loop.capture.thread_states),
     "record when threads run and wait. The default, auto, stops if that costs too much"},
    {0},
};

static const struct option_spec config_option[] = {
    {0, "config", "FILE", FIELD(text_value, config), "read options from this file, and again at SIGHUP"},
    {0},
};

const struct option_spec backend_options[] = {
    {0, "backend", "auto|ringbuf|perfbuf|agent", FIELD(backend_value, loop.capture.backend),
     "ringbuf and perfbuf use the kernel's uprobes. The agent is a library that runs in the program "
     "(default: auto)"},
    {0, "inject", NULL, FIELD(switch_value, loop.capture.inject),
     "allow loading the agent into a running process"},
    {0, "buffer", "SIZE", FIELD(buffer_value, loop.capture.buffer_size),
     "the size of the event buffer (default: 4M)"},
    {0, "no-return-probes", NULL, FIELD(switch_value, loop.capture.no_return_probes),
     "for programs that switch stacks inside a BPU call, as coroutines can"},
    {0},
};

/* The keys of the configuration, apart from the service's settings. */
static const struct option_spec *const file_keys[] = {target_options, user_option, output_options,
                                                      backend_options};

static const struct given_option *last_given(const given_options *given, const struct option_spec *option)
{
    for (size_t i = given->count; i > 0; i--) {
        if (given->items[i - 1].option == option)
            return &given->items[i - 1];
    }
    return NULL;
}

/* Checks a key and notes it. A switch that is off is noted with no value, so it equals one that is absent. */
static bool take_file_key(void *from_file, const char *key, const char *value, const char **expected)
{
    const struct option_spec *option = NULL;
    struct capture_request trial = {0};

    for (size_t i = 0; !option && i < COUNT_OF(file_keys); i++)
        option = option_find(file_keys[i], key);
    if (!option)
        return false;
    *expected = option_set(option, &trial, value);
    if (!option->value_name)
        value = *((bool *)&trial + option->offset) ? "yes" : NULL;
    capture_request_free(&trial);
    *array_append((given_options *)from_file) =
        (struct given_option){option, value ? name_from(value) : NULL};
    return true;
}

static char *read_settings(const struct capture_request *request, struct settings *settings,
                           given_options *from_file)
{
    struct other_keys others = {take_file_key, from_file};

    settings_init(settings);

    char *error = request->config ? config_read(request->config, settings, &others) : NULL;
    array_for_each(given, &request->from_command_line) {
        if (option_find(setting_options, given->option->name))
            option_set(given->option, settings, given->value);
    }
    settings->config = request->config;
    settings->layout = request->layout;
    if (!error && settings->continuous && !settings->out_dir)
        error = copy_text("--continuous needs a folder for its files: --out-dir DIR.");
    return error;
}

static int count_targets(const struct capture_options *capture)
{
    return (capture->pids.count > 0) + (capture->name != NULL) + (capture->node != NULL) + capture->all +
           (capture->command != NULL);
}

static void apply_file(struct capture_request *request)
{
    struct capture_options *capture = &request->loop.capture;
    bool target_was_given = count_targets(capture) > 0;

    array_for_each(line, &request->from_file) {
        bool is_target = line->option == user_option || option_find(target_options, line->option->name);

        if (!last_given(&request->from_command_line, line->option) && !(target_was_given && is_target))
            option_set(line->option, request, line->value ? line->value : "no");
    }
    /* A name or a pid overrides the installed file's `all = yes`. A file with no target means all. */
    if (!target_was_given && (capture->name || capture->node || capture->pids.count))
        capture->all = false;
    else if (!target_was_given && !last_given(&request->from_file, option_find(target_options, "all")))
        capture->all = true;
    request->service.layout = request->layout;
}

static const char *last_value(const given_options *given, const struct option_spec *option)
{
    const struct given_option *last = last_given(given, option);

    return last ? last->value : NULL;
}

char *capture_request_reload(const struct capture_request *request, struct settings *settings)
{
    given_options now = {0};
    char *error = read_settings(request, settings, &now);

    for (size_t i = 0; !error && i < COUNT_OF(file_keys); i++) {
        for (const struct option_spec *option = file_keys[i]; option->name; option++) {
            if (last_value(&now, option) != last_value(&request->from_file, option))
                say("the change of %s takes effect at the next restart.", option->name);
        }
    }
    free(now.items);
    return error;
}

int check_backend(const char *command, const struct capture_options *capture)
{
    if (capture->inject && capture->backend != BACKEND_AUTO && capture->backend != BACKEND_AGENT)
        return usage_error(command, "--inject is for the agent, not --backend %s.",
                           backend_names[capture->backend]);
    return GO_ON;
}

int capture_request_check(const char *command, const struct capture_request *request)
{
    const struct capture_options *capture = &request->loop.capture;
    const struct limit *slow = &request->service.rules.slow;

    if (count_targets(capture) == 0)
        return usage_error(command, "say what to trace: --pid PID, --name NAME, --all or -- CMD.");
    if (count_targets(capture) > 1 && capture->node)
        return usage_error(command, "--node cannot be used with --pid, --name, --all or -- CMD.");
    if (count_targets(capture) > 1)
        return usage_error(command, "give only one of --pid, --name, --all and -- CMD.");
    if (capture->user && !capture->command)
        return usage_error(command, "--user needs a program to run: -- CMD.");
    if (check_backend(command, capture) != GO_ON)
        return EXIT_USAGE;
    if (request->output && request->saved_events &&
        (strcmp(request->output, request->saved_events) == 0 ||
         is_same_file(request->output, request->saved_events)))
        return usage_error(command, "-o and --save-events name the same file.");
    if ((slow->ns || slow->times) && !is_recorder(request) && !request->service.metrics)
        return usage_error(command, "--slow needs a folder for its traces: --out-dir DIR.");
    if (request->stacks && is_recorder(request) && !request->output)
        return usage_error(command, "--stacks needs -o, because the traces in --out-dir hold no stacks.");
    return GO_ON;
}

static int take_command(struct capture_request *request, int argc, char **argv)
{
    bool after_dashes = strcmp(argv[optind - 1], "--") == 0;

    if (after_dashes && optind == argc)
        return usage_error(NULL, "a command must follow --.");
    if (!after_dashes && optind < argc && strspn(argv[optind], "0123456789") == strlen(argv[optind]))
        return usage_error(NULL, "to trace process %s, write --pid %s.", argv[optind], argv[optind]);
    if (!after_dashes && optind < argc)
        return usage_error(NULL, "there is no command %s. To run a program, put -- before it.", argv[optind]);
    request->loop.capture.command = after_dashes ? argv + optind : NULL;
    return GO_ON;
}

int capture_request_parse(struct capture_request *request, int argc, char **argv)
{
    struct syntax syntax = {
        .usage = "Usage: sudo bputraced --pid PID [OPTION...]\n"
                 "       sudo bputraced [OPTION...] -- CMD [ARG...]\n"
                 "       sudo bputraced --all --slow TIME --out-dir DIR [OPTION...]\n"
                 "       bputraced COMMAND [--help]\n"
                 "Records a program's frames and BPU tasks in a trace file, and explains where\n"
                 "the time goes. A frame is one picture, from the camera to the result. A task is\n"
                 "one inference of a model.",
        .groups = {{"What to trace (child processes are traced too)", target_options, request},
                   {NULL, user_option, request},
                   {"What to write", output_options, request},
                   {"Flight recorder and metrics\n"
                    "The recorder keeps the last seconds in memory, and saves them when there is an\n"
                    "incident (a problem). To ignore a kind of incident, set its option to off",
                    config_option, request},
                   {NULL, setting_options, &request->service},
                   {"How to trace", backend_options, request}},
        .print_more_help = command_print_all,
        .options_come_first = true,
        .given = &request->from_command_line,
    };
    int status = options_parse(&syntax, argc, argv);

    if (status != GO_ON || (status = take_command(request, argc, argv)) != GO_ON)
        return status;

    char *error = read_settings(request, &request->service, &request->from_file);
    if (error) {
        say("%s", error);
        free(error);
        return EXIT_USAGE;
    }
    if (request->config)
        apply_file(request);
    return capture_request_check(NULL, request);
}

void capture_request_free(struct capture_request *request)
{
    run_loop_free(&request->loop);
    free(request->from_command_line.items);
    free(request->from_file.items);
    settings_free(&request->service);
}
