/*
 * Notices a thread that has made no event for longer than usual, and finds out where it is meanwhile. The
 * decoder's items are too late for that, so it gets the events before they are sorted. While all is well,
 * it only notes their times.
 */
#pragma once

#include "app/service/alarm.h"
#include "model/stream.h"

struct item_ring;
struct item_ring;
struct stall_watch;

struct stall_watch *stall_watch_new(void);
void stall_watch_free(struct stall_watch *watch);
/* The children free their copy of it, or each would keep all the pages that we overwrite. Takes NULL. */
void stall_watch_set_ring(struct stall_watch *watch, struct item_ring *ring);
/* The children free their copy of it, or each would keep all the pages that we overwrite. Takes NULL. */
void stall_watch_set_ring(struct stall_watch *watch, struct item_ring *ring);

/* The items tell which threads run tasks or stages. Only those are watched, and the main thread. */
void stall_watch_take(struct stall_watch *watch, const struct item *item);
struct stream *stall_watch_events(struct stall_watch *watch);
/* Call it right after each drain. */
void stall_watch_step(struct stall_watch *watch);
/* Waits a little for the places that are still being worked out. */
void stall_watch_finish(struct stall_watch *watch);

/* Whether the place of a stall that began before `time` is yet to come. */
bool stall_watch_is_busy(const struct stall_watch *watch, uint64_t time);
/* Fills in `alarm->where`, if the stall was seen. */
void stall_watch_explain(const struct stall_watch *watch, struct alarm *alarm);
/* Whether the alarm's thread waited for work, and no other thread of its process was seen to stall. */
bool stall_watch_saw_wait_for_work(const struct stall_watch *watch, const struct alarm *alarm);
/* What its child processes have used. */
uint64_t stall_watch_cpu_ns(const struct stall_watch *watch);
