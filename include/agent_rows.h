/* The probe table in the form that a tracer sends to the agent: fixed sizes, and no pointers. */
#pragma once

#include <stddef.h>

#include "probe_spec.h"

#define AGENT_ROLE_LIMIT 64
#define AGENT_ROW_LIMIT 288
#define AGENT_NAME_SIZE 160
#define FUNCTION_KEYS 4096

/* A file has the role if it defines `marker` or, if that is empty, if its name starts with `file`.
 * With neither, every file has it. */
struct agent_role {
    uint64_t excluded_by;
    uint8_t is_essential; /* calls inside its file are hooked too */
    uint8_t is_runtime, is_common, unused;
    char file[68], marker[AGENT_NAME_SIZE];
};

/* What a hook records. Rows that agree in this share a hook. */
struct hook_spec {
    uint16_t type;
    uint8_t place;             /* enum probe_place */
    uint8_t callback_argument; /* from 1; the next row is then for that callback, and has no roles */
    uint32_t request;          /* see `request` in a probe's row */
    struct event_spec before, after;
};

struct agent_row {
    uint64_t roles; /* a bit for each role of the table */
    struct hook_spec spec;
    char symbol[AGENT_NAME_SIZE];
};

struct agent_table {
    uint32_t role_count, row_count;
    struct agent_role roles[AGENT_ROLE_LIMIT];
    struct agent_row rows[AGENT_ROW_LIMIT];
};

/* What one tracer asks of the agent. */
struct slot_rows {
    struct agent_table table;
    /* The functions of --probe, as a hash set of function_key(); 0 marks a free place. */
    uint64_t functions[FUNCTION_KEYS];
    uint64_t function_sum; /* of the keys; it is written last */
};

static inline size_t agent_table_size(const struct agent_table *table)
{
    return offsetof(struct agent_table, rows) + table->row_count * sizeof(*table->rows);
}

/* Stands for a dynamic symbol. The file's name would not do, since it may be a link or in a container. */
static inline uint64_t function_key(const char *name, uint64_t value)
{
    for (; *name; name++)
        value = (value ^ (unsigned char)*name) * 0x100000001b3ULL;
    return value | 1ULL << 63;
}

/* The place of `key`, or else a free place for it; NULL if the set is full. */
static inline uint64_t *function_place(struct slot_rows *rows, uint64_t key)
{
    for (size_t i = 0; i < FUNCTION_KEYS; i++) {
        uint64_t *place = &rows->functions[((key >> 20) + i) % FUNCTION_KEYS];
        uint64_t found = __atomic_load_n(place, __ATOMIC_RELAXED);

        if (!found || found == key)
            return place;
    }
    return NULL;
}
