/* Events in a file, so that they can be paired again elsewhere. docs/reference.md has the format. */
#pragma once

#include <zlib.h>

#include "lib/base/output.h"
#include "model/stream.h"

#define SAVED_MAGIC "bputraced events "
#define SAVED_FORMAT 1

/* A stream that writes each event and then passes it to `next`, which may be NULL. */
struct saver {
    struct stream stream, *next;
    struct output *output;
};

void saver_init(struct saver *saver, struct output *output, struct stream *next);

/*
 * Sends a file's events, from NOTE_START to NOTE_END. A file that was cut short gets a warning and a
 * NOTE_END of its own. If it says why it failed and returns false, it has sent nothing.
 */
bool saved_read(gzFile file, const char *name, struct stream *stream);
