/* The agent's end of the channel. Nothing here waits for another thread. */
#pragma once

#include "channel.h"
#include "lib/base/common.h"

/*
 * `tracer` is the value of TRACER_VARIABLE, or NULL. `is_late` if the program has run without us. If this
 * fails, the agent just never wakes.
 */
void ring_writer_open(const char *tracer, bool is_late);
/* Gives the child of a fork a channel of its own, with the parent's tracers. */
void ring_writer_reopen(void);
/* Hands the channel to its tracers, which may not know of it yet. It then outlives the process. */
void ring_writer_announce(void);
/* Offers it to the tracers that wait for new programs. Events are kept for one that is slow to answer. */
void ring_writer_offer(void);
/* A tracer that comes after this may have missed calls. */
void ring_writer_expect_calls(void);

/* Waits for each tracer with --probe to look at the libraries. One that does not answer is not asked again.
 */
void ring_writer_ask_for_rows(void);
bool ring_writer_has_new_rows(void);
/* What the slot's tracer has sent, or NULL. It may change at any moment. */
struct slot_rows *ring_writer_rows(int slot);
void ring_writer_refuse_rows(int slot);
/* The first returns the rows' version. The second takes it, or 0 if not all libraries have the new rows. */
uint32_t ring_writer_begin_update(void);
void ring_writer_end_update(const uint32_t wants[CHANNEL_SLOTS], uint32_t version);

bool ring_writer_is_awake(void);
/* `wanted_by` is the hook's. */
bool ring_writer_wants(uint32_t wanted_by);
void ring_writer_send(union event_buffer *buffer, uint32_t wanted_by);
void ring_writer_report(enum agent_status status);
