/* Turns calls into stages. Of nested calls, only the outermost is one. */
#include "sources/camera/camera.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/decoder/state.h"
#include "sources/camera/devices.h"
#include "sources/camera/events.h"
#include "sources/camera/lookups.h"

#define DEPTH_LIMIT 4
#define THROWN_AFTER_NS NS_PER_S

static const struct call_type {
    const char *name; /* if the function's own could not be looked up */
    enum stage_role role;
    enum device_kind device;
} call_types[] = {
    [EVENT_VPS_GET] = {"HB_VPS_GetChnFrame", STAGE_GET, DEVICE_VPS},
    [EVENT_VIN_GET] = {"HB_VIN_GetChnFrame", STAGE_GET, DEVICE_VIN},
    [EVENT_VPS_SEND] = {"HB_VPS_SendFrame", STAGE_PUT, DEVICE_VPS},
    [EVENT_NODE_GET] = {"hbn_vnode_getframe", STAGE_GET, DEVICE_NODE},
    [EVENT_NODE_SEND] = {"hbn_vnode_sendframe", STAGE_PUT, DEVICE_NODE},
    [EVENT_CODEC_PUT] = {"hb_mm_mc_queue_input_buffer", STAGE_PUT, DEVICE_CODEC},
    [EVENT_CODEC_GET] = {"hb_mm_mc_dequeue_output_buffer", STAGE_GET, DEVICE_CODEC},
    [EVENT_V4L2_GET] = {"VIDIOC_DQBUF", STAGE_GET, DEVICE_V4L2},
    [EVENT_DISPLAY] = {"display", STAGE_DISPLAY, DEVICE_NONE},
    [EVENT_BLIT] = {"Nano2D", STAGE_WORK, DEVICE_NONE},
    [EVENT_OPENCV_READ] = {"cv::VideoCapture::read", STAGE_CAPTURE, DEVICE_NONE},
    [EVENT_OPENCV_WORK] = {"OpenCV", STAGE_WORK, DEVICE_NONE},
    [EVENT_OPENCV_SHOW] = {"cv::imshow", STAGE_DISPLAY, DEVICE_NONE},
    [EVENT_OPENCV_ENCODE] = {"OpenCV's encoder", STAGE_ENCODE, DEVICE_NONE},
};

/* What an open call's entry said. */
struct camera_call {
    uint16_t type; /* 0 if this place is free */
    uint64_t entry_sp, function;
    struct transfer transfer;
    char error[24];
    bool has_inner_capture; /* VideoCapture::read: `transfer` is that of the camera's own call */
};

static bool is_opencv(unsigned type)
{
    return type >= EVENT_OPENCV_READ && type <= EVENT_OPENCV_ENCODE;
}

/*
 * An exception leaves an OpenCV call open for us. So such a call hides only OpenCV's own calls, and never a
 * later frame of the camera.
 */
static bool is_inside_opencv(const struct live_thread *thread, uint64_t entry_sp)
{
    array_for_each(outer, &thread->calls) {
        if (is_opencv(outer->type) && !outer->before_loss && outer->entry_sp > entry_sp)
            return true;
    }
    return false;
}

/* A call has thrown if another starts at the same depth or further out, and probably if it is old. */
static void forget_thrown(struct live_thread *thread, const struct event *event)
{
    array_for_each(call, &thread->calls) {
        bool is_old = call->type != EVENT_OPENCV_READ && elapsed(call->begin, event->time) > THROWN_AFTER_NS;

        call->before_loss |= is_opencv(call->type) && (call->entry_sp <= event->entry_sp || is_old);
    }
}

static struct camera_call *find_call(struct live_thread *thread, unsigned type, uint64_t entry_sp)
{
    struct camera_call *calls = state_of(thread, &camera_source);

    for (struct camera_call *call = calls; call < calls + DEPTH_LIMIT; call++) {
        if (call->type == type && call->entry_sp == entry_sp)
            return call;
    }
    return NULL;
}

/* A free place, or else that of the oldest call, whose return was probably never seen. */
static struct camera_call *place_for(struct live_thread *thread, const struct event *event)
{
    struct camera_call *calls = state_of(thread, &camera_source), *oldest = calls;

    for (struct camera_call *call = calls; call < calls + DEPTH_LIMIT; call++) {
        if (call->transfer.stage.begin < oldest->transfer.stage.begin)
            oldest = call;
    }
    return find_call(thread, event->type, event->entry_sp) ?: oldest;
}

static void enter(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    const struct call_type *type = &call_types[event->type];

    forget_thrown(thread, event);

    struct open_call *open = call_enter(thread, event, event->value[VALUE_FUNCTION]);
    bool is_nested =
        call_is_nested(thread, open) || (is_opencv(event->type) && is_inside_opencv(thread, event->entry_sp));
    struct camera_call *call = place_for(thread, event);
    if (is_nested) {
        call->type = call->entry_sp == event->entry_sp ? 0 : call->type;
        return;
    }
    open->is_stage = !is_opencv(event->type);
    *call = (struct camera_call){event->type, event->entry_sp, event->value[VALUE_FUNCTION],
                                 .transfer = {type->device, event->value[VALUE_DEVICE],
                                              type->device == DEVICE_V4L2 ? 0 : event->value[VALUE_CHANNEL],
                                              .stage = {.role = type->role,
                                                        .track = {process->pid, thread->tid},
                                                        .begin = open->begin,
                                                        .address = event->value[VALUE_PICTURE]}}};
    if (type->role == STAGE_PUT) {
        call->transfer.info = frame_info_read(event);
        devices_begin_put(state_of(process, &camera_source), &call->transfer);
    }
}

