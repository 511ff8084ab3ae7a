#include "app/commands/capture_config.h"

#include <stdlib.h>
#include <string.h>

#include "app/service/config.h"
#include "app/service/values.h"
#include "lib/base/log.h"
#include "lib/base/names.h"

static const struct capture_option *find_option(const char *name)
{
    for (const struct capture_option *option = capture_option_table; option->name; option++) {
        if (strcmp(option->name, name) == 0)
            return option;
    }
    return NULL;
}

static const struct choice *last_choice(const choice_array *choices, const char *name)
{
    for (size_t i = choices->count; i > 0; i--) {
        if (strcmp(choices->items[i - 1].name, name) == 0)
            return &choices->items[i - 1];
    }
    return NULL;
}

static bool take_capture_key(void *context, const char *key, const char *value, const char **expected)
{
    const struct capture_option *option = find_option(key);
    struct capture_request trial = {0};
    bool on = true;

    if (!option)
        return false;
    if (option->value_name)
        *expected = option->set(&trial, value);
    else if (!parse_switch(value, &on))
        *expected = switch_value.expected;
    capture_request_free(&trial);
    *array_append((choice_array *)context) =
        (struct choice){option->name, !on ? NULL : name_from(option->value_name ? value : "")};
    return true;
}

static char *read_settings(const struct capture_request *request, struct settings *settings,
                           choice_array *from_file)
{
    settings_init(settings);

    char *error = request->config ? config_read(request->config, settings,
                                                &(struct other_keys){take_capture_key, from_file})
                                  : NULL;
    array_for_each(choice, &request->from_command_line) {
        if (setting_find(choice->name))
            settings_set(settings, setting_find(choice->name), choice->value);
    }
    settings->config = request->config;
    if (!error && settings->continuous && !settings->out_dir)
        error = copy_text("--continuous needs a folder for its files: --out-dir DIR.");
    return error;
}

static bool has_target(const struct capture_options *options)
{
    return options->all || options->name || options->pids.count || options->command;
}

static void apply_file(struct capture_request *request)
{
    struct capture_options *options = &request->capture;
    bool target_was_given = has_target(options);

    array_for_each(choice, &request->from_file) {
        const struct capture_option *option = find_option(choice->name);
        bool switched_again = !option->value_name && last_choice(&request->from_file, choice->name) != choice;

        if (choice->value && !switched_again && !last_choice(&request->from_command_line, choice->name) &&
            !(target_was_given && option->group == OPTIONS_OF_TARGETS))
            option->set(request, choice->value);
    }
    /* A name narrows the installed file's `all = yes`, and a file that names nothing means all. */
    if (!target_was_given && (options->name || options->pids.count))
        options->all = false;
    else if (!target_was_given && !last_choice(&request->from_file, "all"))
        options->all = true;
}

char *capture_config_load(struct capture_request *request)
{
    char *error = read_settings(request, &request->service, &request->from_file);

    if (!error && request->config)
        apply_file(request);
    request->service.layout = request->layout;
    return error;
}

static const char *value_in(const choice_array *choices, const char *name)
{
    const struct choice *choice = last_choice(choices, name);

    return choice ? choice->value : NULL;
}

char *capture_config_reread(const struct capture_request *request, struct settings *settings)
{
    choice_array now = {0};
    char *error = read_settings(request, settings, &now);

    settings->layout = request->layout;
    for (const struct capture_option *option = capture_option_table; !error && option->name; option++) {
        if (value_in(&now, option->name) != value_in(&request->from_file, option->name))
            say("the change of %s takes effect at the next restart.", option->name);
    }
    free(now.items);
    return error;
}
