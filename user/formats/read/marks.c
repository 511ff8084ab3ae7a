/* The events of the vendor's two logs, as marks. In both, `tid` is the task. */
#include "formats/read/events.h"

static struct mark begin_mark(const struct fields *fields)
{
    return (struct mark){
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

static void add_mark(struct window *window, const struct mark *mark)
{
    window_add(window, RECORD_MARK, mark->time, mark_rank(mark), mark, sizeof(*mark));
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

static void read_dnn1_slice(struct window *window, const struct fields *fields, struct mark mark)
{
    bool is_fc = field_contains(fields, FIELD_NAME, "ExecuteFC");
    uint64_t fc_end = field_time(fields, ARG_DNN1_FC_END);

    mark.kind = is_fc ? MARK_FC : MARK_OPERATOR;
    mark.name = is_fc ? NULL : field_text(fields, FIELD_NAME);
    if (mark.phase == 'X') {
        mark.phase = 'B';
        add_mark(window, &mark);
        mark.phase = 'E';
        mark.time += field_time(fields, FIELD_DURATION);
    }
    if (is_fc && mark.phase == 'E') {
        mark.kind = MARK_FC_DONE;
        if (mark.handed_over && fc_end > mark.handed_over && fc_end < mark.time)
            mark.time = fc_end;
    }
    if (mark.phase == 'B' || mark.phase == 'E')
        add_mark(window, &mark);
}

/* Even with no ExecuteFC in the log, the release tells when the last FC was handed over and ended. */
static void read_dnn1_release(struct window *window, const struct fields *fields, struct mark mark)
{
    mark.kind = MARK_RELEASE;
    mark.phase = 'E';
    add_mark(window, &mark);

    uint64_t fc_end = field_time(fields, ARG_DNN1_FC_END);
    if (mark.handed_over && fc_end >= mark.handed_over && fc_end <= mark.time) {
        mark.kind = MARK_WHOLE_FC;
        mark.time = fc_end;
        add_mark(window, &mark);
    }
}

bool dnn1_read_event(struct window *window, const struct fields *fields)
{
    struct mark mark = begin_mark(fields);
    bool is_submit = field_is(fields, FIELD_NAME, "TaskSubmit");

    mark.is_vague = !is_dnn1_event(fields);
    mark.id = field_integer(fields, ARG_TASK_ID, mark.id);
    mark.core = dnn1_core(fields);
    mark.submitted = field_time(fields, ARG_DNN1_SUBMIT);
    mark.handed_over = field_time(fields, ARG_DNN1_FC_BEGIN);
    mark.done = field_time(fields, ARG_DNN1_FINISH);
    if (is_submit || field_is(fields, FIELD_NAME, "UserCallWait")) {
        mark.kind = is_submit ? MARK_SUBMIT : MARK_WAIT;
        mark.phase = mark.phase == 'E' ? 'E' : 'B';
        add_mark(window, &mark);
    } else if (field_is(fields, FIELD_NAME, "TaskRelease") && mark.phase != 'B') {
        read_dnn1_release(window, fields, mark);
    } else {
        read_dnn1_slice(window, fields, mark);
    }
    return !mark.is_vague;
}

static bool classify_ucp(const struct fields *fields, enum mark_kind *kind)
{
    /* The first that is part of the name; the last stands for hbDNNInferV2 and whatever else builds a task.
     */
    static const struct {
        const char *name;
        enum mark_kind kind;
    } kinds[] = {
        {"::Wait", MARK_WAIT},
        {"OpInfer", MARK_OPERATOR},
        {"hbUCPSubmitTask", MARK_SUBMIT},
        {"hbUCPReleaseTask", MARK_RELEASE},
        {"SubmitOp", MARK_READY},
        {"OpFnish", MARK_FC_DONE},
        {"OpFinish", MARK_FC_DONE},
        {"TaskSetDone", MARK_DONE},
        {"hbUCPWaitTaskDone", MARK_WAIT},
        {"hbDNNInitialize", MARK_LOAD},
        {"hb", MARK_BUILD},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        *kind = kinds[i].kind;
        if (field_contains(fields, FIELD_NAME, kinds[i].name))
            return true;
    }
    return false;
}

bool ucp_read_event(struct window *window, const struct fields *fields)
{
    struct mark mark = begin_mark(fields);
    int64_t core = field_integer(fields, ARG_CORE, NO_CORE);
    bool on_bpu = field_contains(fields, ARG_UCP_OP_TYPE, "Bpu");

    if (!classify_ucp(fields, &mark.kind))
        return false;
    mark.is_ucp = true;
    mark.thread = field_integer(fields, ARG_UCP_THREAD, 0);
    mark.core = core >= 0 && core < CORE_LIMIT ? core : NO_CORE;
    mark.handle = field_integer(fields, ARG_UCP_HANDLE, 0);
    if (mark.kind == MARK_OPERATOR && on_bpu)
        mark.kind = MARK_FC;
    else if (mark.kind == MARK_OPERATOR)
        mark.name = field_text(fields, ARG_UCP_OP_TYPE);
    if (mark.kind != MARK_FC_DONE || on_bpu || !has_field(fields, ARG_UCP_OP_TYPE))
        add_mark(window, &mark);
    return true;
}
