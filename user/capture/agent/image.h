/* The agent's library, which this binary carries. */
#pragma once

#include "lib/base/common.h"

extern const char agent_image[], agent_image_end[];

static inline size_t agent_image_size(void)
{
    return agent_image_end - agent_image;
}

/* Puts it in a file that LD_PRELOAD can name, or says why it cannot and returns NULL. Free the path. */
char *agent_image_unpack(void);
