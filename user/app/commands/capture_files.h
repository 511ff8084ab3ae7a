/* The files of a one-shot capture: the trace and the saved events. */
#pragma once

#include <stdio.h>

#include "app/commands/capture_options.h"
#include "formats/saved_events.h"

struct capture_files {
    char *trace_name;
    struct output *trace, *events; /* each may be NULL */
    struct sink *writer;
    struct saver saver;
    uint64_t flushed_at;
};

/* Says why it fails. A file that is there stays as it is until the first flush. */
bool capture_files_open(struct capture_files *files, const struct capture_request *request);
/* The stream that saves events, if that was asked for, on their way to `next`. */
struct stream *capture_files_stream(struct capture_files *files, struct stream *next);
/* Flushes now and then, so that a killed tracer leaves a recent file. False once writing has failed. */
bool capture_files_keep_up(struct capture_files *files, uint64_t now);

bool capture_files_close(struct capture_files *files);
/* After closing: where the trace is, and how to look at it. */
void capture_files_print_name(const struct capture_files *files, FILE *to);
/* Removes what was made and never closed. */
void capture_files_free(struct capture_files *files);
