/* The functions that --probe asks for, and the places of their probes in each file that has some. */
#pragma once

#include "capture/probes/plan.h"
#include "lib/stacks/function_list.h"
#include "lib/system/target_file.h"

/* For each pattern, in all files together. */
#define WISHED_FUNCTION_LIMIT 1000

struct wish {
    const char *text;
    struct function_pattern pattern;
    size_t files, functions, probed; /* that matched, and of those functions, that can take probes */
    bool complained;
};

struct wished_file {
    struct target_file source; /* closed if it has no sites */
    const char *name;
    site_array sites;
};

/* All zeros is none. */
struct wishes {
    ARRAY(struct wish) all;
    ARRAY(struct wished_file *) files;
};

/* `text` must outlive the wishes. */
void wishes_add(struct wishes *wishes, const char *text);
void wishes_clear(struct wishes *wishes);

/* With `by_name`, patterns that name no library do not count. */
bool wishes_concern(const struct wishes *wishes, const char *path, bool by_name);
/* Takes over `source`, found or not. `pid` has it mapped, or is 0. NULL unless it has something to probe. */
const struct wished_file *wishes_plan(struct wishes *wishes, struct target_file *source, const char *path,
                                      pid_t pid);

/*
 * Says, once, what is wrong with each pattern, and returns whether nothing is. `is_final` means that no
 * more files will come.
 */
bool wishes_check(struct wishes *wishes, bool is_final);
