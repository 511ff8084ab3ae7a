/* Lays items out as a trace. docs/reference.md describes the result. */
#pragma once

#include "lib/base/output.h"
#include "model/item.h"

#define TRACE_FORMAT 1

/* The BPU and the board are shown as processes, and lanes as threads, with ids that Linux never gives. */
#define BPU_PID 5000000
#define BOARD_PID 5000001
#define STACKS_PID 5000002
#define FIRST_CORE_TID 5000010
#define FIRST_STACKS_TID 5000030
#define FIRST_LANE_TID 6000000
#define STATE_TID_OFFSET 1000000000 /* from a thread to the row of its states */

/* Viewers hold times as doubles, and runs that touch could be rounded into an overlap: each ends this early.
 */
#define RUN_GAP_NS 2

enum layout {
    LAYOUT_LANES,
    LAYOUT_VENDOR
};

enum trace_format {
    FORMAT_JSON,
    FORMAT_PFTRACE,
    FORMAT_COUNT
};

/* Also the endings of the files' names. */
extern const char *const trace_format_names[FORMAT_COUNT];
extern const char *const call_names[CALL_KIND_COUNT];
extern const char *const thread_state_names[THREAD_STATE_COUNT];

bool parse_layout(const char *text, enum layout *layout);
/* By the ending of a file's name, before any .gz. */
enum trace_format trace_format_of(const char *path);

/* The caller closes `output`, after ITEM_END. */
struct sink *trace_writer_new(struct output *output, enum layout layout, enum trace_format format);
/* A writer may hold events back, to compress them. This passes them to the output. */
void trace_writer_flush(struct sink *sink);
/* The most that this would add to the output. */
size_t trace_writer_held_size(const struct sink *sink);
void trace_writer_free(struct sink *sink);
