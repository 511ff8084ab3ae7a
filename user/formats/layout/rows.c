
#include "formats/layout/rows.h"

#include <stdio.h>
#include <stdlib.h>

#include "formats/layout/writer.h"
#include "lib/base/memory.h"
#include "model/core.h"

/* Beyond these, what the rows remember is dropped, at worst for a few more lanes. */
#define LANE_LIMIT 4096
#define THREAD_LIMIT 4096
#define SLICES_REMEMBERED 4

struct lane {
    uint32_t tid, owner;
    uint64_t free_from;
};

struct thread_row {
    struct span latest[SLICES_REMEMBERED];
    size_t count;
    char name[24];
    bool states_named;
};

struct process_rows {
    ARRAY(struct lane) lanes[LANE_KINDS];
    struct table threads;
};

static struct process_rows *process_rows(struct rows *rows, uint32_t pid)
{
    struct process_rows *process = table_get(&rows->processes, 0, pid);

    if (!process)
        table_put(&rows->processes, 0, pid, process = allocate(sizeof(*process)));
    return process;
}

static struct thread_row *thread_row(struct rows *rows, uint32_t pid, uint32_t thread)
{
    struct table *threads = &process_rows(rows, pid)->threads;
    struct thread_row *row = table_get(threads, 0, thread);

    if (!row) {
        if (table_count(threads) >= THREAD_LIMIT)
            table_clear(threads, free);
        table_put(threads, 0, thread, row = allocate(sizeof(*row)));
    }
    return row;
}

void rows_name(struct rows *rows, struct track row, const char *name)
{
    rows->encoder->track(rows->encoder, row, name, ROW_NAMED);
    if (row.thread && row.thread < BPU_PID) {
        struct thread_row *thread = thread_row(rows, row.pid, row.thread);

        snprintf(thread->name, sizeof(thread->name), "%s", name);
    }
}

static void name_numbered_row(struct rows *rows, struct track row, enum row_kind kind, const char *title,
                              size_t number)
{
    char name[48];

    snprintf(name, sizeof(name), "%s %zu", title, number);
    rows->encoder->track(rows->encoder, row, name, kind);
}

struct track rows_take_lane(struct rows *rows, uint32_t pid, enum lane_kind kind, uint32_t owner,
                            uint64_t from, uint64_t to)
{
    struct process_rows *process = process_rows(rows, pid);
    struct lane *chosen = NULL;

    array_for_each(lane, &process->lanes[kind]) {
        if (lane->free_from >= from)
            continue;
        if (lane->owner == owner) {
            chosen = lane;
            break;
        }
        /* The lane idle for longest is the least likely to be wanted back. */
        if (!chosen || lane->free_from < chosen->free_from)
            chosen = lane;
    }
    if (!chosen) {
        char name[24];

        if (kind >= LANE_CATEGORY)
            snprintf(name, sizeof(name), "%s lane", category_names[kind - LANE_CATEGORY]);
        else
            strcpy(name, kind == LANE_TASK ? "tasks" : "spare");
        process->lanes[kind].count %= LANE_LIMIT;
        chosen = array_append(&process->lanes[kind]);
        chosen->tid = FIRST_LANE_TID + rows->lanes_made++ % (STATE_TID_OFFSET - FIRST_LANE_TID);
        name_numbered_row(rows, (struct track){pid, chosen->tid},
                          kind == LANE_CATEGORY + CATEGORY_FRAME ? ROW_OF_FRAMES : ROW_NUMBERED, name,
                          process->lanes[kind].count);
    }
    chosen->owner = owner;
    chosen->free_from = to;
    return (struct track){pid, chosen->tid};
}

static bool crosses(const struct span *span, uint64_t from, uint64_t to)
{
    return (span->from < from && from < span->to && span->to < to) ||
           (from < span->from && span->from < to && to < span->to);
}

struct track rows_take_thread(struct rows *rows, uint32_t pid, uint32_t thread, uint64_t from, uint64_t to)
{
    struct thread_row *row = thread_row(rows, pid, thread);

    for (size_t i = 0; i < SLICES_REMEMBERED; i++) {
        if (crosses(&row->latest[i], from, to))
            return rows_take_lane(rows, pid, LANE_SPARE, thread, from, to);
    }
    row->latest[row->count++ % SLICES_REMEMBERED] = (struct span){from, to};
    return (struct track){pid, thread};
}

struct track rows_core(struct rows *rows, int core)
{
    struct track row = {BPU_PID, FIRST_CORE_TID + core};
    uint32_t bit = 1U << (unsigned)core % CORE_LIMIT;

    if (!rows->cores_named)
        rows_name(rows, (struct track){BPU_PID, 0}, "BPU");
    if (!(rows->cores_named & bit))
        name_numbered_row(rows, row, ROW_NUMBERED, "core", core);
    rows->cores_named |= bit;
    return row;
}

struct track rows_board(struct rows *rows)
{
    struct track row = {BOARD_PID, 0};

    if (!rows->board_named)
        rows_name(rows, row, "Board");
    rows->board_named = true;
    return row;
}

struct track rows_states(struct rows *rows, uint32_t pid, uint32_t thread)
{
    struct thread_row *own = thread_row(rows, pid, thread);
    struct track row = {pid, STATE_TID_OFFSET + thread};
    char name[64];

    if (!own->states_named) {
        snprintf(name, sizeof(name), "state of %s", own->name[0] ? own->name : "thread");
        rows_name(rows, row, name);
    }
    own->states_named = true;
    return row;
}

struct track rows_stacks(struct rows *rows, enum phase phase)
{
    struct track row = {STACKS_PID, FIRST_STACKS_TID + phase};
    uint32_t bit = 1U << phase % PHASE_COUNT;

    if (!rows->phases_named)
        rows_name(rows, (struct track){STACKS_PID, 0}, "Stacks (widths are shares, not times)");
    if (!(rows->phases_named & bit))
        rows_name(rows, row, phase_words[phase].title);
    rows->phases_named |= bit;
    return row;
}

static void free_process(void *value)
{
    struct process_rows *process = value;

    if (!process)
        return;
    for (size_t kind = 0; kind < LANE_KINDS; kind++)
        free(process->lanes[kind].items);
    table_clear(&process->threads, free);
    free(process);
}

void rows_forget_process(struct rows *rows, uint32_t pid)
{
    free_process(table_remove(&rows->processes, 0, pid));
}

void rows_free(struct rows *rows)
{
    table_clear(&rows->processes, free_process);
}
