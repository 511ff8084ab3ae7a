#pragma once

#include "lib/base/path.h"

/*
 * Puts the compressed form of the open file `fd` at `location`, or changes nothing and returns a negative
 * errno.
 * Traces are compressed only on closing, since Perfetto loads nothing from a gzip stream cut short.
 */
int gzip_in_place(int fd, const struct location *location);
