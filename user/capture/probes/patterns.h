/* The patterns of --probe: which functions of a file they match, and what is wrong with each. */
#pragma once

#include "capture/probes/plan.h"
#include "lib/stacks/function_list.h"

struct probe_pattern {
    const char *text;
    struct function_pattern parsed;
    size_t files, functions, probed; /* that matched, and of those functions, that can take probes */
    bool complained;
};

/* All zeros is none. */
struct probe_patterns {
    ARRAY(struct probe_pattern) all;
    bool for_agent;
    bool attach_failed;
};

struct matched_function {
    const char *symbol; /* from base/names.h */
    uint64_t start;     /* in the file */
};

struct matches {
    ARRAY(struct matched_function) functions; /* those that the back end may reach */
    site_array sites;                         /* for uprobes */
    ARRAY(uint64_t) keys;                     /* for the agent: see function_key() */
};

/* `text` must outlive the patterns. */
void probe_patterns_add(struct probe_patterns *patterns, const char *text);
void probe_patterns_clear(struct probe_patterns *patterns);

/* Whether a pattern applies to the file. With `by_name`, patterns that name no library do not count. */
bool probe_patterns_cover(const struct probe_patterns *patterns, const char *path, bool by_name);
/*
 * `fd` may be negative. `pid` has the file mapped, or is 0. The functions of a copy do not count towards the
 * limit a second time.
 */
struct matches probe_patterns_match(struct probe_patterns *patterns, int fd, const char *path, pid_t pid,
                                    bool is_copy);

/*
 * Says, once, what is wrong with each pattern, and returns whether nothing is. `is_final` means that no
 * more files will come.
 */
bool probe_patterns_check(struct probe_patterns *patterns, bool is_final);

/* In exported.c. Appends the chosen functions that the agent can hook, and says why it cannot hook the rest.
 */
size_t match_exported(const struct function_list *functions, const char *pattern, const char *path,
                      struct matches *matches);
