/* What is said about a profile, above its graph and on the terminal. */
#pragma once

#include "analysis/profile/collector.h"

/* Gives one of the collector's profiles its title and subtitle. */
void caption_set(struct profile *profile, const struct collector *collector);
/* Says what was amiss, if anything. */
void caption_warn(const struct collector *collector);
