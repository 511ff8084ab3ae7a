/*
 * Picks up the trail where a return address is missing. Above all, a return probe overwrites one with its
 * trampoline's, and only the kernel keeps the original.
 */
#pragma once

#include "lib/stacks/cursor.h"

enum recovery {
    RECOVERED_NOTHING,
    RECOVERED_CALLER,   /* the cursor is in the very function whose address was missing */
    RECOVERED_ANCESTOR, /* the cursor is further up, with frames missing below it */
};

enum recovery recover(struct cursor *cursor);
