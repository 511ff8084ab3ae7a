/* The agent's end of the channel. Only outlet_greet() waits for a tracer, and nothing for another thread. */
#pragma once

#include "channel.h"
#include "lib/base/common.h"

/*
 * `tracer` is the value of TRACER_VARIABLE, or NULL. `is_late` if the program has run without us. If this
 * fails, the agent just never wakes.
 */
void outlet_open(const char *tracer, bool is_late);
/* Gives the child of a fork a channel of its own, with the parent's tracers. */
void outlet_reopen(void);
/* Hands the channel to its tracers, which may not know of it yet. It then outlives the process. */
void outlet_announce(void);
/* Offers it to the tracers that wait for new programs. Events are kept for one that is slow to answer. */
void outlet_greet(void);
/* A tracer that comes after this may have missed calls. */
void outlet_expect_calls(void);

bool outlet_is_awake(void);
void outlet_send(union event_buffer *buffer);
void outlet_report(enum agent_news news);
