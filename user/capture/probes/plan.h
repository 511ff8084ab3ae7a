/* From a row of the probe table to the instructions that get a uprobe, each with its recipe. */
#pragma once

#include "capture/disasm/listing.h"
#include "model/probes.h"

struct site {
    const struct probe_row *row;
    const char *function; /* from base/names.h */
    uint64_t offset;      /* in the file */
    uint64_t start;       /* of the function, in the file: what the agent reports as its address */
    bool is_entry;
    bool on_return; /* a return probe, placed at the function's start */
    bool simulated;
    struct recipe recipe;
};

typedef ARRAY(struct site) site_array;

struct plan_options {
    bool no_return_probes;
};

/* Each appends to `sites`, and returns false if it found no place. */
bool plan_row(const struct disasm *disasm, const struct probe_row *row, const struct plan_options *options,
              site_array *sites);
bool plan_function(const struct disasm *disasm, const struct probe_row *row,
                   const struct elf_function *function, const struct plan_options *options,
                   site_array *sites);

/* The offset of the first load from `this` in the row's getter; 0 if there is none. */
int32_t plan_member_offset(const struct disasm *disasm, const struct probe_row *row);
