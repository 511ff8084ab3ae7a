/* What a report says of frames. */
#pragma once

#include "analysis/report/state.h"

/* Where a frame's time goes, and what to do about it. The caller frees both. */
struct frame_finding {
    char *text;
    char *advice;                       /* NULL if there is none */
    const struct pipeline_stage *stage; /* the one that the text is about; NULL if no frame finished */
};

struct frame_finding frame_finding_make(const struct report *report, const struct pipeline *pipeline);
void frame_finding_free(struct frame_finding *finding);

/* These two append words such as "in the model yolov8n" and "thread infer0". */
void stage_add_place(char **text, const struct report *report, const struct pipeline *pipeline,
                     const struct pipeline_stage *stage);
void stage_add_thread(char **text, const struct report *report, const struct pipeline *pipeline,
                      const struct pipeline_stage *stage);

/* Finished and dropped frames a second, while the pipeline ran. */
double report_frame_rate(const struct report *report, const struct pipeline *pipeline);
double report_drop_rate(const struct report *report, const struct pipeline *pipeline);
/* Of all selected pipelines. */
uint64_t report_dropped_frames(const struct report *report);
/* Its counts and its rate, in one line. The caller frees it. */
char *summary_of_pipeline(const struct report *report, const struct pipeline *pipeline);

/* The finding and the stages of each pipeline that is more than a loop. `limit` is a number of pipelines. */
void frames_print(const struct report *report, FILE *to, size_t limit, bool all_stages);
/* Only a sentence for each loop, since the models' table has its figures. */
void frames_print_loops(const struct report *report, FILE *to, size_t limit);
/* One row for each pipeline, for `top`. */
void frames_print_rows(const struct report *report, FILE *to);
/* The member `frame` of an incident that has one. */
void json_late_frame(struct json_writer *json, const struct incident *incident);
/* The member `frames`. */
void json_frames(struct json_writer *json, const struct report *report, bool with_findings);
