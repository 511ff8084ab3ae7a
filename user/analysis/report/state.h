/* What a report knows, for the code that presents it. */
#pragma once

#include "analysis/incidents/allocations.h"
#include "analysis/incidents/stalls.h"
#include "analysis/profile/bars.h"
#include "analysis/report/report.h"
#include "analysis/stats/callers.h"
#include "analysis/stats/frames.h"
#include "analysis/stats/gil.h"
#include "analysis/stats/hotspots.h"
#include "analysis/stats/memory.h"
#include "analysis/stats/probes.h"
#include "analysis/stats/topics.h"
#include "lib/base/json_writer.h"
#include "lib/base/units.h"
#include "model/marks.h"

#define PROCESS_LIMIT 4096

struct report {
    struct sink sink;
    struct report_options options;

    struct capture_start first, current; /* captures */
    size_t capture_count;
    bool has_exited;      /* the current capture ended with its programs */
    struct span wanted;   /* what the options select */
    struct span selected; /* the same, within the current capture */
    struct span extent;   /* from the first selected instant to the last */
    uint64_t length_ns;   /* without the time between captures */
    uint64_t tasks, lost_events, missed_processes;
    uint64_t cut_tasks; /* among `tasks`, but of no model */
    struct table processes, thread_names;

    struct models models;
    struct callers callers;
    struct hotspots hotspots;
    gil_waits gil_waits;
    struct pipelines pipelines;
    size_t pipeline_count; /* how many of those, from the first, the options select */
    struct probed_functions probes;
    struct mark_problems mark_problems;
    struct memory_stats memory;
    struct topics topics;
    struct failed_allocations failed_allocations;
    struct sensors sensors;
    struct charts *charts;     /* NULL unless asked for */
    struct bar_reader *stacks; /* the same; one for each phase */
    struct cores cores;
    struct detector detector;
    stall_list stalls;
};

/* Visits the models that have selected tasks, most tasks first. */
#define report_for_each_model(model, report)                                           \
    for (struct model *const *next_ = (report)->models.list.items, *(model);           \
         next_ && next_ < (report)->models.list.items + (report)->models.list.count && \
         ((model) = *next_)->counters.tasks;                                           \
         next_++)

/* Visits the selected pipelines, the main one first. */
#define report_for_each_pipeline(pipeline, report)                                     \
    for (struct pipeline *const *next_ = (report)->pipelines.list.items, *(pipeline);  \
         next_ && next_ < (report)->pipelines.list.items + (report)->pipeline_count && \
         ((pipeline) = *next_);                                                        \
         next_++)

/* Of a time in the current capture; 0 if the capture has no wall clock. */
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

/* Free each, and `items`. */
typedef ARRAY(char *) sentence_list;

/* Writes them as an array, and frees them. */
void json_sentences(struct json_writer *json, const char *key, sentence_list sentences);
/* These two write nothing for an empty histogram. The key is `name` and "_us". */
void json_spread(struct json_writer *json, const char *name, const struct histogram *time);
void json_spread_members(struct json_writer *json, const struct histogram *time);
/* The members `models` and `cores`. */
void json_statistics(struct json_writer *json, const struct report *report);
void json_incident(struct json_writer *json, const char *key, const struct incident *incident);

/* The lines that the text and the HTML share. The caller frees each. */
char *summary_of_capture(const struct report *report);
char *summary_of_model(const struct report *report, const struct model *model);
char *summary_of_core(const struct report *report, int core);
/* NULL without sensors. */
char *summary_of_board(const struct report *report);

/* The time of day, or else the seconds since the start. */
struct short_text incident_time(const struct report *report, const struct incident *incident);
