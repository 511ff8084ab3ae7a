#pragma once

#include "agent_rows.h"

/* `probe_table`, as the agent takes it. */
const struct agent_table *agent_table(void);
