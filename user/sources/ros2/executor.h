/* What an executor did while a message was on its way. That tells a slow transport from a busy executor. */
#pragma once

#include "model/core.h"
#include "model/stage.h"

#define IDLE_SPAN_LIMIT 32
#define PAST_CALLBACK_LIMIT 64

/* Both are rings, and all zeros is an empty one. */
struct idle_spans {
    struct span spans[IDLE_SPAN_LIMIT];
    uint64_t count;
};

struct past_callbacks {
    struct past_callback {
        const char *name;
        struct span span;
        uint32_t tid;
    } all[PAST_CALLBACK_LIMIT];
    uint64_t count;
};

/* Each leaves out what is too short to matter. */
void idle_spans_add(struct idle_spans *idle, struct span span);
void past_callbacks_add(struct past_callbacks *callbacks, struct past_callback callback);

/*
 * Sets `queued_ns` and `blocker` of a take that has an origin. `received` is 0 if the middleware does not say
 * when the message arrived. The thread's idle spans are known from `watched_since` on.
 */
void executor_explain_take(struct stage *take, uint64_t received, uint64_t watched_since,
                           const struct idle_spans *idle, const struct past_callbacks *callbacks);
