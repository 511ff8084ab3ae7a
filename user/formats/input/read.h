/* A trace, a vendor's log or saved events, as the items that a capture would have given. */
#pragma once

#include "model/item.h"

enum read_detail {
    READ_FOR_REPORT, /* may leave out most of the runtime's calls, and the counters of tasks and queues */
    READ_EVERYTHING
};

/*
 * Sends each capture in the file, from ITEM_START to ITEM_END; "-" is standard input. Warns of damage that it
 * can read past. On failure it says why and returns false, perhaps in the middle of a capture.
 */
bool read_file(const char *path, struct sink *sink, enum read_detail detail);
