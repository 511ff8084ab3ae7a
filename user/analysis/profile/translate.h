/* The kernel's records, as ours. */
#pragma once

#include <linux/perf_event.h>

#include "analysis/profile/mapper.h"

/* Every event in a sampler's rings must have this layout. */
void translate_shape_event(struct perf_event_attr *attr, size_t stack_size);

uint64_t translate_time(const struct perf_event_header *header);
uint32_t translate_cpu(const struct perf_event_header *header);
/* False if it is of no interest. A snapshot points into the kernel's record. */
bool translate(const struct perf_event_header *header, struct mapper *mapper, struct profile_record *record,
               struct thread_snapshot *snapshot);
