#include "app/service/settings.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/names.h"
#include "lib/base/units.h"

#define AUTO_TIMES 1.5

static bool read_path(const char *text, void *field)
{
    *(const char **)field = value_is_off(text) ? NULL : name_from(text);
    return *text && strcmp(text, "-") != 0 && strlen(text) < NAME_LENGTH_LIMIT;
}

static bool read_limit(const char *text, void *field)
{
    struct limit *limit = field;
    const char *unit = text + strspn(text, "0123456789.");
    char *end;

    *limit = (struct limit){0};
    if (strcasecmp(unit + strspn(unit, " "), "x") != 0)
        return value_is_off(text) || (parse_duration(text, &limit->ns) && limit->ns > 0);

    /* strtod() alone would take "0x" for the start of a hexadecimal number. */
    limit->times = strtod(text, &end);
    return end == unit && limit->times > 1 && limit->times <= 1e6;
}

static bool read_limit_or_auto(const char *text, void *field)
{
    *(struct limit *)field = (struct limit){.times = LIMIT_AUTO};
    return strcasecmp(text, "auto") == 0 || read_limit(text, field);
}

static bool read_optional_time(const char *text, void *field)
{
    uint64_t *ns = field;

    *ns = 0;
    return value_is_off(text) || (parse_duration(text, ns) && *ns >= 100 * NS_PER_MS);
}

static bool read_reserve(const char *text, void *field)
{
    *(uint64_t *)field = FLOOR_AUTO;
    return strcasecmp(text, "auto") == 0 || parse_size(text, field);
}

static bool read_format(const char *text, void *field)
{
    enum trace_format *format = field;

    *format = strcmp(text, trace_format_names[FORMAT_PFTRACE]) == 0 ? FORMAT_PFTRACE : FORMAT_JSON;
    return strcmp(text, trace_format_names[*format]) == 0;
}

static const struct value_type format_value = {"json or pftrace", .parse = read_format};
const struct value_type limit_value = {"a time such as 50ms, a multiple over 1 such as 3x, or off",
                                       .parse = read_limit};
static const struct value_type auto_limit_value = {
    "a time such as 50ms, a multiple over 1 such as 3x, auto, or off", .parse = read_limit_or_auto};
static const struct value_type path_value = {"a path, or off", .parse = read_path};
static const struct value_type optional_time = {"a time of 100ms or more, such as 30s, or off",
                                                .parse = read_optional_time};
static const struct value_type reserve_value = {"a size such as 500M, or auto", .parse = read_reserve};
static const struct value_type window_value = {"a time up to 1h, such as 5s", .parse_number = parse_duration,
                                               .most = 3600 * NS_PER_S};
static const struct value_type interval_value = {"a time from 100ms to 1h, such as 5s",
                                                 .parse_number = parse_duration, .least = 100 * NS_PER_MS,
                                                 .most = 3600 * NS_PER_S};
static const struct value_type memory_value = {
    "a size from 256K to 1G, such as 8M", .parse_number = parse_size, .least = 256 << 10, .most = 1 << 30};
static const struct value_type file_size_value = {
    "a size of 64K or more, such as 100M", .parse_number = parse_size, .least = 64 << 10, .most = UINT64_MAX};

#define FIELD(type, member) &(type), offsetof(struct settings, member)

