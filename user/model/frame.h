/* One frame's way through a program, from its start to its result. analysis/frames makes these. */
#pragma once

#include "model/item.h"

#define FRAME_STAGE_LIMIT 256
/* The KIND_CAMERA stage of a frame whose camera is not seen. */
#define STAMP_TO_PUBLISH "stamp to publish"

/* Where a frame's start and id come from; weakest first. */
enum frame_source {
    FRAME_FROM_LOOP, /* a round of a repeating pattern of tasks */
    FRAME_FROM_TOPIC,
    FRAME_FROM_CAMERA,
    FRAME_FROM_MARKS,
    FRAME_SOURCE_COUNT
};

/* How a stage was joined to its frame; weakest first. */
enum tie {
    TIE_ORDER, /* a guess */
    TIE_EXACT, /* by an id, a stamp or an address */
};

enum stage_kind {
    KIND_CAMERA, /* the frame's age when the program got it */
    KIND_TASK,
    KIND_CALL,
    KIND_MARK,
    KIND_CALLBACK,
    KIND_WAIT,  /* in a queue or a device, or between processes */
    KIND_OTHER, /* the user's own code */
    STAGE_KIND_COUNT
};

extern const char *const frame_source_names[FRAME_SOURCE_COUNT];
extern const char *const tie_names[TIE_EXACT + 1];
extern const char *const stage_kind_names[STAGE_KIND_COUNT];

/* What a frame waits in. */
enum wait_place {
    WAIT_IN_QUEUE,  /* for another thread of its process */
    WAIT_IN_TOPIC,  /* from a publish to the take */
    WAIT_IN_DEVICE, /* a scaler or a codec */
};

/*
 * The same step of two frames has the same kind and name. A frame may have that step several times, as with
 * one task for each box. A task is named by its model. Other names are "sensor to program", "queue before
 * yolov8n", "topic /image", "code before yolov8n" and "code after yolov8n".
 */
struct frame_stage {
    enum stage_kind kind;
    enum tie tie;
    const char *name;
    struct track track; /* a wait: the thread that takes the frame next */
    uint64_t begin, end;
    int64_t task_id;       /* or NO_TASK */
    enum wait_place place; /* of a wait */
    const char *stream;    /* the topic of a wait or a callback, the device, or the camera; or NULL */
    uint64_t anchor;       /* a time inside the call on `track` that it stands for, for arrows; or 0 */
};

enum frame_fate {
    FRAME_FINISHED,
    FRAME_SKIPPED,   /* the sensor took it, and the program never got it; it has no stages */
    FRAME_ABANDONED, /* the program got it and never finished it; the last stage shows where it was left */
};

enum frame_ending {
    ENDS_AT_RESULT,    /* at its mark, or at a publish, display or encode */
    ENDS_AT_TURN,      /* when its last thread turned to the next input */
    ENDS_AT_LAST_CALL, /* that turn was not seen, so the code after this call is left out */
    FRAME_ENDING_COUNT
};

/* Text is from base/names.h, so it may be kept. The stages last only for the call. */
struct frame {
    const char *pipeline; /* such as the camera's name; it is the same for all frames that take one way */
    enum frame_source source;
    enum tie tie; /* the weakest of its stages' */
    enum frame_fate fate;
    uint32_t pid;   /* where it began */
    uint64_t id;    /* the mark's, else the sensor's, else counted by us */
    uint64_t count; /* 1, or how many in a row were skipped */
    uint64_t begin, end;
    bool has_age; /* `begin` is a mark or the sensor's time; otherwise it is when the program got the frame */
    bool queue_unseen; /* frames queue up before a thread, and nothing shows which it takes: the wait is a
                          guess */
    const struct frame_stage *stages; /* in order, from `begin` to `end` with no gap or overlap */
    size_t stage_count;
    enum frame_ending ending;
    uint64_t usual_sleep_ns; /* of a loop between two rounds; it is in neither */
};
