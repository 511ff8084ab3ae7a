/* The words for where a frame is in each stage. */
#include <string.h>

#include "analysis/report/frame_output.h"
#include "analysis/report/topics.h"
#include "lib/base/text.h"

static bool has_many_processes(const struct pipeline *pipeline)
{
    array_for_each(stage, &pipeline->stages) {
        if ((*stage)->track.pid && (*stage)->track.pid != pipeline->pid)
            return true;
    }
    return pipeline->source == FRAME_FROM_TOPIC;
}

void stage_add_thread(char **text, const struct report *report, const struct pipeline *pipeline,
                      const struct pipeline_stage *stage)
{
    const char *name = report_thread_name(report, stage->track.pid, stage->track.thread);

    if (name)
        text_append(text, "thread %s", name);
    else
        text_append(text, "thread %u", stage->track.thread);
    if (stage->many_threads)
        text_append(text, " and others");
    if (has_many_processes(pipeline)) {
        text_append(text, " of %s", node_name(report, stage->track.pid));
    }
}

static void add_wait_place(char **text, const struct report *report, const struct pipeline *pipeline,
                           const struct pipeline_stage *stage)
{
    if (stage->place == WAIT_IN_DEVICE) {
        text_append(text, "in %s", stage->stream ? stage->stream : stage->name);
    } else if (stage->place == WAIT_IN_TOPIC) {
        text_append(text, "in %s%s", stage->stream ? "topic " : "",
                    stage->stream ? stage->stream : stage->name);
        if (stage->track.pid) {
            text_append(text, ", on its way to %s", node_name(report, stage->track.pid));
        }
    } else if (stage->track.thread) {
        text_append(text, "in a queue before ");
        stage_add_thread(text, report, pipeline, stage);
    } else {
        text_append(text, "in the %s", stage->name);
    }
}

void stage_add_place(char **text, const struct report *report, const struct pipeline *pipeline,
                     const struct pipeline_stage *stage)
{
    static const char *const nouns[STAGE_KIND_COUNT] = {
        [KIND_TASK] = "the model ", [KIND_CALL] = "", [KIND_MARK] = "the mark ", [KIND_OTHER] = "your "};
    double times = (double)stage->occurrences / MAX(1, pipeline->latency.count);

    if (stage->kind == KIND_WAIT) {
        add_wait_place(text, report, pipeline, stage);
        return;
    }
    if (stage->kind == KIND_CAMERA) {
        text_append(text, strcmp(stage->name, STAMP_TO_PUBLISH) == 0 ? "before its first publish"
                                                                     : "before the program gets it");
        return;
    }
    if (stage->kind == KIND_OTHER && !text_starts_with(stage->name, "code "))
        text_append(text, "%s", stage_may_be_sleep(stage) ? stage->name : "in your own code");
    else if (stage->kind == KIND_CALLBACK)
        text_append(text, "in the callback %s%s", stage->stream ? "for " : "",
                    stage->stream ? stage->stream : stage->name);
    else
        text_append(text, "in %s%s", nouns[stage->kind], stage->name);
    if (times >= 1.5 && (stage->kind == KIND_TASK || stage->kind == KIND_CALL))
        text_append(text, " (%s %s a frame)", format_figure(times).text,
                    stage->kind == KIND_TASK ? "tasks" : "calls");
    if (stage->track.pid && has_many_processes(pipeline)) {
        text_append(text, " of %s", node_name(report, stage->track.pid));
    }
}
