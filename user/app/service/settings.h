/* What the recorder and the metrics are told, on the command line or in the configuration. */
#pragma once

#include "analysis/stats/baseline.h"
#include "app/options.h"
#include "formats/layout/writer.h"

#define DEFAULT_SOCKET "/run/bputraced/control"
#define FLOOR_AUTO UINT64_MAX
#define LIMIT_AUTO (-1)

/* What is an incident. */
struct rules {
    struct limit slow, silent;
    struct limit gap, frame; /* `times` may be LIMIT_AUTO, but not in what settings_rules_for() returns */
    uint64_t stuck_ns;       /* 0: off */
    bool errors, deaths;
};

/* A line of a [model PATTERN] section. */
struct override {
    const char *pattern, *value;
    const struct option_spec *setting;
};

/* Text comes from base/names.h. */
struct settings {
    const char *config, *out_dir, *metrics, *socket; /* each may be NULL */
    enum layout layout;
    enum trace_format format;

    struct rules rules;
    ARRAY(struct override) overrides;
    uint64_t before_ns, after_ns, storm_gap_ns, least_delay_ns, memory;

    bool continuous;
    uint64_t rotate_size, rotate_ns;
    uint64_t disk_budget, min_free;
    uint64_t metrics_interval_ns;
};

/* Their fields are those of a struct settings. */
extern const struct option_spec setting_options[];
extern const struct value_type limit_value; /* struct limit */

void settings_init(struct settings *settings);
struct settings settings_copy(const struct settings *settings);
void settings_free(struct settings *settings);

bool setting_is_for_models(const struct option_spec *setting);
/* Adds a line of a [model PATTERN] section. Returns what option_set() does. */
const char *settings_override(struct settings *settings, const char *pattern,
                              const struct option_spec *setting, const char *value);

/* The general rules, changed by each section that matches the model or the pipeline. */
struct rules settings_rules_for(const struct settings *settings, const char *model);
