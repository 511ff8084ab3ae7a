/* The agent's connections to the sockets of tracers. */
#pragma once

#include "lib/base/common.h"

/* Wakes a tracer, and passes it `fd` unless that is -1. It never waits. False if the tracer is gone. */
bool notify_tracer(uint64_t tracer, int fd);

/* Passes `fd` to a tracer, and waits for its answer. False if none came in time. */
bool ask_tracer(uint64_t tracer, int fd);

/*
 * Passes `fd` to each tracer at a public address, and waits briefly for them to take a slot or to decline.
 * Returns the addresses that did not answer in time, as a mask of `1 << number`.
 */
unsigned offer_to_tracers(int fd);
