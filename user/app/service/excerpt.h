/* Makes a stretch from the middle of a capture into a capture of its own. */
#pragma once

#include "app/service/scene.h"

struct excerpt {
    struct sink sink, *next;
    uint64_t whole_from; /* an earlier task's calls and runs may be missing */
    uint64_t tasks, lost_events;
};

void excerpt_begin(struct excerpt *excerpt, struct scene *scene, uint64_t time, struct sink *next);
void excerpt_end(struct excerpt *excerpt, uint64_t time, const char *reason);
