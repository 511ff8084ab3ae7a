#include "analysis/incidents/drift.h"

void detector_check_drift(struct detector *detector, struct model *model)
{
    const struct trend *trend = &model->trend;
    struct drift drift;

    if (!trend_find_drift(trend, &drift))
        return;
    /* No task may join this incident. */
    detector_catch_up(detector, UINT64_MAX);

    const struct past_task *last = history_find(&detector->history, trend->last_pid, trend->last_id);
    struct past_task forgotten = {.model = model,
                                  .status = STATUS_OK,
                                  .id = trend->last_id,
                                  .pid = trend->last_pid,
                                  .span = trend->last_task};
    struct anomaly anomaly = {
        .task = last && last->model == model ? *last : forgotten,
        .cause = CAUSE_DRIFT,
        .window = trend->last_task,
        .time = trend->last_task.from,
        .value_ns = drift.latency_to_ns,
        .usual_ns = drift.latency_from_ns,
        .part_ns = drift.to_ns,
        .usual_part_ns = drift.from_ns,
        .excess_ns = drift.to_ns - drift.from_ns,
        .core = NO_CORE,
        .drift_value = drift.value,
        .drift_length_ns = drift.length_ns,
    };

    incidents_open(&detector->incidents, &anomaly);
}