const struct option_spec setting_options[] = {
    {0, "out-dir", "DIR", FIELD(path_value, out_dir), "save a trace in this folder for each incident"},
    {0, "slow", "TIME|Nx", FIELD(limit_value, rules.slow),
     "incident: a task takes longer than this time, such as 50ms, or this multiple of its usual time, such "
     "as 3x"},
    {0, "stuck", "TIME", FIELD(optional_time, rules.stuck_ns),
     "incident: a task is still not finished after this time (default: 10s)"},
    {0, "silent", "TIME|Nx", FIELD(limit_value, rules.silent),
     "incident: a model runs no task for this time, or this multiple of its usual interval (default: 20x)"},
    {0, "gap", "TIME|Nx", FIELD(auto_limit_value, rules.gap),
     "incident: a steady loop pauses and goes on; its interval is over this time or multiple (default: "
     "auto)"},
    {0, "late-frame", "TIME|Nx", FIELD(auto_limit_value, rules.frame),
     "incident: a frame takes longer than this deadline, or this multiple of its usual time (default: auto)"},
    {0, "errors", "yes|no", FIELD(switch_value, rules.errors),
     "incident: a task fails or times out, or shared memory cannot be allocated (default: yes)"},
    {0, "deaths", "yes|no", FIELD(switch_value, rules.deaths),
     "incident: a process ends during a task (default: yes)"},
    {0, "before", "TIME", FIELD(window_value, before_ns),
     "a trace starts this long before the incident (default: 5s)"},
    {0, "after", "TIME", FIELD(window_value, after_ns), "a trace ends this long after it (default: 1s)"},
    {0, "storm-gap", "TIME", FIELD(optional_time, storm_gap_ns),
     "similar incidents that are closer than this form a storm, and only some get a trace (default: 30s)"},
    {0, "least-delay", "TIME", FIELD(window_value, least_delay_ns),
     "with --slow Nx, a task that is less than this above its usual time gets no trace (default: 0s)"},
    {0, "memory", "SIZE", FIELD(memory_value, memory), "memory for the last seconds (default: 5M)"},
    {0, "trace-format", "json|pftrace", FIELD(format_value, format),
     "of the files in --out-dir. pftrace is Perfetto's protobuf, which is much smaller (default: json)"},
    {0, "continuous", NULL, FIELD(switch_value, continuous),
     "also record all the time, into files in --out-dir"},
    {0, "rotate-size", "SIZE", FIELD(file_size_value, rotate_size),
     "start a new file at this size (default: 32M)"},
    {0, "rotate-time", "TIME", FIELD(optional_time, rotate_ns),
     "start a new file after this time (default: 10m)"},
    {0, "disk-budget", "SIZE", FIELD(file_size_value, disk_budget),
     "delete our oldest traces when together they are larger than this (default: 256M)"},
    {0, "min-free", "SIZE", FIELD(reserve_value, min_free),
     "leave this much disk space free (default: 5% of the disk, at most 200M)"},
    {0, "metrics", "FILE", FIELD(path_value, metrics), "write metrics for Prometheus to this file"},
    {0, "metrics-interval", "TIME", FIELD(interval_value, metrics_interval_ns),
     "update that file this often (default: 2s)"},
    {0, "socket", "PATH", FIELD(path_value, socket),
     "the socket for status, dump and reload (default: " DEFAULT_SOCKET ")"},
    {0},
};

void settings_init(struct settings *settings)
{
    *settings = (struct settings){
        .socket = name_from(DEFAULT_SOCKET),
        .rules = {.silent.times = 20,
                  .gap.times = LIMIT_AUTO,
                  .frame.times = LIMIT_AUTO,
                  .stuck_ns = 10 * NS_PER_S,
                  .errors = true,
                  .deaths = true},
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

bool setting_is_for_models(const struct option_spec *setting)
{
    return setting->offset - offsetof(struct settings, rules) < sizeof(struct rules);
}

const char *settings_override(struct settings *settings, const char *pattern,
                              const struct option_spec *setting, const char *value)
{
    const char *expected = option_set(setting, &(struct settings){0}, value);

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
            option_set(line->setting, &changed, line->value);
    }

    /* A user who switched `silent` off, or gave it a time, has said which pauses are fine. */
    double auto_times = changed.rules.silent.times ? AUTO_TIMES : 0;
    if (changed.rules.gap.times == LIMIT_AUTO)
        changed.rules.gap.times = auto_times;
    if (changed.rules.frame.times == LIMIT_AUTO)
        changed.rules.frame.times = auto_times;
    return changed.rules;
}
