/* Checks tasks, models and processes against the rules, as they come, and raises alarms. */
#pragma once

#include "app/service/alarm.h"
#include "app/service/settings.h"
#include "app/service/stall_watch.h"
#include "model/frame.h"

/* Sends an ITEM_TASK for each task that has not ended yet, as decoder_show_live_tasks(). */
struct live_tasks {
    void (*show)(void *context, struct sink *sink);
    void *context;
    /*
     * As joiner_show_held(); may be NULL. Without those stages, a trace would end in one long frame that
     * has all the remaining tasks.
     */
    void (*show_stages)(void *context, struct sink *sink);
};

/* `settings` and `watch` must outlive them. */
struct triggers *triggers_new(const struct settings *settings, const struct stall_watch *watch,
                              alarm_handler *raise, void *context);
void triggers_free(struct triggers *triggers);

void triggers_take(struct triggers *triggers, const struct item *item);
/* Returns whether it is late. */
bool triggers_take_frame(struct triggers *triggers, const struct frame *frame);
/* Looks for what produces no item: tasks that are stuck, and models that are silent. */
void triggers_check(struct triggers *triggers, uint64_t now, const struct live_tasks *live);
/* After the settings have changed. The baselines are kept. */
void triggers_reload(struct triggers *triggers);
