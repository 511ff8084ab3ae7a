/*
 * A stage is a span that says what it did to a frame, such as getting it from a camera. Sources send stages,
 * and analysis/frames joins them. A stage travels as an annotation with fixed keys, so a trace keeps it.
 */
#pragma once

#include "model/item.h"

enum stage_role {
    STAGE_WORK,    /* on the thread's current frame, as cv::resize does */
    STAGE_CAPTURE, /* got a new frame from the camera `stream` */
    STAGE_PUT,     /* gave a frame to the scaler or decoder `stream` */
    STAGE_GET,     /* got back what a STAGE_PUT gave to `stream`; a new frame if that was not seen */
    STAGE_ENCODE,  /* as STAGE_GET, from an encoder: it is a result */
    STAGE_DISPLAY, /* a result */
    STAGE_ALLOCATE,
    STAGE_FLUSH, /* cleaned the cache: the thread has written the buffer */
    STAGE_INVALIDATE,
    STAGE_FREE,
    STAGE_PUBLISH,     /* on the topic `stream`: a result, unless another traced thread takes it */
    STAGE_TAKE,        /* from the topic `stream` */
    STAGE_CALLBACK,    /* it may contain other stages */
    STAGE_MARK,        /* the same */
    STAGE_FRAME_BEGIN, /* these two are the program's marks, and take no time */
    STAGE_FRAME_END,
    STAGE_ROLE_COUNT
};

/* Text lasts only for the call. A member that is 0 or NULL is not known. */
struct stage {
    enum stage_role role;
    const char *name;
    struct track track;
    uint64_t begin, end;

    const char *stream; /* the camera and its channel, the device, or the topic */
    const char *sensor; /* capture: the same for all channels that show one sensor's frames */
    bool has_key;
    uint64_t key;    /* the sensor's frame id, a codec's pts, a header's stamp, or a mark's frame id */
    uint64_t origin; /* on our clock: when the sensor took the frame; a publish's stamp; a take's publish */
    uint64_t address, physical, bytes; /* of its buffer; `address` is the virtual one */
    uint64_t dropped;                  /* capture: frames of `stream` that were skipped before this one */
    const char *error;                 /* the call failed, so it moved no frame */
    const char *caller;                /* allocate, free: the function that allocated the buffer */

    /* Of a take. Its `dropped` counts the messages that its subscription missed before this one. */
    uint32_t sender;     /* the process of its publish, if that was seen */
    uint64_t queued_ns;  /* from the message's arrival to the take */
    const char *blocker; /* the name of the callback that kept the executor busy for most of that time */
    bool is_guess;       /* callback: it is not reported, so this is all until the executor's next step */
};

#define UNKNOWN_TOPIC "(unknown topic)"
#define INTRA_PROCESS_CALLBACK "intra-process callback"
#define OUTSIDE_OF_CALLBACKS "(no callback)" /* as a `blocker` */
/* The clock of a message's source time is converted, so it is a little off. */
#define SOURCE_TIME_SLACK_NS (20 * NS_PER_US)

/* A topic that is no part of any frame's way, such as the log. */
bool is_side_topic(const char *name);

#define UNKNOWN_CALLER "(unknown)"
/* The name of an instant: a process that used shared memory has ended. A file keeps no ITEM_EXIT. */
#define MEMORY_RELEASED "shared memory released at exit"

/* Sends an ITEM_SPAN, or an ITEM_INSTANT for the two marks of a frame. */
void stage_send(struct sink *sink, const struct stage *stage);
/* For a call inside another stage that must still be counted: an ITEM_INSTANT, which is no stage. */
void stage_send_nested(struct sink *sink, const struct stage *stage);
/* Reads a stage or such a call. */
bool stage_read_any(struct stage *stage, const struct item *item);
/* False if the item is no stage. A timed call with no role, such as one of --probe, is STAGE_WORK. */
bool stage_read(struct stage *stage, const struct item *item);
