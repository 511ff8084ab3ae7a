/* The sentences on a pipeline. Their times are medians, so that one stall does not change them. */
#include <stdlib.h>

#include "analysis/report/frame_output.h"
#include "analysis/report/topics.h"

/* A wait is worth shortening if it is this share of the latency, and this long. */
#define LONG_WAIT_SHARE 0.25
#define LEAST_LONG_WAIT_NS (2 * NS_PER_MS)
/* With fewer drops than this share of all frames, the program keeps up. */
#define STEADY_DROP_SHARE 0.03
/* Exposure, transfer and the ISP take up to about two of the sensor's periods. */
#define OLD_FRAME_PERIODS 2.5
/* A thread that needs this share of the time between frames has no room to catch up. */
#define FULL_THREAD_SHARE 0.85
/* A mean this far above the median shows that the median hides slow frames. */
#define UNEVEN_MEAN 1.1

struct writer {
    const struct report *report;
    const struct pipeline *pipeline;
    double latency_ns;
    double period_ns; /* between frames at the source, dropped ones included; 0 if unknown */
    struct frame_finding finding;
};

static double median_of(const struct pipeline_stage *stage)
{
    return histogram_percentile(&stage->time, 50);
}

static bool is_larger(const struct pipeline_stage *stage, const struct pipeline_stage *other)
{
    return !other || median_of(stage) > median_of(other) ||
           (median_of(stage) == median_of(other) && stage->time.sum > other->time.sum);
}

/* A scaler or a codec works while the frame waits for it. */
static bool is_idle_wait(const struct pipeline_stage *stage)
{
    return stage->kind == KIND_WAIT && stage->place != WAIT_IN_DEVICE;
}

static bool is_steady_share(const struct pipeline *pipeline, uint64_t frames)
{
    return frames >= MAX(3, STEADY_DROP_SHARE * (pipeline->latency.count + pipeline_dropped(pipeline)));
}

/* Whether the frame lies there, longer than it has to, with nobody working on it. */
static bool is_long_wait(const struct writer *writer, const struct pipeline_stage *stage)
{
    double ns = median_of(stage);

    if (ns < MAX(LEAST_LONG_WAIT_NS, LONG_WAIT_SHARE * writer->latency_ns))
        return false;
    if (stage->kind != KIND_CAMERA || writer->pipeline->source == FRAME_FROM_TOPIC)
        return is_idle_wait(stage);
    return writer->period_ns &&
           ns > writer->period_ns *
                    (is_steady_share(writer->pipeline, writer->pipeline->skipped) ? 1 : OLD_FRAME_PERIODS);
}

/* The longest needless wait, or else the longest stage that the program can change. */
static const struct pipeline_stage *main_stage(const struct writer *writer)
{
    const struct pipeline_stage *wait = NULL, *work = NULL;

    array_for_each(stage, &writer->pipeline->stages) {
        if (is_long_wait(writer, *stage) && is_larger(*stage, wait))
            wait = *stage;
        if ((*stage)->kind != KIND_CAMERA && (*stage)->time.sum && is_larger(*stage, work))
            work = *stage;
    }
    return wait ? wait : work ? work : pipeline_largest_stage(writer->pipeline);
}

static void add_place(struct writer *writer, const struct pipeline_stage *stage)
{
    stage_add_place(&writer->finding.text, writer->report, writer->pipeline, stage);
}

static const char *start_of(const struct pipeline *pipeline)
{
    static const char *const starts[FRAME_SOURCE_COUNT] = {[FRAME_FROM_LOOP] = "its start",
                                                           [FRAME_FROM_TOPIC] = "its header's stamp",
                                                           [FRAME_FROM_CAMERA] = "sensor",
                                                           [FRAME_FROM_MARKS] = "its begin mark"};

    if (pipeline->without_age > pipeline->latency.count / 2)
        return NULL;
    /* Spans alone give a frame its id, but not its start. */
    if (pipeline->source == FRAME_FROM_MARKS && pipeline->stages.count &&
        pipeline->stages.items[0]->kind == KIND_CAMERA && median_of(pipeline->stages.items[0]))
        return starts[FRAME_FROM_CAMERA];
    return starts[pipeline->source];
}

