/* What was said once, and must be said again by a trace that starts later: names and sensor readings. */
#pragma once

#include "lib/base/table.h"
#include "model/item.h"

/* All zeros is an empty one. */
struct scene {
    struct capture_start start;
    uint64_t now;         /* the latest tick */
    uint64_t lost_events; /* since the start */
    struct table names, sensors;
};

void scene_take(struct scene *scene, const struct item *item);
void scene_free(struct scene *scene);

/* Forgets the processes that ended before `time`. */
void scene_forget_before(struct scene *scene, uint64_t time);
/* Sends ITEM_START and the names, for a trace that starts at `time`. */
void scene_introduce(struct scene *scene, uint64_t time, struct sink *sink);
/* Sends each sensor's last reading, as of `time`. */
void scene_repeat_sensors(struct scene *scene, uint64_t time, struct sink *sink);

/* By the wall clock as it is set now. */
uint64_t wall_clock_of(uint64_t time);