/* The camera's own id and time stand for the VideoCapture::read around it. False if there is none. */
static bool pass_to_read(struct live_thread *thread, const struct camera_call *inner)
{
    const struct open_call *open = call_around(thread, EVENT_OPENCV_READ);
    struct camera_call *read = open ? find_call(thread, open->type, open->entry_sp) : NULL;
    const struct stage *got = &inner->transfer.stage;

    if (!read || got->role != STAGE_CAPTURE)
        return false;
    if (got->error)
        return true;

    struct stage *stage = &read->transfer.stage;
    stage->has_key = got->has_key;
    stage->key = got->key;
    stage->origin = got->origin;
    stage->dropped += got->dropped + read->has_inner_capture;
    read->transfer.names = inner->transfer.names;
    read->has_inner_capture = true;
    return true;
}

static void end_read(struct camera_call *call, const struct event *event)
{
    struct transfer *transfer = &call->transfer;

    if (!(uint8_t)event->value[0])
        transfer->stage.error = "no frame";
    if (!call->has_inner_capture)
        snprintf(transfer->names.stream, sizeof(transfer->names.stream), "VideoCapture %#" PRIx64,
                 transfer->device);
}

/* False if the call is no stage. */
static bool end_transfer(struct live_process *process, struct transfer *transfer, const struct event *event)
{
    if (transfer->stage.role == STAGE_PUT)
        return !transfer->info.is_other;
    /* A program that does not block asks again and again. */
    if (transfer->stage.error && transfer->kind == DEVICE_V4L2)
        return false;
    if (!transfer->stage.error)
        transfer->info = frame_info_read(event);
    return devices_get(state_of(process, &camera_source), transfer, event,
                       state_of(process->decoder, &camera_source), process->watched_since);
}

static void send_stage(struct live_process *process, struct live_thread *thread, struct camera_call *call,
                       const struct event *event)
{
    struct transfer *transfer = &call->transfer;
    struct stage *stage = &transfer->stage;

    stage->end = process->decoder->now;
    if (!is_opencv(call->type) && (int32_t)event->value[0]) {
        snprintf(call->error, sizeof(call->error), "error %d", (int32_t)event->value[0]);
        stage->error = call->error;
    }
    if (call->type == EVENT_OPENCV_READ)
        end_read(call, event);
    if (transfer->kind && (!end_transfer(process, transfer, event) || pass_to_read(thread, call)))
        return;
    stage->name = address_name(process, NOTE_ADDRESS_NAME, call->function) ?: call_types[call->type].name;
    stage->stream = *transfer->names.stream ? transfer->names.stream : NULL;
    stage->sensor = *transfer->names.sensor ? transfer->names.sensor : NULL;
    stage_send(process->decoder->sink, stage);
}

static void leave(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    struct camera_call *call = find_call(thread, event->type & ~EVENT_RETURN, event->entry_sp);
    struct open_call open = {0};

    call_leave(thread, event, &open);
    if (!call)
        return;

    struct camera_call ended = *call;
    *call = (struct camera_call){0};
    /* After a loss, the return may be that of a later call. */
    if (open.type && !open.before_loss)
        send_stage(process, thread, &ended, event);
}

static void take_event(struct live_process *process, struct live_thread *thread, const struct event *event)
{
    if (process->chosen)
        (event->type & EVENT_RETURN ? leave : enter)(process, thread, event);
}

static void take_note(struct decoder *decoder, const struct event *event)
{
    struct clock_offsets *clocks = state_of(decoder, &camera_source);
    struct live_process *process;

    if (event->type == NOTE_CLOCKS)
        *clocks = (struct clock_offsets){
            true, {[FRAME_CLOCK_WALL] = event->value[0], [FRAME_CLOCK_RAW] = event->value[1]}};
    else if ((process = decoder_get_process(decoder, event->pid, false)))
        devices_take_note(state_of(process, &camera_source), event);
}

static void begin_process(struct live_process *process, bool seen_from_start)
{
    ((struct devices *)state_of(process, &camera_source))->seen_from_start = seen_from_start;
}

static uint32_t end_process(struct live_process *process, uint64_t time)
{
    (void)time;
    devices_clear(state_of(process, &camera_source));
    return 0;
}

struct camera_visit {
    void (*visit)(void *context, const struct camera_facts *facts);
    void *context;
};

static bool visit_process(void *context, uint64_t group, uint64_t pid, void *process)
{
    const struct camera_visit *visit = context;

    (void)group;
    devices_visit(state_of((struct live_process *)process, &camera_source), pid, visit->visit,
                  visit->context);
    return false;
}

void camera_visit(struct decoder *decoder, void (*visit)(void *context, const struct camera_facts *facts),
                  void *context)
{
    table_sweep(&decoder->processes, visit_process, &(struct camera_visit){visit, context});
}

const struct source camera_source = {
    .probes = &camera_probes,
    .look_up = camera_look_up,
    .lookup_state_size = sizeof(struct camera_lookups),
    .types = {{EVENT_VPS_GET, EVENT_OPENCV_ENCODE}, {NOTE_CLOCKS, NOTE_V4L2_BUFFER}},
    .decoder_state_size = sizeof(struct clock_offsets),
    .process_state_size = sizeof(struct devices),
    .thread_state_size = DEPTH_LIMIT * sizeof(struct camera_call),
    .take_event = take_event,
    .take_note = take_note,
    .begin_process = begin_process,
    .end_process = end_process,
};
