/* In both logs, `tid` is the task. */
#include "formats/vendor_log/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "lib/base/memory.h"

static struct log_event begin_event(const struct fields *fields)
{
    return (struct log_event){
        .phase = event_phase(fields),
        .core = NO_CORE,
        .pid = field_integer(fields, FIELD_PID, 0),
        .id = field_integer(fields, FIELD_TID, 0),
        .time = event_time(fields),
        .model = field_text(fields, ARG_DESC),
        .has_request = has_field(fields, ARG_PRIORITY),
        .priority = field_integer(fields, ARG_PRIORITY, 0),
        .custom_id = field_integer(fields, ARG_CUSTOM_ID, 0),
        .core_id = field_integer(fields, ARG_CORE_ID, 0),
        .estimate_ns = field_time(fields, ARG_VENDOR_ESTIMATE),
    };
}

static void add_event(struct record_window *window, const struct log_event *event)
{
    window_add(window, RECORD_LOG_EVENT, event->time, log_event_rank(event), event, sizeof(*event));
}

bool is_dnn1_event(const struct fields *fields)
{
    return has_field(fields, ARG_DNN1_SUBMIT) || has_field(fields, ARG_DNN1_CORE);
}

/* 1 is core 0 and 2 is core 1. Where neither the core used nor the one asked for is told, there is one. */
static int dnn1_core(const struct fields *fields)
{
    int64_t core = field_integer(fields, ARG_DNN1_CORE, 0);

    core = core ? core : field_integer(fields, ARG_CORE_ID, 0);
    return core >= 1 && core <= CORE_LIMIT ? core - 1 : NO_CORE;
}

static void read_dnn1_slice(struct record_window *window, const struct fields *fields, struct log_event event)
{
    bool is_fc = field_contains(fields, FIELD_NAME, "ExecuteFC");
    uint64_t fc_end = field_time(fields, ARG_DNN1_FC_END);

    event.kind = is_fc ? LOG_FC : LOG_OPERATOR;
    event.name = is_fc ? NULL : field_text(fields, FIELD_NAME);
    if (event.phase == 'X') {
        event.phase = 'B';
        add_event(window, &event);
        event.phase = 'E';
        event.time += field_time(fields, FIELD_DURATION);
    }
    if (is_fc && event.phase == 'E') {
        event.kind = LOG_FC_DONE;
        if (event.handed_over && fc_end > event.handed_over && fc_end < event.time)
            event.time = fc_end;
    }
    if (event.phase == 'B' || event.phase == 'E')
        add_event(window, &event);
}

/* Even with no ExecuteFC in the log, the release tells when the last FC was handed over and ended. */
static void read_dnn1_release(struct record_window *window, const struct fields *fields,
                              struct log_event event)
{
    event.kind = LOG_RELEASE;
    event.phase = 'E';
    add_event(window, &event);

    uint64_t fc_end = field_time(fields, ARG_DNN1_FC_END);
    if (event.handed_over && fc_end >= event.handed_over && fc_end <= event.time) {
        event.kind = LOG_WHOLE_FC;
        event.time = fc_end;
        add_event(window, &event);
    }
}

bool dnn1_read_event(struct record_window *window, const struct fields *fields)
{
    struct log_event event = begin_event(fields);
    bool is_submit = field_is(fields, FIELD_NAME, "TaskSubmit");

    event.is_vague = !is_dnn1_event(fields);
    event.id = field_integer(fields, ARG_TASK_ID, event.id);
    event.core = dnn1_core(fields);
    event.submitted = field_time(fields, ARG_DNN1_SUBMIT);
    event.handed_over = field_time(fields, ARG_DNN1_FC_BEGIN);
    event.done = field_time(fields, ARG_DNN1_FINISH);
    if (is_submit || field_is(fields, FIELD_NAME, "UserCallWait")) {
        event.kind = is_submit ? LOG_SUBMIT : LOG_WAIT;
        event.phase = event.phase == 'E' ? 'E' : 'B';
        add_event(window, &event);
    } else if (field_is(fields, FIELD_NAME, "TaskRelease") && event.phase != 'B') {
        read_dnn1_release(window, fields, event);
    } else {
        read_dnn1_slice(window, fields, event);
    }
    return !event.is_vague;
}

