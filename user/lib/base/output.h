/*
 * A buffered result file. What is committed reaches the file whole or not at all, and a file that was
 * there before stays as it was until the first flush. The first error is said once, and sticks.
 */
#pragma once

#include "lib/base/common.h"

#define OUTPUT_PIECE_LIMIT (32 << 10)

struct output;

/* "-" is standard output; a name that ends in .gz is compressed on closing. Says why it fails.
 * It follows links as base/path.h does. */
struct output *output_open(const char *path);
/* Takes over an open, empty file. `name` is for messages; without one, errors are only returned. */
struct output *output_adopt(int fd, const char *name);

/* For a capture: if it goes to a pipe, a slow reader is told of, and one that has stopped is given up on
 * SIGINT. */
void output_watch_reader(struct output *output);
/* Such a signal has come, and is no longer pending. */
void output_request_stop(void);

/* Room for OUTPUT_PIECE_LIMIT bytes; pass the end of what you put there to output_commit(). */
char *output_reserve(struct output *output);
void output_commit(struct output *output, const char *end);
void output_write(struct output *output, const void *bytes, size_t size);
void output_printf(struct output *output, const char *format, ...) PRINTF_LIKE(2);

/* Each returns 0 or the sticky negative errno. */
int output_error(const struct output *output);
int output_flush(struct output *output);
int output_close(struct output *output);
/* Closes without writing, and removes the file if we made it. Takes NULL. */
void output_abandon(struct output *output);

uint64_t output_size(const struct output *output);
/* Whether two names lead to one regular file, so that writing one would destroy the other. */
bool is_same_file(const char *path, const char *other);
