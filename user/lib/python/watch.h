/*
 * Keeps the recent readings of a Python process. A perf record reaches us long after it was taken, when the
 * thread is somewhere else. So a helper process reads all the time, and we look its readings up by time.
 */
#pragma once

#include "lib/python/threads.h"

struct python_watch;

/* NULL if too many processes are watched, or the helper cannot start. */
struct python_watch *python_watch_start(pid_t pid, const struct python_interpreter *interpreter,
                                        enum python_detail detail, uint64_t period_ns);
/* Takes NULL. */
void python_watch_stop(struct python_watch *watch);

/* Takes in what the helper has read so far, for all watches. */
void python_watch_collect(void);
/* Drops the readings from before `time`, except each thread's latest. */
void python_watch_forget(struct python_watch *watch, uint64_t time);
/* Whether the process cannot be read, which has been said if the cause is a lack of rights. */
bool python_watch_has_failed(const struct python_watch *watch);

/* A thread's readings in order of time. They last until the next of the calls above. */
struct python_readings {
    struct python_reading *const *items;
    size_t count;
    size_t next; /* the first that began at or after the time that was asked for, or `count` */
};
struct python_readings python_watch_readings(const struct python_watch *watch, uint32_t thread,
                                             uint64_t time);
/* The first that lies wholly between two times, or NULL. */
const struct python_reading *python_watch_between(const struct python_watch *watch, uint32_t thread,
                                                  uint64_t from, uint64_t to);
