/* The board around a capture: its sensors as notes, and a warning for each user of the BPU that we miss. */
#pragma once

#include <sys/types.h>

#include "model/stream.h"

struct board;

/* Whether we would get a process's events, if it made any. */
typedef bool process_test(void *context, pid_t pid);

/* It waits a moment for the first readings. Nothing else here waits. */
struct board *board_new(process_test *is_traced, void *context);
void board_free(struct board *board); /* takes NULL */

/* A stream that passes each event on to `next`, and notes which processes are seen at work. */
struct stream *board_watch(struct board *board, struct stream *next);
/*
 * Sends the readings that changed, and the others once a second. Call it at least four times a second while
 * there is a BPU program. With none (`is_idle`), it reads only every few seconds.
 */
void board_poll(struct board *board, struct stream *notes, uint64_t now, bool is_idle);
