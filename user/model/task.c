#include "model/task.h"

#include <string.h>

const char *const pairing_names[] = {
    [PAIRING_NONE] = "none",
    [PAIRING_ORDER] = "order",
    [PAIRING_INPUT] = "input",
    [PAIRING_EXACT] = "exact",
};

const char *const part_names[] = {
    [PART_BPU] = "bpu",       [PART_CPU] = "cpu",           [PART_QUEUE] = "queue",
    [PART_PICKUP] = "pickup", [PART_SCHEDULE] = "schedule",
};

bool task_is_cut(const struct task *task)
{
    return !task->model && strcmp(task->status, STATUS_PARTIAL) == 0 &&
           (!task->start || task->result || task->release);
}
