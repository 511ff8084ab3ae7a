#include "app/commands/capture_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define FLUSH_PERIOD_NS (400 * NS_PER_MS)
#define BROWSER_LIMIT (500 << 20)

static char *new_dated_name(void)
{
    time_t now = time(NULL);
    struct stat status;
    char date[32];

    strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&now));
    char *name = format_text("bpu-%s.json", date);
    for (int number = 2; lstat(name, &status) == 0; number++) {
        free(name);
        name = format_text("bpu-%s-%d.json", date, number);
    }
    return name;
}

static bool open_trace(struct capture_files *files, const struct capture_request *request)
{
    files->trace_name = request->output ? copy_text(request->output) : new_dated_name();
    files->trace = output_open(files->trace_name);
    if (files->trace)
        output_mind_reader(files->trace);
    files->writer = files->trace ? trace_writer_new(files->trace, request->layout) : NULL;
    return files->trace != NULL;
}

bool capture_files_open(struct capture_files *files, const struct capture_request *request)
{
    if ((request->output || !is_recorder(request)) && !open_trace(files, request))
        return false;
    return !request->saved_events || (files->events = output_open(request->saved_events));
}

struct stream *capture_files_stream(struct capture_files *files, struct stream *next)
{
    if (!files->events)
        return next;
    saver_init(&files->saver, files->events, next);
    return &files->saver.stream;
}

bool capture_files_keep_up(struct capture_files *files, uint64_t now)
{
    if (now - files->flushed_at >= FLUSH_PERIOD_NS) {
        files->flushed_at = now;
        if (files->trace)
            output_flush(files->trace);
        if (files->events)
            output_flush(files->events);
    }
    return !(files->trace && output_error(files->trace)) && !(files->events && output_error(files->events));
}

bool capture_files_close(struct capture_files *files)
{
    bool closed = !files->trace || output_close(files->trace) == 0;

    closed &= !files->events || output_close(files->events) == 0;
    files->trace = files->events = NULL;
    return closed;
}

void capture_files_print_name(const struct capture_files *files, FILE *to)
{
    struct stat status;
    int fd =
        files->trace_name && strcmp(files->trace_name, "-") != 0 ? path_find(files->trace_name, &status) : -1;

    if (fd < 0)
        return;
    close(fd);
    if (!S_ISREG(status.st_mode))
        return;
    fprintf(to, "\nTrace: %s (%s). %s\n", PRINTABLE(files->trace_name), format_size(status.st_size).text,
            status.st_size < BROWSER_LIMIT ? "Open it at ui.perfetto.dev"
                                           : "Browsers may give up on it; `bputraced report` will not.");
}

void capture_files_free(struct capture_files *files)
{
    if (files->writer)
        trace_writer_free(files->writer);
    output_abandon(files->trace);
    output_abandon(files->events);
    free(files->trace_name);
}
