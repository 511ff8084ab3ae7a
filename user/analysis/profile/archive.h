/* One file with the raw samples and the binaries that they touch, to be unwound on any machine. */
#pragma once

#include "analysis/profile/record.h"
#include "lib/base/output.h"

void archive_begin(struct output *output, const struct profile_source *source);
/* Keeps only `stack_size` bytes of a snapshot's stack. */
void archive_add(struct output *output, const struct profile_record *record,
                 const struct thread_snapshot *snapshot, size_t stack_size);
void archive_end(struct output *output, const struct profile_source *source);

bool is_archive(const char *path);
/* Fills in `source`, then sends the records. It may be compressed with gzip. Says why it fails. */
bool archive_read(const char *path, struct profile_source *source, record_handler *handle, void *context);