static bool classify_ucp(const struct fields *fields, enum log_event_kind *kind)
{
    /* The first that is part of the name; the last stands for hbDNNInferV2 and whatever else builds a task.
     */
    static const struct {
        const char *name;
        enum log_event_kind kind;
    } kinds[] = {
        {"::Wait", LOG_WAIT},
        {"OpInfer", LOG_OPERATOR},
        {"hbUCPSubmitTask", LOG_SUBMIT},
        {"hbUCPReleaseTask", LOG_RELEASE},
        {"SubmitOp", LOG_READY},
        {"OpFnish", LOG_FC_DONE},
        {"OpFinish", LOG_FC_DONE},
        {"TaskSetDone", LOG_DONE},
        {"hbUCPWaitTaskDone", LOG_WAIT},
        {"hbDNNInitialize", LOG_LOAD},
        {"hb", LOG_BUILD},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        *kind = kinds[i].kind;
        if (field_contains(fields, FIELD_NAME, kinds[i].name))
            return true;
    }
    return false;
}

bool ucp_read_event(struct record_window *window, const struct fields *fields)
{
    struct log_event event = begin_event(fields);
    int64_t core = field_integer(fields, ARG_CORE, NO_CORE);
    bool on_bpu = field_contains(fields, ARG_UCP_OP_TYPE, "Bpu");

    if (!classify_ucp(fields, &event.kind))
        return false;
    event.is_ucp = true;
    event.thread = field_integer(fields, ARG_UCP_THREAD, 0);
    event.core = core >= 0 && core < CORE_LIMIT ? core : NO_CORE;
    event.handle = field_integer(fields, ARG_UCP_HANDLE, 0);
    if (event.kind == LOG_OPERATOR && on_bpu)
        event.kind = LOG_FC;
    else if (event.kind == LOG_OPERATOR)
        event.name = field_text(fields, ARG_UCP_OP_TYPE);
    if (event.kind != LOG_FC_DONE || on_bpu || !has_field(fields, ARG_UCP_OP_TYPE))
        add_event(window, &event);
    return true;
}

#define PROCESS_LIMIT 1024
#define ALIAS_LIMIT 99
#define FIRST_TASKS 16
#define DISORDER_NS NS_PER_S
#define STEP_BACK_NS (20 * NS_PER_MS)
#define PREFIX_LIMIT 256
/* Reading a date is slow, so in a long log only some are read. */
#define FIRST_LINES 50000
#define THEN_ONE_IN 64
#define DAY_S 86400
#define LAST_YEAR 2100

struct first_task {
    int64_t id;
    uint64_t time;
    const char *model;
    enum log_event_kind kind; /* of its first event */
    bool has_run;
};

struct logged_process {
    uint32_t pid, alias;
    uint64_t first_time, last_time, openings, steps_back;
    size_t task_count;
    struct first_task tasks[FIRST_TASKS];
};

static struct logged_process *process_for(struct pids *pids, uint32_t pid)
{
    struct logged_process *process = pids->latest;

    if (!process || process->pid != pid)
        process = table_get(&pids->processes, 0, pid);
    if (!process && table_count(&pids->processes) < PROCESS_LIMIT) {
        table_put(&pids->processes, 0, pid, process = allocate(sizeof(*process)));
        process->pid = pid;
    }
    return pids->latest = process;
}

static struct first_task *first_task_of(struct logged_process *process, int64_t id)
{
    for (size_t i = 0; i < process->task_count; i++) {
        if (process->tasks[i].id == id)
            return &process->tasks[i];
    }
    return NULL;
}

static bool opens_task(const struct log_event *event)
{
    return event->phase == 'B' && event->kind <= LOG_SUBMIT && !event->is_vague;
}

static bool starts_again(const struct logged_process *process, const struct first_task *task,
                         const struct log_event *event)
{
    bool is_copy = event->time == task->time && event->model == task->model;
    /* In a shuffled file, the place of a line tells nothing. */
    bool is_in_order = process->steps_back <= process->openings / 3;
    uint64_t disorder = MIN(DISORDER_NS, elapsed(process->first_time, process->last_time) / 2);

    /* One process may use a number again, but then the time goes on. Only a new one loads under an old
     * number. */
    return task->has_run && event->kind == task->kind && !is_copy && is_in_order &&
           (event->kind == LOG_LOAD || elapsed(event->time, process->last_time) > disorder);
}