static void add_latency(struct writer *writer)
{
    const struct pipeline *pipeline = writer->pipeline;
    const char *start = start_of(pipeline);
    char **text = &writer->finding.text;

    text_append(text, "A frame");
    if (writer->report->pipeline_count > 1)
        text_append(text, " of %s", pipeline->name);
    text_append(text, " takes %s%s from ",
                pipeline_mostly_ends(pipeline, ENDS_AT_LAST_CALL) ? "at least " : "",
                format_time(writer->latency_ns).text);
    if (start)
        text_append(text, "%s to result.", start);
    else
        text_append(text, "when the program gets it to its result; its age before that is not known.");
}

static void add_main_stage(struct writer *writer)
{
    const struct pipeline_stage *stage = writer->finding.stage;
    char **text = &writer->finding.text;

    text_append(text, " %s of that %s%s%s ", format_time(median_of(stage)).text,
                stage->kind == KIND_CAMERA ? "" : "it ", stage->tie == TIE_ORDER ? "probably " : "",
                stage->kind == KIND_CAMERA ? "passes"
                : is_idle_wait(stage)      ? "waits"
                                           : "spends");
    add_place(writer, stage);
}

static void add_drop_count(struct writer *writer)
{
    const struct pipeline *pipeline = writer->pipeline;
    double rate = report_drop_rate(writer->report, pipeline);
    uint64_t dropped = pipeline_dropped(pipeline);
    char **text = &writer->finding.text;

    if (!dropped)
        text_append(text, "; no drop was seen.");
    else if (rate >= 2 && writer->period_ns && is_steady_share(pipeline, dropped))
        text_append(text, "; %.0f of %.0f frames a second are dropped.", rate, pipeline_input_rate(pipeline));
    else
        text_append(text, "; %s of %s frames %s dropped.", format_count(dropped).text,
                    format_count(dropped + pipeline->latency.count).text, dropped == 1 ? "was" : "were");
}

/* The queue that frames go into from this stage's thread, with no task before that; or NULL. */
static const struct pipeline_stage *queue_after(const struct pipeline *pipeline,
                                                const struct pipeline_stage *stage)
{
    bool is_on_the_way = false;

    array_for_each(entry, &pipeline->stages) {
        if (!(*entry)->occurrences)
            continue;
        if (is_on_the_way && (*entry)->kind == KIND_WAIT && (*entry)->place == WAIT_IN_QUEUE)
            return *entry;
        is_on_the_way =
            (*entry)->kind != KIND_TASK && (is_on_the_way || (*entry)->track.thread == stage->track.thread);
    }
    return NULL;
}

static void add_last_place(struct writer *writer, const struct pipeline_stage *stage)
{
    const struct pipeline_stage *queue = queue_after(writer->pipeline, stage);

    if (stage->kind == KIND_WAIT || stage->kind == KIND_TASK || stage->kind == KIND_CALLBACK) {
        add_place(writer, stage);
        if (stage->kind == KIND_CALLBACK && queue && queue == writer->finding.stage)
            text_append(&writer->finding.text, ", so that queue was probably full");
    } else {
        text_append(&writer->finding.text, queue ? "on the way into the queue after " : "on ");
        stage_add_thread(&writer->finding.text, writer->report, writer->pipeline, stage);
    }
}

static void add_drop_places(struct writer *writer)
{
    const struct pipeline *pipeline = writer->pipeline;
    const struct pipeline_stage *stage = pipeline_dropping_stage(pipeline);
    uint64_t dropped = pipeline_dropped(pipeline);
    const char *all = dropped == 1 ? "it" : "them";
    char **text = &writer->finding.text;

    if (pipeline->skipped)
        text_append(text, " The program never got %s.",
                    pipeline->abandoned ? format_counted(pipeline->skipped, "frame", "frames").text : all);
    if (!stage)
        return;
    text_append(text, " %s got %s but never finished %s", pipeline->skipped ? "It" : "The program",
                pipeline->skipped ? format_counted(pipeline->abandoned, "more", "more").text : all,
                pipeline->abandoned == 1 ? "it" : "them");
    if (stage->abandoned > pipeline->abandoned / 2 && stage->track.thread) {
        text_append(text, "; we last saw %s ",
                    stage->abandoned < pipeline->abandoned ? "most"
                    : pipeline->abandoned == 1             ? "it"
                                                           : "them");
        add_last_place(writer, stage);
    }
    text_append(text, ".");
}

