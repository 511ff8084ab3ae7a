/* The options of a capture, as a table that serves the parser and the help alike. */
#pragma once

#include "app/service/settings.h"
#include "capture/options.h"

/* An option as it was given. In a configuration, a switch that is off has no value. */
struct choice {
    const char *name, *value;
};

typedef ARRAY(struct choice) choice_array;

/* All zeros are the defaults. */
struct capture_request {
    struct capture_options capture;
    const char *output, *saved_events;
    enum layout layout;
    uint64_t duration_ns;
    bool stacks;

    const char *config;
    struct settings service;
    choice_array from_command_line, from_file; /* kept for a reload */
};

enum option_group {
    OPTIONS_OF_TARGETS,
    OPTIONS_OF_MEANS, /* these two groups serve every command that captures */
    OPTIONS_OF_OUTPUT,
};

struct capture_option {
    enum option_group group;
    char letter; /* or 0 */
    const char *name;
    const char *value_name; /* NULL for a switch */
    const char *help;
    /* Returns NULL, or what the value should have been. The value must outlive the request. */
    const char *(*set)(struct capture_request *request, const char *value);
};

/* Up to one with no name. */
extern const struct capture_option capture_option_table[];

/* A recorder runs for long, and writes no trace of its whole run unless -o asks for one. */
static inline bool is_recorder(const struct capture_request *request)
{
    return request->config || request->service.out_dir;
}

void capture_request_free(struct capture_request *request);
