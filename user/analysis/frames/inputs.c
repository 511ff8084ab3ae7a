/* Which frame a thread gets from a camera, a device or a topic, and since when it had waited for it. */
#include "analysis/frames/state.h"

#define PASSAGE_LIMIT 256
/* A device holds only a few frames, so an older one that never came out was dropped there. */
#define DEVICE_DEPTH 8
#define SHORT_CALL_NS NS_PER_MS
#define STEADY_GETS 4

/* The sleep that ended just before the call, as in select(); all zeros if there is none. */
static struct span sleep_before(const struct frame_thread *thread, const struct stage *stage)
{
    struct span sleep, window = {MAX(thread->last_end, thread->sure_until), stage->begin};
    size_t cursor = 0;

    if (!frame_thread_wait(thread, window, &cursor, &sleep) ||
        sleep.to + SHORT_CALL_NS + span_length(sleep) / 4 < stage->begin)
        return (struct span){0};
    return sleep;
}

void input_leave_before_wait(struct joiner *joiner, struct frame_thread *thread, const struct stage *stage)
{
    struct span sleep = sleep_before(thread, stage);
    uint64_t last_end = MAX(thread->last_end, thread->sure_until);
    bool has_states = thread->awake_until && (sleep.to || thread->known_since <= last_end);

    if (!has_states && last_end + SHORT_CALL_NS < stage->begin)
        visit_leave_unseen(joiner, thread, last_end);
    else
        visit_leave(joiner, thread, sleep.to ? sleep.from : stage->begin);
}

/* A thread that is behind its camera has short gets too, but its frames are old, or some are skipped. */
static bool waited_before_get(struct frame_stream *camera, const struct frame_thread *thread,
                              const struct stage *stage)
{
    uint64_t age_ns = stage->origin ? elapsed(stage->origin, stage->end) : 0;
    /* A wait for a CPU after the sleep makes the frame older, but does not change what the sleep was for. */
    uint64_t woken_at = sleep_before(thread, stage).to,
             delay_ns = woken_at ? elapsed(woken_at, stage->end) : 0;
    uint64_t slack_ns = camera->got_at ? MIN(elapsed(camera->got_at, stage->end) / 4, 10 * NS_PER_MS) : 0;
    bool is_short = stage->end - stage->begin < SHORT_CALL_NS;

    if (!camera->got_at)
        camera->short_gets = camera->gets_since_drop = STEADY_GETS;
    camera->least_age_ns = camera->got_at ? MIN(camera->least_age_ns, age_ns) : age_ns;
    camera->short_gets = is_short ? MIN(camera->short_gets + 1, 2 * STEADY_GETS) : camera->short_gets / 2;
    camera->gets_since_drop = stage->dropped ? 0 : MIN(camera->gets_since_drop + 1, STEADY_GETS);
    camera->got_at = stage->end;
    return camera->short_gets >= STEADY_GETS && camera->gets_since_drop >= STEADY_GETS &&
           age_ns <= camera->least_age_ns + slack_ns + delay_ns;
}

/* The program may mark a frame's start before it gets the picture. */
static struct frame_claim claim_marked(struct joiner *joiner, const struct frame_thread *thread,
                                       const struct stage *stage)
{
    struct open_frame *frame = frame_find(joiner, thread->frame);

    if (!frame || frame->source != FRAME_FROM_MARKS || frame->got_at || frame->marked_end ||
        frame->has_task || frame->visit_count > 1)
        return (struct frame_claim){0};

    bool is_sure = stage->begin < thread->sure_until ||
                   (frame->has_begin_mark && stage->has_key && stage->key == frame->id);
    /* A span that is over was for a get before it, which we may have missed. */
    if (!is_sure && !frame->has_begin_mark)
        return (struct frame_claim){0};
    frame->capture_tie = is_sure ? TIE_EXACT : TIE_ORDER;
    return (struct frame_claim){frame, frame->capture_tie, .is_input = true};
}