static void add_unevenness(struct writer *writer)
{
    const struct pipeline *pipeline = writer->pipeline;
    const struct pipeline_stage *uneven = NULL;
    double mean_ns = histogram_mean(&pipeline->latency), most_ns = (mean_ns - writer->latency_ns) / 2;

    if (mean_ns < MAX(UNEVEN_MEAN * writer->latency_ns, writer->latency_ns + NS_PER_MS))
        return;
    array_for_each(stage, &pipeline->stages) {
        double extra_ns = histogram_mean(&(*stage)->time) - median_of(*stage);

        if (extra_ns > most_ns) {
            most_ns = extra_ns;
            uneven = *stage;
        }
    }
    text_append(&writer->finding.text, " Some frames take much longer, up to %s",
                format_time(pipeline->latency.max).text);
    /* The frames behind a stall outweigh the stall itself, so its incident names the stage. */
    if (uneven && !pipeline->late) {
        text_append(&writer->finding.text, ", with most of the extra time ");
        add_place(writer, uneven);
    }
    text_append(&writer->finding.text, ".");
}

/* The stages between a wait and the next one. Frames that wait there wait for these. */
struct consumer {
    double ns;
    const struct pipeline_stage *largest;
};

static struct consumer consumer_after(const struct pipeline *pipeline, const struct pipeline_stage *wait)
{
    struct consumer consumer = {0};
    bool is_after = false;

    array_for_each(stage, &pipeline->stages) {
        if (is_after && is_idle_wait(*stage) && median_of(*stage))
            break;
        if (is_after && (*stage)->time.sum && is_larger(*stage, consumer.largest))
            consumer.largest = *stage;
        consumer.ns += is_after ? median_of(*stage) : 0;
        is_after |= *stage == wait;
    }
    return consumer;
}

/* Returns whether the work after the wait fills the time between frames, and says so if it does. */
static bool add_slow_consumer(struct writer *writer, const struct pipeline_stage *wait)
{
    struct consumer consumer = consumer_after(writer->pipeline, wait);
    char **text = &writer->finding.text;

    if (!writer->period_ns || !consumer.largest || consumer.ns < FULL_THREAD_SHARE * writer->period_ns)
        return false;
    text_append(text, " A frame comes every %s, and the work after %s takes %s, %s of it ",
                format_time(writer->period_ns).text,
                wait->kind == KIND_CAMERA      ? "the camera"
                : wait->place == WAIT_IN_TOPIC ? "that topic"
                                               : "that queue",
                format_time(consumer.ns).text, format_time(median_of(consumer.largest)).text);
    add_place(writer, consumer.largest);
    text_append(text, ".");
    return true;
}

static const char *advice_on_wait(const struct pipeline_stage *stage, bool is_behind)
{
    if (stage->kind == KIND_CAMERA)
        return is_behind
                   ? "The program falls behind, so frames probably grow old in the camera's buffers. Use "
                     "fewer buffers, or read all that are ready and keep the newest."
                   : "Frames may be waiting in the camera's buffers. Try fewer buffers, or read all that "
                     "are ready and keep the newest.";
    if (stage->place == WAIT_IN_QUEUE)
        return "For a fresher result, make the queue shorter, or take its newest frame.";
    return is_behind
               ? "Messages queue behind that work. Shorten it or move it off the executor. A QoS depth of "
                 "1 gives a fresher result."
               : "Either the transport is slow, or the node's executor is busy with other callbacks. For "
                 "large messages, try shared memory or one container.";
}

static const char *advice_on_work(const struct pipeline_stage *stage)
{
    static const char *const advice[STAGE_KIND_COUNT] = {
        [KIND_TASK] = "The models' table splits that time into waits, BPU time and CPU operators.",
        [KIND_CALL] = "To shorten it, give that call less data, or make it less often.",
        [KIND_MARK] = "`bputraced flame` shows what that code does.",
        [KIND_CALLBACK] = "Its thread runs no other callback meanwhile. Try `bputraced flame` on it.",
        [KIND_OTHER] = "`bputraced flame` shows what that code does, and --probe times a function of it.",
    };

    return advice[stage->kind];
}

