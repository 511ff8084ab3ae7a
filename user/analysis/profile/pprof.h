/* pprof's profile.proto, uncompressed; pprof reads it with or without gzip. */
#pragma once

#include "analysis/profile/profile.h"
#include "lib/base/output.h"

void pprof_write(struct profile *profile, struct output *output);
