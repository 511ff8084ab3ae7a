#include "app/service/alarm.h"

#include <inttypes.h>

#include "lib/base/memory.h"
#include "lib/base/units.h"

const char *const trigger_names[TRIGGER_COUNT] = {
    [TRIGGER_SLOW] = "slow",       [TRIGGER_STUCK] = "stuck",   [TRIGGER_ERROR] = "error",
    [TRIGGER_TIMEOUT] = "timeout", [TRIGGER_SILENT] = "silent", [TRIGGER_DEATH] = "death",
    [TRIGGER_DUMP] = "dump",
};

static void describe(char **text, const struct alarm *alarm)
{
    struct short_text value = format_time(alarm->value_ns), limit = format_time(alarm->limit_ns);

    if (alarm->trigger == TRIGGER_SLOW)
        text_append(text, " was slow: %s, over %s", value.text, limit.text);
    else if (alarm->trigger == TRIGGER_STUCK)
        text_append(text, " is stuck: in flight for %s, over %s", value.text, limit.text);
    else if (alarm->trigger == TRIGGER_ERROR)
        text_append(text, " failed with %s", alarm->status);
    else if (alarm->trigger == TRIGGER_TIMEOUT)
        text_append(text, " ended in a timeout after %s", value.text);
    else if (alarm->trigger == TRIGGER_SILENT)
        text_append(text, " fell silent: no task for %s", value.text);
    else
        text_append(text, " lost its process, which died with %s in flight",
                    format_counted(alarm->tasks_in_flight, "task", "tasks").text);
}

char *alarm_text(const struct alarm *alarm)
{
    if (alarm->trigger == TRIGGER_DUMP)
        return copy_text("a dump was asked for");

    char *text = copy_text(alarm->model);
    if (alarm->task_id != NO_TASK)
        text_append(&text, " #%" PRId64, alarm->task_id);
    text_append(&text, " (pid %u)", alarm->pid);
    describe(&text, alarm);
    if (alarm->usual_ns)
        text_append(&text, " (usual %s)", format_time(alarm->usual_ns).text);
    if (alarm->cause)
        text_append(&text, "; cause: %s", alarm->cause);
    return text;
}
