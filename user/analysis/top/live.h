/* What `top` shows at each refresh: the statistics since the last one, and the current state. */
#pragma once

#include <stdio.h>

#include "model/item.h"

struct live *live_new(void);
struct sink *live_sink(struct live *live);
void live_free(struct live *live);

uint64_t live_since_refresh_ns(const struct live *live);
/* Send the tasks that have not ended to this sink before each refresh. */
struct sink *live_in_flight_sink(struct live *live);
/* Prints text or one line of JSON, and begins the next interval. */
void live_refresh(struct live *live, bool as_json, FILE *to);
