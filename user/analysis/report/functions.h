/* The sentences of a finding that name functions and processes, from a capture's samples. */
#pragma once

#include "analysis/report/loop_samples.h"

/* " decode takes 41 ms of OF_WHAT.", where the threads ran for `running_ns`. Adds nothing if unknown. */
void add_hottest_function(char **text, const struct thread_set *set, double running_ns, const char *of_what);
/* "save_result (fwrite, system call write)", if sleep_has_name(). */
void add_sleep_place(char **text, const struct hotspot *sleep);
bool sleep_has_name(const struct hotspot *sleep);
/* Says who was busy while the threads of `pid` waited `waited_ns` for a CPU, if that can explain it. */
void add_cpu_rival(char **text, const struct thread_set *set, uint32_t pid, double waited_ns);
/* "thread NAME", or its number. */
void add_thread_name(char **text, const struct report *report, struct track thread);
/* With both, since threads often share a name. */
void add_other_thread(char **text, const struct report *report, struct track thread);
