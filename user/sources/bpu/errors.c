#include "sources/bpu/errors.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/names.h"

static const struct {
    int32_t first; /* the rest count down from it */
    const char *names[16];
} families[] = {
    {-6000001,
     {"INVALID_ARGUMENT", "INVALID_MODEL", "MODEL_NUMBER_EXCEED_LIMIT", "INVALID_PACKED_DNN_HANDLE",
      "INVALID_DNN_HANDLE", "CAN_NOT_OPEN_FILE", "OUT_OF_MEMORY", "TIMEOUT", "TASK_NUM_EXCEED_LIMIT",
      "TASK_BATCH_SIZE_EXCEED_LIMIT", "INVALID_TASK_HANDLE", "RUN_TASK_FAILED", "MODEL_IS_RUNNING",
      "INCOMPATIBLE_MODEL", "API_USE_ERROR", "MULTI_PROGRESS_USE_ERROR"}},
    {-100001, {"INVALID_ARGUMENT", "API_USE_ERROR", "INIT_FAILED", "UNKNOWN_ERROR"}},
    {-200001, {"TASK_NUMBER_EXCEED_LIMIT", "TASK_TIMEOUT", "TASK_RUN_FAILED", "TASK_HANDLE_INVALID"}},
    {-300001, {"OP_NUMBER_EXCEED_LIMIT", "OP_NOT_REGISTER", "OP_CMD_UNAVAILABLE"}},
    {-400001,
     {"MEM_ALLOC_FAIL", "MEM_FREE_FAIL", "MEM_FLUSH_FAIL", "MEM_INVALIDATE_FAIL", "MEM_IS_INVALID",
      "MEM_MAP_FAIL", "MEM_UNMAP_FAIL"}},
    {-500001, {"FILE_OPEN_FAILED"}},
    {-600001, {"MODEL_NUMBER_EXCEED_LIMIT", "MODEL_INVALID", "MODEL_IS_INUSE", "MODEL_INCOMPATIBLE"}},
};

const char *error_name(int32_t status)
{
    char text[32];

    if (status == 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        uint64_t index = (int64_t)families[i].first - status;

        if (index < COUNT_OF(families[i].names) && families[i].names[index])
            return families[i].names[index];
    }
    snprintf(text, sizeof(text), "ERROR_%d", status);
    return name_from(text);
}

bool error_is_timeout(int32_t status)
{
    return status != 0 && strstr(error_name(status), "TIMEOUT");
}

bool error_is_misuse(int32_t status)
{
    const char *name = status ? error_name(status) : "";

    return strstr(name, "HANDLE") || strcmp(name, "INVALID_ARGUMENT") == 0 ||
           strcmp(name, "API_USE_ERROR") == 0;
}
