#pragma once

#include "lib/base/common.h"

/* Hooks what has been loaded since the last call, and returns whether any of it belongs to the runtime. */
bool survey_new_objects(void);
/* Whether --inject loaded us, and not LD_PRELOAD. */
bool agent_was_injected(void);
