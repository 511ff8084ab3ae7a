/* The state of the service, from which `bputraced status` and the metrics are made. */
#pragma once

#include <stdio.h>

#include "app/service/disk.h"
#include "app/service/settings.h"
#include "app/service/totals.h"
#include "app/service/trace_preamble.h"

struct own_cost {
    double cpu_seconds; /* with that of the writers of traces */
    uint64_t resident_bytes, descriptors;
};

struct figures {
    const struct settings *settings;
    const struct totals *totals;
    struct trace_preamble *preamble;
    const struct disk *disk;
    const struct write_error *metrics_error;
    uint64_t reach_ns;         /* of the recorder's memory */
    const char *last_incident; /* its line; may be NULL */
    bool config_refused;       /* at the last reload */
    struct own_cost cost;
};

/* `start_cpu_ns` is left out: it holds what systemd spent in our process to build the sandbox. */
struct own_cost own_cost_now(uint64_t start_cpu_ns, uint64_t writers_cpu_ns);
uint64_t own_cpu_ns(void);

void status_print_text(const struct figures *figures, FILE *to);
void status_print_json(const struct figures *figures, FILE *to);

/*
 * Replaces the file atomically, in Prometheus's text format. Returns 0 or a negative errno; -EINVAL if
 * something else than a regular file is in its place.
 */
int metrics_write(const struct figures *figures, const char *path);
