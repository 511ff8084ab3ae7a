#include "app/service/settings.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "app/service/values.h"
#include "lib/base/names.h"

#define FIELD(type, member) &(type), offsetof(struct settings, member)

const struct setting setting_table[] = {
    {"out-dir", "DIR", "write a trace there for each incident", FIELD(path_value, out_dir)},
    {"slow", "TIME|Nx", "incident: a task takes that, or N times its usual", FIELD(limit_value, rules.slow)},
    {"stuck", "TIME", "incident: a task stays in flight that long (10s)",
     FIELD(optional_time, rules.stuck_ns)},
    {"silent", "TIME|Nx", "incident: a model pauses that long (20x)", FIELD(limit_value, rules.silent)},
    {"errors", "yes|no", "incident: a task fails or times out (yes)", FIELD(switch_value, rules.errors)},
    {"deaths", "yes|no", "incident: a process ends amid a task (yes)", FIELD(switch_value, rules.deaths)},
    {"before", "TIME", "a trace starts this long before its incident (5s)", FIELD(window_value, before_ns)},
    {"after", "TIME", "and ends this long after it (1s)", FIELD(window_value, after_ns)},
    {"storm-gap", "TIME", "like incidents closer than this are a storm (30s)",
     FIELD(optional_time, storm_gap_ns)},
    {"memory", "SIZE", "for the last seconds (5M)", FIELD(memory_value, memory)},
    {"continuous", NULL, "also record everything into --out-dir, in rotation",
     FIELD(switch_value, continuous)},
    {"rotate-size", "SIZE", "start the next file at this size (32M)", FIELD(file_size_value, rotate_size)},
    {"rotate-time", "TIME", "or at this age (10m)", FIELD(optional_time, rotate_ns)},
    {"disk-budget", "SIZE", "delete our oldest traces to keep to this (256M)",
     FIELD(file_size_value, disk_budget)},
    {"min-free", "SIZE", "leave that much of the disk free (5%, up to 200M)", FIELD(reserve_value, min_free)},
    {"metrics", "FILE", "keep Prometheus text there", FIELD(path_value, metrics)},
    {"metrics-interval", "TIME", "rewrite it this often (2s)", FIELD(interval_value, metrics_interval_ns)},
    {"socket", "PATH", "for status and dump (" DEFAULT_SOCKET ")", FIELD(path_value, socket)},
    {0},
};

void settings_init(struct settings *settings)
{
    *settings = (struct settings){
        .socket = name_from(DEFAULT_SOCKET),
        .rules = {.silent.times = 20, .stuck_ns = 10 * NS_PER_S, .errors = true, .deaths = true},
        .before_ns = 5 * NS_PER_S,
        .after_ns = NS_PER_S,
        .storm_gap_ns = 30 * NS_PER_S,
        .memory = 5 << 20,
        .rotate_size = 32 << 20,
        .rotate_ns = 600 * NS_PER_S,
        .disk_budget = 256 << 20,
        .min_free = FLOOR_AUTO,
        .metrics_interval_ns = 2 * NS_PER_S,
    };
}

struct settings settings_copy(const struct settings *settings)
{
    struct settings copy = *settings;

    memset(&copy.overrides, 0, sizeof(copy.overrides));
    array_for_each(line, &settings->overrides)
        *array_append(&copy.overrides) = *line;
    return copy;
}

void settings_free(struct settings *settings)
{
    free(settings->overrides.items);
}

const struct setting *setting_find(const char *name)
{
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (strcmp(setting->name, name) == 0)
            return setting;
    }
    return NULL;
}

bool setting_is_for_models(const struct setting *setting)
{
    return setting->offset - offsetof(struct settings, rules) < sizeof(struct rules);
}

const char *settings_set(struct settings *settings, const struct setting *setting, const char *value)
{
    return setting->type->parse(value, (char *)settings + setting->offset) ? NULL : setting->type->expected;
}

const char *settings_override(struct settings *settings, const char *pattern, const struct setting *setting,
                              const char *value)
{
    const char *expected = settings_set(&(struct settings){0}, setting, value);

    if (!expected)
        *array_append(&settings->overrides) =
            (struct override){name_from(pattern), name_from(value), setting};
    return expected;
}

struct rules settings_rules_for(const struct settings *settings, const char *model)
{
    struct settings changed = *settings;

    array_for_each(line, &settings->overrides) {
        if (strcasecmp(line->pattern, model) == 0 || fnmatch(line->pattern, model, FNM_CASEFOLD) == 0)
            settings_set(&changed, line->setting, line->value);
    }
    return changed.rules;
}
