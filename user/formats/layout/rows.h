/* Rows and their names. Viewers drop slices that overlap on a row, so each goes where there is room. */
#pragma once

#include "formats/layout/encoder.h"
#include "lib/base/table.h"

enum lane_kind {
    LANE_TASK,
    LANE_SPARE,
    LANE_CATEGORY, /* plus a category: for its spans that have no thread */
    LANE_KINDS = LANE_CATEGORY + CATEGORY_COUNT
};

/* Zero all but `encoder` to begin. */
struct rows {
    struct encoder *encoder;
    struct table processes;
    uint32_t lanes_made;
    uint32_t cores_named; /* a bit each */
    uint32_t phases_named;
    bool board_named;
};

/* Takes a lane that is free from `from` on, until `to`; the one that `owner` last had, if possible. */
struct track rows_take_lane(struct rows *rows, uint32_t pid, enum lane_kind kind, uint32_t owner,
                            uint64_t from, uint64_t to);
/* The thread's own row, or a spare lane if the slice would cross another there, as with coroutines. */
struct track rows_take_thread(struct rows *rows, uint32_t pid, uint32_t thread, uint64_t from, uint64_t to);
struct track rows_core(struct rows *rows, int core);
struct track rows_board(struct rows *rows);
struct track rows_states(struct rows *rows, uint32_t pid, uint32_t thread);
struct track rows_stacks(struct rows *rows, enum phase phase);

/* A `thread` of 0 names the process. */
void rows_name(struct rows *rows, struct track row, const char *name);
void rows_forget_process(struct rows *rows, uint32_t pid);
void rows_free(struct rows *rows);
