/* The service's parts. Only service.c and its unit tests look inside. */
#pragma once

#include "app/service/recorder.h"
#include "app/service/rotation.h"
#include "app/service/service.h"
#include "app/service/status.h"

struct service {
    struct sink sink;
    struct settings settings;
    struct service_hooks hooks;

    struct trace_preamble preamble;
    struct totals totals;
    struct triggers *triggers;
    struct recorder *recorder; /* NULL without an output folder */
    struct stall_watch *watch;
    struct rotation rotation;
    struct control *control; /* may be NULL */

    struct disk disk;
    struct write_error metrics_error;
    char *last_incident;
    bool config_refused;

    uint64_t start_cpu_ns, watchdog_period_ns;
    uint64_t metrics_news;                           /* changes when a count does */
    uint64_t checked, metrics_written, watchdog_fed; /* when */
    uint64_t clock_offset;                           /* the wall clock less the monotonic one */
};
