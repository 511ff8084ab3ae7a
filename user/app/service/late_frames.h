/* Finds late frames, and the stage that made each late: the trigger `frame`. */
#pragma once

#include "app/service/alarm.h"
#include "app/service/settings.h"
#include "lib/base/table.h"
#include "model/frame.h"

/* Set the first three members, and zero the rest. */
struct late_frames {
    const struct settings *settings;
    alarm_handler *raise;
    void *context;

    uint64_t last_loss; /* the caller's: when events were last lost */
    struct table pipelines;
};

/* Returns whether it is late. Of late frames in a row, only the first and much later ones raise an alarm. */
bool late_frames_take(struct late_frames *frames, const struct frame *frame);
void late_frames_end_process(struct late_frames *frames, uint32_t pid);
void late_frames_reload(struct late_frames *frames);
void late_frames_free(struct late_frames *frames);
