/* The files that a profile can be written as. */
#pragma once

#include "analysis/profile/profile.h"
#include "lib/base/output.h"

#define PROFILE_SUFFIXES ".svg, .folded, .pb.gz (pprof) or .txt (hot functions)"

typedef void profile_writer(struct profile *profile, struct output *output);

/* By the name's suffix; "-" gets folded stacks. NULL if there is no such format. */
profile_writer *profile_writer_for(const char *path);