void pids_assign(struct pids *pids, struct log_event *event)
{
    struct logged_process *process = process_for(pids, event->pid);

    if (!process)
        return;

    bool opens = opens_task(event), has_run = event->kind == LOG_DONE || event->kind == LOG_RELEASE ||
                                              (event->kind == LOG_LOAD && !opens);
    struct first_task *task = opens || has_run ? first_task_of(process, event->id) : NULL;
    if (opens && task && process->alias < ALIAS_LIMIT && starts_again(process, task, event)) {
        *process = (struct logged_process){.pid = process->pid, .alias = process->alias + 1};
        pids->shared_pid = process->pid;
        task = NULL;
    }
    if (opens && !task && process->task_count < FIRST_TASKS)
        process->tasks[process->task_count++] =
            (struct first_task){event->id, event->time, event->model, event->kind, false};
    else if (has_run && task)
        task->has_run = true;
    if (opens) {
        process->first_time = process->openings++ ? process->first_time : event->time;
        process->steps_back += elapsed(event->time, process->last_time) > STEP_BACK_NS;
    }
    process->last_time = MAX(process->last_time, event->time);
    event->pid += process->alias * PID_ALIAS_STEP;
}

/* UCP writes [12-25][04:00:04:465], and DNN 1.x (2023-03-22,14:25:07.151.520). */
static bool parse_date(const char *text, struct tm *date, int *milliseconds)
{
    *date = (struct tm){0};
    if (text[0] == '[' && strnlen(text, 4) == 4 && text[3] == '-')
        return sscanf(text, "[%2d-%2d][%2d:%2d:%2d:%3d", &date->tm_mon, &date->tm_mday, &date->tm_hour,
                      &date->tm_min, &date->tm_sec, milliseconds) == 6;
    return text[0] == '(' &&
           sscanf(text, "(%4d-%2d-%2d,%2d:%2d:%2d.%3d", &date->tm_year, &date->tm_mon, &date->tm_mday,
                  &date->tm_hour, &date->tm_min, &date->tm_sec, milliseconds) == 7;
}

/* A date without a year is the latest such that has come. */
static time_t seconds_of(struct tm date)
{
    time_t tomorrow = time(NULL) + DAY_S;
    struct tm limit;

    gmtime_r(&tomorrow, &limit);
    date.tm_mon--;
    if (date.tm_year)
        date.tm_year = MIN(date.tm_year, LAST_YEAR) - 1900;
    else
        date.tm_year = limit.tm_year - (date.tm_mon * 32 + date.tm_mday > limit.tm_mon * 32 + limit.tm_mday);
    return timegm(&date);
}

void log_clock_learn(struct log_clock *clock, struct token prefix, uint64_t time)
{
    if (++clock->lines > FIRST_LINES && clock->lines % THEN_ONE_IN)
        return;

    const char *end = prefix.text + prefix.length, *line_end = memrchr(prefix.text, '\n', prefix.length);
    size_t length = MIN(end - (line_end ? line_end : prefix.text), PREFIX_LIMIT);
    char line[PREFIX_LIMIT + 1];
    struct tm date;
    int milliseconds;

    *(char *)mempcpy(line, end - length, length) = '\0';
    for (const char *text = line; (text = strpbrk(text, "[(")); text++) {
        time_t seconds = parse_date(text, &date, &milliseconds) ? seconds_of(date) : 0;

        if (seconds <= 0)
            continue;

        /* A line is written some time after its event, so the least difference is the truest. */
        int64_t offset_ns = seconds * NS_PER_S + milliseconds * NS_PER_MS - time;
        clock->offset_ns = clock->known ? MIN(clock->offset_ns, offset_ns) : offset_ns;
        clock->known = true;
        return;
    }
}

uint64_t log_clock_at(const struct log_clock *clock, uint64_t time)
{
    uint64_t local_ns = time + clock->offset_ns;
    time_t seconds = local_ns / NS_PER_S;
    struct tm date;

    if (!clock->known || (int64_t)local_ns < 0)
        return 0;
    gmtime_r(&seconds, &date);
    date.tm_isdst = -1;
    seconds = mktime(&date);
    return seconds > 0 ? seconds * NS_PER_S + local_ns % NS_PER_S : 0;
}