static void start_at_camera(struct joiner *joiner, struct open_frame *frame, struct frame_stream *sensor,
                            const struct stage *stage)
{
    /* Another channel may have brought the frames that this one skipped. */
    bool shares_ids = stage->has_key && sensor->last_key && stage->key > sensor->last_key;

    sensor->marks_begins |= frame->origin->marks_begins;
    sensor->marks_ends |= frame->origin->marks_ends;
    frame->origin = sensor;
    frame->got_at = stage->end;
    frame->skipped = shares_ids ? MIN(stage->dropped, stage->key - sensor->last_key - 1) : stage->dropped;
    sensor->has_skips |= frame->skipped != 0;
    sensor->last_key = stage->key;
    if (stage->has_key)
        frame_set_id(joiner, (uintptr_t)sensor, stage->key, frame->serial);
    if (frame->source == FRAME_FROM_CAMERA) {
        frame->id = stage->has_key ? stage->key : ++sensor->last_id;
        frame->has_age = stage->origin;
    }
}

struct frame_claim input_take_capture(struct joiner *joiner, struct frame_thread *thread,
                                      const struct action *action)
{
    const struct stage *stage = &action->stage;
    const char *name = stage->stream ? stage->stream : "camera";
    struct frame_stream *sensor =
        frame_stream_get(joiner, stage->track.pid, stage->sensor ? stage->sensor : name);
    bool waited = waited_before_get(frame_stream_get(joiner, stage->track.pid, name), thread, stage);
    struct frame_claim claim = {stage->has_key ? frame_by_id(joiner, (uintptr_t)sensor, stage->key) : NULL,
                                TIE_EXACT, .is_input = true};

    thread->sensor = sensor->name;
    /* The same id from the same channel is a new frame: the sensor has restarted. */
    if (claim.frame && frame_has_piece(claim.frame, STAGE_CAPTURE, stage->stream))
        claim.frame = NULL;
    if (claim.frame) {
        claim.tie = claim.frame->capture_tie;
    } else if ((claim = claim_marked(joiner, thread, stage)).frame) {
        const struct frame_stream *marks = claim.frame->origin;

        start_at_camera(joiner, claim.frame, sensor, stage);
        marks_note_input(joiner, thread->process, marks, sensor);
    }
    if (claim.frame && claim.frame->serial == thread->frame)
        return claim;

    if (waited)
        input_leave_before_wait(joiner, thread, stage);
    else
        visit_leave(joiner, thread, stage->begin);
    if (!claim.frame) {
        claim = (struct frame_claim){frame_open(joiner, sensor, FRAME_FROM_CAMERA, stage->track.pid,
                                                stage->origin ? MIN(stage->origin, stage->end) : stage->end),
                                     TIE_EXACT, .is_input = true};
        start_at_camera(joiner, claim.frame, sensor, stage);
    }
    return claim;
}

static struct frame_stream *stream_of(struct joiner *joiner, const struct stage *stage)
{
    bool is_topic = stage->role == STAGE_PUBLISH || stage->role == STAGE_TAKE;

    return frame_stream_get(joiner, is_topic ? 0 : stage->track.pid,
                            stage->stream ? stage->stream : stage->name);
}

void input_note_passage(struct joiner *joiner, const struct frame_claim *claim, int visit,
                        const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct frame_stream *stream = stream_of(joiner, stage);

    /* A loop that feeds a decoder does so for a later frame than the one that it has just got. */
    if (!claim->frame || (stage->role == STAGE_PUT && claim->frame->origin == stream))
        return;
    if (stream->passages.count < PASSAGE_LIMIT)
        (void)array_append(&stream->passages);
    stream->passages.items[stream->passage_count++ % PASSAGE_LIMIT] =
        (struct passage){claim->frame->serial, stage->key, {stage->begin, stage->end}, visit, claim->tie,
                         stage->has_key,       false};
    stream->carries_others |= claim->frame->origin != stream;
}

static struct passage *passage_at(const struct frame_stream *stream, size_t age)
{
    return age < stream->passages.count
               ? &stream->passages.items[(stream->passage_count - 1 - age) % PASSAGE_LIMIT]
               : NULL;
}

static struct frame_claim claim_passage(const struct joiner *joiner, struct passage *passage, enum tie tie)
{
    if (!passage)
        return (struct frame_claim){0};
    passage->is_taken = true;
    return (struct frame_claim){frame_find(joiner, passage->frame), MIN(tie, passage->tie),
                                .has_parent = true, .parent = passage->visit};
}

