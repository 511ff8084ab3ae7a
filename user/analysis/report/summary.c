#include "analysis/report/state.h"

#include <stdlib.h>

#include "lib/base/units.h"

#define CORE_USERS_NAMED 6

static void add_count(char **text, uint64_t count, const char *one, const char *many)
{
    if (count)
        text_append(text, ", %s", format_counted(count, one, many).text);
}

char *summary_of_capture(const struct report *report)
{
    uint64_t timed_out = 0, cancelled = 0, failed = 0, over_deadline = 0;
    size_t processes = table_count(&report->processes);
    char *text = copy_text(format_time(report->length_ns).text);

    report_for_each_model(model, report) {
        timed_out += model->counters.by_status[KIND_TIMEOUT];
        cancelled += model->counters.by_status[KIND_CANCELLED];
        failed += model->counters.by_status[KIND_ERROR];
        over_deadline += model->over_deadline;
    }
    add_count(&text, processes, "process", processes < PROCESS_LIMIT ? "processes" : "or more processes");
    text_append(&text, ", %s", format_counted(report->tasks, "task", "tasks").text);
    add_count(&text, timed_out, "timed out", "timed out");
    add_count(&text, failed, "failed", "failed");
    add_count(&text, cancelled, "cancelled", "cancelled");
    if (report->options.deadline_ns)
        text_append(&text, ", %s over the deadline", format_count(over_deadline).text);
    text_append(&text, ", %s lost", format_counted(report->lost_events, "event", "events").text);
    add_count(&text, report->missed_processes, "process missed", "processes missed");
    return text;
}

char *summary_of_model(const struct report *report, const struct model *model)
{
    const struct core_user *core_user = cores_find_user(&report->cores, model->name);
    char *text = copy_text("");

    array_for_each(entry, &model->statuses)
        text_append(&text, "%s%s %s", *text ? ", " : "", format_count(entry->tasks).text, entry->status);
    add_count(&text, model->refused, "refused submit", "refused submits");
    add_count(&text, model->never_released, "never released", "never released");
    add_count(&text, model->blocking_releases, "blocking release", "blocking releases");
    add_count(&text, model->over_deadline, "over the deadline", "over the deadline");
    for (int core = 0; core_user && core < CORE_LIMIT; core++) {
        if (core_user->busy_ns[core])
            text_append(&text, "; %s of core %d",
                        format_percent(report_share(report, core_user->busy_ns[core])).text, core);
    }
    return text;
}

char *summary_of_core(const struct report *report, int core)
{
    struct core_shares shares = report_core_shares(report, core);
    char *text = format_text("%s busy", format_percent(shares.busy).text);
    double rest = shares.busy;
    size_t named = 0;

    array_for_each(entry, &report->cores.core_users) {
        const struct core_user *core_user = *entry;
        double share = report_share(report, core_user->busy_ns[core]);

        if (!core_user->busy_ns[core] || named++ >= CORE_USERS_NAMED)
            continue;
        text_append(&text, " %c %s", named == 1 ? '=' : '+', core_user->name);
        if (core_user->pid && !table_get(&report->processes, 0, core_user->pid))
            text_append(&text, " (pid %u)", core_user->pid);
        text_append(&text, " %s", format_percent(share).text);
        rest -= share;
    }
    if (named > CORE_USERS_NAMED)
        text_append(&text, " + others %s", format_percent(MAX(0, rest)).text);
    text_append(&text, "; idle: %s work waiting, %s nothing submitted",
                format_percent(shares.idle_with_work).text, format_percent(shares.idle_without_work).text);
    return text;
}

static struct short_text time_text(const struct report *report, uint64_t time, uint64_t wall_clock_ns)
{
    struct short_text result;

    if (wall_clock_ns)
        return format_time_of_day(wall_clock_ns);
    snprintf(result.text, sizeof(result.text), "+%.3f s",
             (double)elapsed(report->first.time, time) / NS_PER_S);
    return result;
}

struct short_text incident_time(const struct report *report, const struct incident *incident)
{
    return time_text(report, incident->culprit.time, incident->wall_clock_ns);
}

static void add_clock(char **text, const struct report *report, enum sensor_kind kind)
{
    const struct sensor *steady = NULL;

    array_for_each(entry, &report->sensors.list) {
        const struct clock_fall *fall = &(*entry)->deepest_fall;

        if ((*entry)->kind != kind || !(*entry)->selected)
            continue;
        steady = *entry;
        if (fall->sensor) {
            char *words = clock_fall_text(fall);

            text_append(text, "%s%s at %s", *text ? "; " : "", words,
                        time_text(report, fall->time, fall->wall_clock_ns).text);
            free(words);
            return;
        }
    }
    if (steady && kind == SENSOR_BPU_CLOCK)
        text_append(text, "%sthe BPU clock did not fall", *text ? "; " : "");
}

char *summary_of_board(const struct report *report)
{
    double coolest = 0, hottest = 0;
    bool measured = false;
    char *text = NULL;

    array_for_each(sensor, &report->sensors.list) {
        if ((*sensor)->kind != SENSOR_TEMPERATURE || !(*sensor)->selected)
            continue;
        coolest = measured ? MIN(coolest, (*sensor)->min) : (*sensor)->min;
        hottest = measured ? MAX(hottest, (*sensor)->max) : (*sensor)->max;
        measured = true;
    }
    if (measured)
        text_append(&text, "%.0f to %.0f C", coolest, hottest);
    for (enum sensor_kind kind = SENSOR_BPU_CLOCK; kind <= SENSOR_CPU_CLOCK; kind++)
        add_clock(&text, report, kind);
    return text;
}
