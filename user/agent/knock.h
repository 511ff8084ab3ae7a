/* The agent's connections to the sockets of tracers. */
#pragma once

#include "lib/base/common.h"

/* Wakes a tracer, and passes it `fd` unless that is -1. It never waits. False if the tracer is gone. */
bool knock(uint64_t tracer, int fd);

/*
 * Passes `fd` to each tracer at a public address, and waits briefly for them to take a seat or to decline.
 * Returns the addresses that did not answer in time, as a mask of `1 << number`.
 */
unsigned greet_tracers(int fd);
