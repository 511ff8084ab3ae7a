/* The options of a capture, from the command line and the configuration file. The command line wins. */
#pragma once

#include "app/commands/command.h"
#include "app/commands/run_loop.h"
#include "app/service/settings.h"

/* All zeros are the defaults. */
struct capture_request {
    struct run_loop loop;
    const char *output, *saved_events;
    enum layout layout;
    bool stacks, no_sampling;

    const char *config;
    struct settings service;
    given_options from_command_line, from_file; /* kept for a reload */
};

/* `top` has these too. Their fields are those of a capture_request. */
extern const struct option_spec target_options[], backend_options[];

/* `flame` and `stat` have --backend too. The check returns GO_ON or the exit status. */
extern const struct value_type backend_value;
int check_backend(const char *command, const struct capture_options *capture);

/* A recorder runs for a long time. It writes a trace of its whole run only if -o asks for one. */
static inline bool is_recorder(const struct capture_request *request)
{
    return request->config || request->service.out_dir;
}

/* These two return GO_ON or the exit status. */
int capture_request_parse(struct capture_request *request, int argc, char **argv);
int capture_request_check(const char *command, const struct capture_request *request);
/* Reads the file again, and sets `settings` even on failure. Returns NULL, or an error to free. */
char *capture_request_reload(const struct capture_request *request, struct settings *settings);
void capture_request_free(struct capture_request *request);