/* A key that several inputs had, such as a pts that is always 0, tells nothing. */
static struct frame_claim claim_from_device(const struct joiner *joiner, const struct frame_stream *device,
                                            const struct stage *stage)
{
    struct passage *passage, *match = NULL, *oldest = NULL;
    size_t matches = 0;

    for (size_t age = 0; age < DEVICE_DEPTH && (passage = passage_at(device, age)); age++) {
        if (stage->has_key && passage->has_key && passage->key == stage->key && matches++ == 0)
            match = passage;
        if (!passage->is_taken && (age == 0 || oldest == passage_at(device, age - 1)))
            oldest = passage;
    }
    if (matches == 1)
        return claim_passage(joiner, match, stage->key || device->passages.count > 1 ? TIE_EXACT : TIE_ORDER);
    /* A second channel of a scaler gives the same frame again. */
    return claim_passage(joiner, oldest ? oldest : passage_at(device, 0), TIE_ORDER);
}

struct frame_claim input_take_device_output(struct joiner *joiner, struct frame_thread *thread,
                                            const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct frame_stream *device = stream_of(joiner, stage);
    struct frame_claim claim = claim_from_device(joiner, device, stage);

    if (!claim.frame && stage->role == STAGE_GET) {
        claim = (struct frame_claim){
            frame_open(joiner, device, FRAME_FROM_CAMERA, stage->track.pid, stage->end), .tie = TIE_EXACT};
        claim.frame->id = ++device->last_id;
    }
    /* A get of the thread's own frame is a step on its way, and says nothing of its next input. */
    claim.is_input = claim.frame && claim.frame->serial != thread->frame;
    claim.place = WAIT_IN_DEVICE;
    claim.stream = device->name;
    return claim;
}

static struct passage *publish_at(const struct frame_stream *topic, uint64_t time)
{
    struct passage *passage, *found = NULL;

    for (size_t age = 0; time && (passage = passage_at(topic, age)); age++) {
        if (passage->span.from > time + SOURCE_TIME_SLACK_NS ||
            passage->span.to + SOURCE_TIME_SLACK_NS < time)
            continue;
        /* Two publishers at once. */
        if (found)
            return NULL;
        found = passage;
    }
    return found;
}

struct open_frame *input_open_stamped(struct joiner *joiner, const struct stage *stage, uint64_t begin)
{
    struct frame_stream *topic = stream_of(joiner, stage);
    struct open_frame *frame = frame_open(joiner, topic, FRAME_FROM_TOPIC, stage->track.pid, begin);

    frame->id = ++topic->last_id;
    frame->stamp = stage->key;
    if (stage->role == STAGE_PUBLISH && stage->origin && stage->origin < begin) {
        frame->begin = stage->origin;
        frame->has_age = true;
    }
    frame_set_id(joiner, IDS_OF_STAMPS, stage->key, frame->serial);
    return frame;
}

struct frame_claim input_take_message(struct joiner *joiner, struct frame_thread *thread,
                                      const struct action *action)
{
    const struct stage *stage = &action->stage;
    struct frame_stream *topic = stream_of(joiner, stage);
    struct passage *publish = publish_at(topic, stage->origin);
    struct span sleep = sleep_before(thread, stage);

    if (publish && publish->has_key && stage->has_key && publish->key != stage->key)
        publish = NULL;

    struct frame_claim claim = claim_passage(joiner, publish, TIE_EXACT);
    if (!claim.frame && stage->has_key)
        claim = (struct frame_claim){frame_by_id(joiner, IDS_OF_STAMPS, stage->key), .tie = TIE_EXACT};
    if (!claim.frame && stage->has_key)
        claim.frame = input_open_stamped(joiner, stage, stage->origin ? stage->origin : stage->begin);
    /* A message that was sent before the sleep began was not what the thread waited for. */
    visit_leave(joiner, thread,
                sleep.to && (!stage->origin || stage->origin >= sleep.from) ? sleep.from : stage->begin);
    claim.is_input = true;
    claim.place = WAIT_IN_TOPIC;
    claim.stream = topic->name;
    topic->taker = stage->track;
    return claim;
}
