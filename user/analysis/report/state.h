/* What a report knows, for the code that presents it. */
#pragma once

#include "analysis/incidents/detector.h"
#include "analysis/profile/bars.h"
#include "analysis/report/report.h"
#include "analysis/stats/probes.h"
#include "lib/base/json_writer.h"

#define PROCESS_LIMIT 4096

struct report {
    struct sink sink;
    struct report_options options;

    struct capture_start first, current; /* captures */
    size_t capture_count;
    struct span wanted;   /* what the options select */
    struct span selected; /* the same, within the current capture */
    struct span extent;   /* from the first selected instant to the last */
    uint64_t length_ns;   /* without the time between captures */
    uint64_t tasks, lost_events, missed_processes;
    uint64_t cut_tasks; /* among `tasks`, but of no model */
    struct table processes, thread_names;

    struct models models;
    struct probed_functions probes;
    struct sensors sensors;
    struct charts *charts;     /* NULL unless asked for */
    struct bar_reader *stacks; /* the same; one for each phase */
    struct cores cores;
    struct detector detector;
};

/* Visits the models that have selected tasks, most tasks first. */
#define report_for_each_model(model, report)                                           \
    for (struct model *const *next_ = (report)->models.list.items, *(model);           \
         next_ && next_ < (report)->models.list.items + (report)->models.list.count && \
         ((model) = *next_)->counters.tasks;                                           \
         next_++)

/* Of a time in the current capture; 0 if the capture does not tell. */
uint64_t report_wall_clock(const struct report *report, uint64_t time);
/* NULL if unknown. */
const char *report_thread_name(const struct report *report, uint32_t pid, uint32_t thread);

/* Percentages of the time reported on. */
struct core_shares {
    double busy, idle_with_work, idle_without_work;
};

struct core_shares report_core_shares(const struct report *report, int core);
double report_share(const struct report *report, uint64_t ns);

double report_rate(const struct report *report, const struct model *model);
/* The model's time on all cores together. */
double report_bpu_ns(const struct report *report, const struct model *model);

/* The members `models` and `cores`. */
void json_statistics(struct json_writer *json, const struct report *report);
void json_incident(struct json_writer *json, const char *key, const struct incident *incident);
