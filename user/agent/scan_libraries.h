#pragma once

#include "agent/exports.h"

/* Whether anything was loaded since the last scan_libraries(). */
bool scan_is_due(void);
/* Hooks what has been loaded since the last call, and returns what was among it. It waits for any dlopen. */
enum object_kind scan_libraries(void);
/*
 * Applies new rows to what was scanned before. It does not wait for a dlopen, so it is safe in a hooked
 * call, whose caller may hold a lock that a constructor needs. False if some libraries are left for later.
 */
bool scan_old_libraries(void);
/* Whether --inject loaded us, and not LD_PRELOAD. */
bool agent_was_injected(void);
