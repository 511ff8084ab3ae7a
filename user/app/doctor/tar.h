/* Writes a ustar archive of plain files. */
#pragma once

#include "lib/base/output.h"

/* `name` has under 100 bytes. */
void tar_add(struct output *output, const char *name, const void *bytes, size_t size);
/* The same for all that an open file holds. */
void tar_add_file(struct output *output, const char *name, int fd);
void tar_finish(struct output *output);
