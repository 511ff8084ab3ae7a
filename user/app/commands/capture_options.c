#include "app/commands/capture_options.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/units.h"

#define BUFFER_LEAST (4 << 10)
#define BUFFER_MOST (1 << 30)

static const char *set_pids(struct capture_request *request, const char *value)
{
    char *list = copy_text(value), *rest = list;
    bool valid = true;
    int64_t pid;

    for (const char *word; valid && (word = strsep(&rest, ","));) {
        if ((valid = parse_integer(word + strspn(word, " "), 1, INT32_MAX, &pid)))
            *array_append(&request->capture.pids) = pid;
    }
    free(list);
    return valid ? NULL : "process ids, such as 9067 or 9067,9102";
}

static const char *set_name(struct capture_request *request, const char *value)
{
    request->capture.name = value;
    return value[0] ? NULL : "a process's name";
}

static const char *set_user(struct capture_request *request, const char *value)
{
    request->capture.user = value;
    return value[0] ? NULL : "a user's name or number";
}

static const char *set_output(struct capture_request *request, const char *value)
{
    request->output = value;
    return value[0] ? NULL : "a file's name, or -";
}

static const char *set_saved_events(struct capture_request *request, const char *value)
{
    request->saved_events = value;
    return value[0] ? NULL : "a file's name";
}

static const char *set_duration(struct capture_request *request, const char *value)
{
    return parse_duration(value, &request->duration_ns) && request->duration_ns > 0
               ? NULL
               : "a time, such as 10, 500ms or 2m";
}

static const char *set_layout(struct capture_request *request, const char *value)
{
    return parse_layout(value, &request->layout) ? NULL : "lanes or vendor";
}

static const char *set_backend(struct capture_request *request, const char *value)
{
    for (size_t kind = 0; kind < COUNT_OF(backend_names); kind++) {
        if (strcasecmp(value, backend_names[kind]) == 0) {
            request->capture.backend = kind;
            return NULL;
        }
    }
    return "auto, ringbuf, perfbuf or agent";
}

static const char *set_buffer(struct capture_request *request, const char *value)
{
    uint64_t *size = &request->capture.buffer_size;

    return parse_size(value, size) && *size >= BUFFER_LEAST && *size <= BUFFER_MOST
               ? NULL
               : "a size from 4K to 1G, such as 64K or 8M";
}

static const char *set_probe(struct capture_request *request, const char *value)
{
    *array_append(&request->capture.probes) = value;
    return value[0] && value[0] != ':' && !text_ends_with(value, ":") ? NULL
                                                                      : "LIB:FUNCTION, as `list` prints them";
}

static const char *set_thread_states(struct capture_request *request, const char *value)
{
    static const char *const names[] = {
        [THREAD_STATES_AUTO] = "auto", [THREAD_STATES_ALWAYS] = "always", [THREAD_STATES_OFF] = "off"};

    for (size_t kind = 0; kind < COUNT_OF(names); kind++) {
        if (strcasecmp(value, names[kind]) == 0) {
            request->capture.thread_states = kind;
            return NULL;
        }
    }
    return "auto, always or off";
}

static const char *set_stacks(struct capture_request *request, const char *value)
{
    (void)value;
    request->stacks = true;
    return NULL;
}

#define SWITCH(field)                                                                  \
    static const char *set_##field(struct capture_request *request, const char *value) \
    {                                                                                  \
        (void)value;                                                                   \
        request->capture.field = true;                                                 \
        return NULL;                                                                   \
    }

SWITCH(all)
SWITCH(inject)
SWITCH(no_return_probes)

const struct capture_option capture_option_table[] = {
    {OPTIONS_OF_TARGETS, 'p', "pid", "PID[,PID]", "these running processes", set_pids},
    {OPTIONS_OF_TARGETS, 0, "name", "COMM", "processes of these names (a,b), now and later", set_name},
    {OPTIONS_OF_TARGETS, 'a', "all", NULL, "every process that uses the BPU, now and later", set_all},
    {OPTIONS_OF_TARGETS, 0, "user", "USER", "whom CMD runs as", set_user},

    {OPTIONS_OF_OUTPUT, 'o', "output", "FILE", "- is standard output; .gz compresses (a dated name)",
     set_output},
    {OPTIONS_OF_OUTPUT, 'd', "duration", "TIME", "stop after 10, 500ms or 2m (at Ctrl-C or exit)",
     set_duration},
    {OPTIONS_OF_OUTPUT, 0, "layout", "LAYOUT", "lanes, or vendor: a row a task (lanes)", set_layout},
    {OPTIONS_OF_OUTPUT, 0, "save-events", "FILE", "also keep the raw events, for `convert`",
     set_saved_events},
    {OPTIONS_OF_OUTPUT, 0, "probe", "LIB:FUNC", "also show these functions; globs work; see `list`",
     set_probe},
    {OPTIONS_OF_OUTPUT, 0, "stacks", NULL, "also sample stacks, for flame graphs in report --html",
     set_stacks},
    {OPTIONS_OF_OUTPUT, 0, "thread-states", "WHEN", "always, off, or auto: while they cost little (auto)",
     set_thread_states},

    {OPTIONS_OF_MEANS, 0, "backend", "NAME", "auto, ringbuf, perfbuf or agent (auto)", set_backend},
    {OPTIONS_OF_MEANS, 0, "inject", NULL, "allow loading the agent into a running process", set_inject},
    {OPTIONS_OF_MEANS, 0, "buffer", "SIZE", "the event buffer, such as 64K or 8M (4M)", set_buffer},
    {OPTIONS_OF_MEANS, 0, "no-return-probes", NULL, "for programs that switch stacks inside the API",
     set_no_return_probes},
    {0},
};

void capture_request_free(struct capture_request *request)
{
    free(request->capture.pids.items);
    free(request->capture.probes.items);
    free(request->from_command_line.items);
    free(request->from_file.items);
    settings_free(&request->service);
}