static void add_advice(char **advice, const char *sentence)
{
    if (sentence)
        text_append(advice, "%s%s", *advice ? " " : "", sentence);
}

/* The wait in which frames pile up until they are dropped; NULL if few are. */
static const struct pipeline_stage *overflowing_wait(const struct writer *writer)
{
    const struct pipeline *pipeline = writer->pipeline;
    const struct pipeline_stage *stage = pipeline_dropping_stage(pipeline);

    if (stage && is_idle_wait(stage) && is_steady_share(pipeline, stage->abandoned))
        return stage;
    /* Nothing takes a frame that a queue drops, so it is last seen before that queue. */
    if (is_idle_wait(writer->finding.stage) && is_steady_share(pipeline, pipeline->abandoned))
        return writer->finding.stage;
    stage = pipeline->stages.items[0];
    return stage->kind == KIND_CAMERA && is_steady_share(pipeline, pipeline->skipped) ? stage : NULL;
}

/* Returns whether the topic's own statistics tell why frames wait in it. Its finding has the advice. */
static bool add_cause_in_topic(struct writer *writer, const struct pipeline_stage *wait)
{
    topic_finding_list findings = topic_findings_make(writer->report);
    const struct topic *topic = wait->stream ? topics_find(&writer->report->topics, wait->stream) : NULL;
    const struct topic_finding *cause = NULL;
    char **text = &writer->finding.text;

    array_for_each(found, &findings) {
        if (!cause && topic && found->topic == topic && found->subscriber->pid == wait->track.pid)
            cause = found;
    }
    if (cause && cause->blocker) {
        text_append(text, " The executor of %s is busy with ", node_name(writer->report, wait->track.pid));
        add_callback_name(text, cause->blocker->name);
        text_append(text, ".");
    } else if (cause) {
        text_append(text, " The transport of %s is slow.", topic->name);
    }

    bool is_found = cause;
    topic_findings_free(&findings);
    return is_found;
}

static void add_cause_and_advice(struct writer *writer)
{
    const struct pipeline_stage *stage = writer->finding.stage, *full = overflowing_wait(writer);
    bool waits = is_long_wait(writer, stage);
    const struct pipeline_stage *wait = waits ? stage : full;

    if (wait && wait->kind == KIND_WAIT && wait->place == WAIT_IN_TOPIC && add_cause_in_topic(writer, wait))
        return;

    bool is_behind = (waits || full) && add_slow_consumer(writer, waits ? stage : full);
    char **advice = &writer->finding.advice;

    if (!waits && !pipeline_dropped(writer->pipeline) && !writer->pipeline->late)
        text_append(&writer->finding.text, " No long wait in a queue was seen.");
    add_advice(advice, waits ? advice_on_wait(stage, is_behind) : advice_on_work(stage));
    if (is_behind && full)
        add_advice(advice, "To drop fewer, shorten that work or run more of it in parallel.");
}

static bool may_wait_for_input(const struct pipeline *pipeline)
{
    array_for_each(stage, &pipeline->stages) {
        if (stage_may_be_sleep(*stage) && median_of(*stage))
            return true;
    }
    return false;
}

static void describe_loop(struct writer *writer)
{
    const struct pipeline *pipeline = writer->pipeline;
    char *summary = summary_of_pipeline(writer->report, pipeline);
    char **text = &writer->finding.text;

    text_append(text, "Guessed from the loop of %s: %s. A frame takes %s", pipeline->name, summary,
                format_time(writer->latency_ns).text);
    if (writer->finding.stage) {
        text_append(text, ", %s of that ", format_time(median_of(writer->finding.stage)).text);
        add_place(writer, writer->finding.stage);
    }
    if (may_wait_for_input(pipeline))
        text_append(text, ". This may include the wait for input.");
    else if (pipeline->usual_sleep_ns)
        text_append(
            text,
            ". This leaves out its age, and a regular sleep of %s. Add that if it is not the wait for input.",
            format_time(pipeline->usual_sleep_ns).text);
    else
        text_append(text, ". This leaves out its age.");
    free(summary);
}

