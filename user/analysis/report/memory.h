/* What a report says of shared memory. */
#pragma once

#include "analysis/report/findings.h"

struct leak {
    const struct process_memory *process;
    const struct memory_caller *caller;
    double bytes_per_second;
    struct finding finding;
};

typedef ARRAY(struct leak) leak_list;

/* The fastest first. */
leak_list leaks_find(const struct report *report);
void leaks_free(leak_list *leaks);

/* As "detector (pid 412)"; from base/names.h. */
const char *process_label(const struct report *report, uint32_t pid);
/* The caller frees it. */
char *summary_of_memory(const struct report *report, const struct process_memory *process);
/* The member `memory`. */
void json_memory(struct json_writer *json, const struct report *report);
void memory_add_notes(const struct report *report, sentence_list *notes);
