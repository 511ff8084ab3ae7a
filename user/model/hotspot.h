/*
 * A hotspot sums up the samples of one thread at one place in its code, over a few seconds. It travels as a
 * note, and then as an instant with fixed keys, so saved events and traces both keep it.
 */
#pragma once

#include "model/item.h"
#include "model/stream.h"

/* Saved events hold the numbers of both enums. */
enum hotspot_state {
    HOTSPOT_RUNNING,
    HOTSPOT_PREEMPTED,
    HOTSPOT_ASLEEP, /* or waiting for a CPU, where the kernel does not tell */
    HOTSPOT_RIVAL,  /* no place: the process `other`, named `stack`, ran while this one waited for a CPU */
    HOTSPOT_STATE_COUNT
};

/* What the name of the call that a thread sleeps in says. */
enum wait_kind {
    WAIT_UNKNOWN,  /* a delay, a read or an ioctl can be for input or not */
    WAIT_CAMERA,   /* in a camera's library */
    WAIT_EVENT,    /* poll, select or a receive */
    WAIT_QUEUE,    /* a condition variable or a semaphore */
    WAIT_BLOCKING, /* a write, a sync, a lock and the like: never input */
    WAIT_KIND_COUNT
};

#define HOTSPOT_SEPARATOR ';'

/* Text lasts only for the call, and is never NULL. */
struct hotspot {
    struct track
        track;     /* thread 0 stands for all of the process's threads that ran too little to be listed */
    uint64_t time; /* soon after its last sample */
    enum hotspot_state state;
    enum wait_kind wait;
    const char *stack; /* the program's own functions, outermost first; empty for all the rare places */
    const char *call;  /* the library's function that the last of those called */
    const char *system_call;
    const char *thread_name; /* only in a note, and only if the thread is not named otherwise */

    uint64_t ns;
    uint64_t outside_ns; /* the part outside of the thread's tasks; if it has none, of its process's */
    uint64_t other;      /* asleep: the thread that ran last before it woke, or 0 */
    /* Sleeps that made up for a change in the time since the one before, and those that did not. */
    uint64_t paced, fixed;
    /* How often /proc was asked during these sleeps, and how often it said that the thread could run. */
    uint64_t polls, runnable;
};

void hotspot_send_note(struct stream *stream, const struct hotspot *hotspot);
/* For the decoder: turns a NOTE_HOTSPOT into an ITEM_INSTANT. */
void hotspot_take_note(const struct event *event, struct sink *sink);
/* False if the item is no hotspot. */
bool hotspot_read(struct hotspot *hotspot, const struct item *item);
