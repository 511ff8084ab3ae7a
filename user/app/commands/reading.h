#pragma once

#include "analysis/frames/joiner.h"
#include "formats/input/read.h"

/* As read_file(), with the frames that a live capture would have. */
static inline bool read_file_with_frames(const char *path, struct sink *sink, enum read_detail detail)
{
    struct sink *joiner = joiner_new(sink);
    bool ok = read_file(path, joiner, detail);

    joiner_free(joiner);
    return ok;
}
