/* The BPF object, and a copy of its template for each recipe. */
#pragma once

#include "lib/base/common.h"
#include "recipe.h"

struct programs;

/* Returns 0 or a negative errno, and says nothing. A `ring_size` of 0 asks for the perf buffer. */
int programs_load(struct programs **loaded, uint32_t ring_size);
void programs_free(struct programs *programs);

/*
 * A descriptor that stays ours and lasts until the next call, or a negative errno. A uprobe_multi link needs
 * programs of its own.
 */
int programs_get(struct programs *programs, const struct recipe *recipe, bool for_multi_link);

int programs_events_map(const struct programs *programs);
void programs_enable(struct programs *programs, bool on);
/* How many events have been dropped so far; it wraps. */
uint32_t programs_lost(const struct programs *programs);

/* Whether we run in another pid namespace than the first, as in a container. */
bool is_in_pid_namespace(void);

/* Linux 6.6's, and not yet in the headers that we build with. */
#define ATTACH_UPROBE_MULTI 48