/* A long age that is not the program's fault is no main stage, but must not go unsaid. */
static void add_age(struct writer *writer)
{
    const struct pipeline_stage *age = writer->pipeline->stages.items[0];

    if (age->kind == KIND_CAMERA && median_of(age) > median_of(writer->finding.stage))
        text_append(&writer->finding.text, " It is already %s old when %s.", format_time(median_of(age)).text,
                    writer->pipeline->source == FRAME_FROM_TOPIC ? "it is first published"
                                                                 : "the program gets it");
}

static const struct pipeline_stage *longest_queue(const struct pipeline *pipeline)
{
    const struct pipeline_stage *queue = NULL;

    array_for_each(stage, &pipeline->stages) {
        if (is_idle_wait(*stage) && (*stage)->tie == TIE_ORDER &&
            (!queue || (*stage)->time.sum > queue->time.sum))
            queue = *stage;
    }
    return queue;
}

/* The latency may be far from the truth, so the text does not give it. */
static void describe_unseen_queue(struct writer *writer, const struct pipeline_stage *queue)
{
    const struct pipeline *pipeline = writer->pipeline;
    char **text = &writer->finding.text;

    writer->finding.stage = queue;
    text_append(text, "The latency of %s is not known. Frames pile up ", pipeline->name);
    add_place(writer, queue);
    text_append(text,
                ", and nothing shows which one is taken next. Without that wait, a frame takes about %s",
                format_time((pipeline->latency.sum - queue->time.sum) / pipeline->latency.count).text);
    add_drop_count(writer);
    add_advice(&writer->finding.advice,
               "The table's figures for that wait and for the whole frame are guesses. "
               "Marks with a frame id (bputraced.h, bputraced.py) make them exact.");
    add_advice(&writer->finding.advice, advice_on_wait(queue, true));
}

static void add_limits(struct writer *writer)
{
    const struct pipeline *pipeline = writer->pipeline;
    char **advice = &writer->finding.advice;

    if (pipeline_mostly_ends(pipeline, ENDS_AT_LAST_CALL))
        text_append(&writer->finding.text, " Your code after a frame's last call is left out: without thread "
                                           "states, it looks like the wait for input.");
    if (pipeline->tie != TIE_ORDER)
        return;
    add_advice(advice, "Some stages were joined by their order, which is a guess.");
    add_advice(advice, pipeline->source == FRAME_FROM_MARKS
                           ? "Spans with the frame's id, on each thread that works on it, make it exact."
                           : "Marks with a frame id (bputraced.h, bputraced.py) make it exact.");
}

static void describe_pipeline(struct writer *writer)
{
    const struct pipeline_stage *queue = longest_queue(writer->pipeline);

    if (queue && is_steady_share(writer->pipeline, writer->pipeline->queue_unseen)) {
        describe_unseen_queue(writer, queue);
        return;
    }
    add_latency(writer);
    if (!writer->finding.stage)
        return;
    add_main_stage(writer);
    add_drop_count(writer);
    add_drop_places(writer);
    add_age(writer);
    add_cause_and_advice(writer);
    add_unevenness(writer);
    add_limits(writer);
}

struct frame_finding frame_finding_make(const struct report *report, const struct pipeline *pipeline)
{
    double rate = pipeline_input_rate(pipeline);
    struct writer writer = {.report = report,
                            .pipeline = pipeline,
                            .latency_ns = histogram_percentile(&pipeline->latency, 50),
                            .period_ns = rate > 0 ? NS_PER_S / rate : 0};

    writer.finding.stage = main_stage(&writer);
    if (!pipeline->latency.count) {
        text_append(&writer.finding.text, "No frame of %s was seen to reach a result.", pipeline->name);
        add_drop_places(&writer);
    } else if (pipeline->source == FRAME_FROM_LOOP) {
        describe_loop(&writer);
    } else {
        describe_pipeline(&writer);
    }
    return writer.finding;
}

void frame_finding_free(struct frame_finding *finding)
{
    free(finding->text);
    free(finding->advice);
}
