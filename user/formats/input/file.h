/*
 * A file as plain UTF-8, without its gzip compression or colour escapes. UTF-16 needs a byte order mark. Our
 * Perfetto traces come as the lines of their JSON form.
 */
#pragma once

#include <zlib.h>

#include "lib/base/common.h"

/* Of an event, and of a line of other text. */
#define LINE_LIMIT (1 << 20)

struct input {
    gzFile file;
    const char *name;
    char *text, *end; /* what is in memory; NULs follow, enough to read a word at a time */
    bool ended;
    bool failed;          /* and said so */
    bool cut_short;       /* the gzip stream, or a Perfetto trace */
    bool is_saved_events; /* so `file` is still at its start, and there is no text */

    struct perfetto_decoder *perfetto; /* or NULL */
    uint16_t byte_order_mark;          /* of UTF-16, as this machine reads it; else 0 */
    char escape;                       /* the last mark of a colour escape that goes on in the next chunk */
    uint64_t size, next_progress;
};

/* "-" is standard input. Reads the first chunk; says why it fails. */
bool input_open(struct input *input, const char *path);
/* Words that follow "FILE", in case it has no events. Call it before any refill. */
const char *input_describe(const struct input *input);
/* Drops the text before `keep`, and adds a chunk to the rest, which is at most LINE_LIMIT. */
void input_refill(struct input *input, const char *keep);
/* A bar on the terminal, once reading has taken a while. Refilling shows it too. */
void input_show_progress(struct input *input);
/* Takes colour escapes out of a text in place, and returns its new end. `*escape` is 0 at first. */
char *strip_escapes(char *escape, char *text, char *end);
void input_close(struct input *input);
