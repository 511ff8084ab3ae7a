/* Prometheus's text format. docs/metrics.md lists what there is. */
#pragma once

#include "app/service/status.h"

/* Replaces the file at once. Returns 0 or a negative errno; -EINVAL if something else is in its place. */
int metrics_write(const struct figures *figures, const char *path);
