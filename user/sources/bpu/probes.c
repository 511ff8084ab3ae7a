#include "sources/bpu/probes.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/names.h"
#include "lib/base/text.h"

/* A user's operator lies in another namespace, and is mangled a little differently. */
#define FORWARD "_ZN*7ForwardERKSt6vectorIP*7NDArray*"

const struct role_row role_rows[] = {
    {ROLE_DNN1, "libdnn", "hbDNNInfer", 0, NULL},
    {ROLE_HBRT, "libhbrt", "hbrtRiStart", ROLE_DNN1, "FCs cannot be paired with tasks by their input"},
    {ROLE_CNN_INTF, "libcnn_intf", "hb_bpu_core_set_fc_group", ROLE_DNN1, "FCs and BPU time are not shown"},
    {ROLE_OPERATORS, NULL, FORWARD, ROLE_DNN1, "CPU operators are not shown, and count as scheduling"},
    {ROLE_UCP_DNN, "libdnn", "hbDNNInferV2", 0, NULL},
    {ROLE_UCP, "libhbucp", "hbUCPSubmitTask", ROLE_UCP_DNN, "tasks have no results"},
    {ROLE_LIBBPU, "libbpu", "hb_bpu_core_process", ROLE_UCP_DNN, "hand-over times are a little late"},
};
const size_t role_row_count = COUNT_OF(role_rows);

/* clang-format off */
#define ARG(n)              {WANT_ARGUMENT, n, false, 0, {0}}
#define INT_ARG(n)          {WANT_ARGUMENT, n, true, 0, {0}}
#define AT(n, offset)       {WANT_ARGUMENT, n, false, 1, {offset}}
#define AT_AT(n, offset)    {WANT_ARGUMENT, n, false, 2, {0, offset}}
#define RESULT              {WANT_RESULT, 0, true, 0, {0}}
#define SAVED(n)            {WANT_SAVED, n, false, 0, {0}}
#define AT_SAVED(n)         {WANT_SAVED, n, false, 1, {0}}
#define ADDRESS             {WANT_ADDRESS, 0, false, 0, {0}}
#define TASK_OFFSET         {WANT_TASK_OFFSET, 0, false, 0, {0}}
#define NOTHING             {0}

#define BYTES(size, ...)    .data = __VA_ARGS__, .data_kind = DATA_BYTES, .data_size = size
#define TEXT(...)           .data = __VA_ARGS__, .data_kind = DATA_TEXT
#define OBJECT(...)         .data = __VA_ARGS__, .data_kind = DATA_OBJECT

#define RETURNS_STATUS      .after = {.value = {RESULT}}
#define RETURNS_HANDLE      .after = {.value = {RESULT, AT_SAVED(1)}}
#define BOTH_LIBDNN         (ROLE_DNN1 | ROLE_UCP_DNN)
#define UCP(name)           "_ZN5hobot3ucp" name

/* Rows are attached last to first, so that a task is rarely seen to start before its end can be. */
const struct probe_row probe_rows[] = {
    /* Starting a task. */
    {ROLE_DNN1, "hbDNNInfer", AROUND_API_CALL, EVENT_INFER, "tasks are not seen to start",
     {.value = {AT(1, 0), ARG(4), AT(3, 0), AT(3, 8), ARG(5)}, .save = {ARG(1)}, BYTES(24, ARG(5))},
     RETURNS_HANDLE},
    {ROLE_DNN1, "hbDNNRoiInfer", AROUND_API_CALL, EVENT_INFER, "ROI tasks are not seen to start",
     {.value = {AT(1, 0), ARG(6), AT(3, 0), AT(3, 8), ARG(7)}, .save = {ARG(1)}, BYTES(24, ARG(7))},
     RETURNS_HANDLE},
    {ROLE_DNN1, "hbDNNResize", AROUND_API_CALL, EVENT_RESIZE, NULL,
     {.value = {NOTHING, NOTHING, AT(3, 0), AT(3, 8), ARG(5)}, .save = {ARG(1)}, BYTES(8, ARG(5))},
     RETURNS_HANDLE},
    {ROLE_UCP_DNN, "hbDNNInferV2", AROUND_API_CALL, EVENT_UCP_BUILD, "tasks have no model names",
     {.value = {ARG(1), AT(1, 0), ARG(4)}, .save = {ARG(1)}},
     RETURNS_HANDLE},
    {ROLE_UCP_DNN, UCP("3dnn7DNNTask7AddTaskEPP11hbDNNTensorPKS3_PNS1_5ModelE"), ON_ENTRY, EVENT_UCP_ADD_MODEL,
     "tasks built by other calls than hbDNNInferV2 have no model names",
     .before = {.value = {ARG(1), ARG(4)}}},
    {ROLE_UCP, "hbUCPSubmitTask", AROUND_API_CALL, EVENT_UCP_SUBMIT, "tasks have no priorities",
     {.value = {ARG(1), ARG(2)}, BYTES(24, ARG(2))},
     RETURNS_STATUS},
    {ROLE_UCP, UCP("12TaskSchedule10SubmitTaskEPNS0_7UCPTaskE"), ON_ENTRY, EVENT_UCP_SCHEDULE,
     "tasks that are not inferences have no names, and are not seen if synchronous",
     .before = {.value = {ARG(2), AT(2, 0)}}},

    /* Finishing it. */
    {ROLE_DNN1, "hbDNNWaitTaskDone", AROUND_API_CALL, EVENT_WAIT, "tasks have no latency",
     {.value = {ARG(1)}}, RETURNS_STATUS},
    {ROLE_UCP, "hbUCPWaitTaskDone", AROUND_API_CALL, EVENT_WAIT, "tasks have no latency",
     {.value = {ARG(1)}}, RETURNS_STATUS},
    {ROLE_DNN1, "hbDNNReleaseTask", AROUND_API_CALL, EVENT_RELEASE, "tasks end only when their handle is reused",
     {.value = {ARG(1)}}, RETURNS_STATUS},
    {ROLE_UCP, "hbUCPReleaseTask", AROUND_API_CALL, EVENT_RELEASE, "tasks end only when their handle is reused",
     {.value = {ARG(1)}}, RETURNS_STATUS},
    {ROLE_DNN1, "hbDNNSetTaskDoneCb", ON_ENTRY, EVENT_SET_CALLBACK, "callbacks are not shown",
     .before = {.value = {ARG(1), ARG(2)}}},
    {ROLE_UCP, "hbUCPSetTaskDoneCb", ON_ENTRY, EVENT_SET_CALLBACK, "callbacks are not shown",
     .before = {.value = {ARG(1), ARG(2)}}},
    {ROLE_UCP, UCP("11UCPBaseTask7SetDoneEv"), ON_ENTRY, EVENT_UCP_TASK_DONE,
     "a task whose callback is not seen ends with its last operator",
     .before = {.value = {ARG(1)}}},
    {ROLE_UCP, UCP("11ReleaseTaskEPNS0_7UCPTaskE"), ON_ENTRY, EVENT_UCP_RELEASE,
     "a synchronous task's latency includes its release",
     .before = {.value = {ARG(1)}}},

    /* Models. */
    {BOTH_LIBDNN, "hbDNNInitializeFromFiles", AROUND_API_CALL, EVENT_MODEL_LOAD, "loading a model is not shown",
     {.save = {AT(2, 0)}},
     {.value = {RESULT}, TEXT(SAVED(1))}},
    {BOTH_LIBDNN, "hbDNNInitializeFromDDR", AROUND_API_CALL, EVENT_MODEL_LOAD, NULL,
     RETURNS_STATUS},
    /* The name is read on return: by then the runtime has touched it, so its page is resident. */
    {BOTH_LIBDNN, "hbDNNGetModelHandle", AROUND_API_CALL, EVENT_MODEL_HANDLE, "model names are guessed from memory",
     {.save = {ARG(1), ARG(3)}},
     {.value = {RESULT, AT_SAVED(1)}, TEXT(SAVED(2))}},

    /* The work of DNN 1.x. */
    {ROLE_OPERATORS, FORWARD, AROUND_FUNCTION, EVENT_OPERATOR, "CPU operators are not shown",
     .before = {.value = {ADDRESS, AT(4, 16)}}},
    {ROLE_HBRT, "hbrtRiStart", ON_ENTRY, EVENT_RI_START, "FCs cannot be paired by their input",
     .before = {.value = {INT_ARG(6), INT_ARG(7), ARG(3)}, BYTES(40, ARG(4))}},
    {ROLE_HBRT, "hbrtRiBatchStart", ON_ENTRY, EVENT_RI_START, NULL,
     .before = {.value = {INT_ARG(7), INT_ARG(8), ARG(3)}, BYTES(40, AT(4, 0))}},
    {ROLE_HBRT, "hbrtRiContinue", ON_ENTRY, EVENT_RI_CONTINUE, "the later FCs of a segment are paired by order",
     .before = {.value = {INT_ARG(3), INT_ARG(4)}}},
    /* The library's only reads and writes are the driver's, whichever of its many wrappers was called. */
    {ROLE_CNN_INTF, "write", BEFORE_CALLS_TO, EVENT_DRIVER_WRITE, "FCs and BPU time are not shown",
     .before = {.value = {INT_ARG(3)}, .data = ARG(2), .data_kind = DATA_WRITTEN_RECORDS}},
    {ROLE_CNN_INTF, "read", AROUND_CALLS_TO, EVENT_DRIVER_READ, "FCs are not seen to end",
     {.save = {ARG(2)}, .silent = true},
     {.value = {RESULT}, .data = SAVED(1), .data_kind = DATA_READ_RECORDS}},

    /* The work of UCP. */
    {ROLE_UCP, UCP("12TaskSchedule9SubmitOpsERKSt6vectorIPNS0_5UCPOpESaIS4_EE"), ON_ENTRY, EVENT_UCP_OPS_READY,
     "waiting for a core inside the runtime counts as scheduling",
     .before = {.value = {AT(2, 0), AT(2, 8), AT_AT(2, 0), AT_AT(2, 8), AT_AT(2, 16)}}},
    {ROLE_UCP, UCP("5UCPOpclEv"), AROUND_FUNCTION, EVENT_UCP_OP_START,
     "CPU operators are not shown, and count as scheduling",
     .before = {.value = {ARG(1), TASK_OFFSET}, OBJECT(ARG(1))}},
    {ROLE_LIBBPU, "hb_bpu_task_set_cb", ON_ENTRY, EVENT_UCP_OP_BOUND, "an FC's core may be wrong",
     .before = {.value = {ARG(3)}, OBJECT(ARG(3))}},
    {ROLE_LIBBPU, "hb_bpu_core_process", ON_ENTRY, EVENT_UCP_HAND_OVER, "hand-over times are a little late",
     .before = {.value = {ARG(1)}}},
    {ROLE_UCP, UCP("5FniOpEPNS0_5UCPOpE"), ON_ENTRY, EVENT_UCP_OP_DONE,
     "an FC is taken to run until its task goes on",
     .before = {.value = {ARG(1)}}},
    {ROLE_UCP, UCP("5UCPOp12SetErrorCodeEi"), ON_ENTRY, EVENT_UCP_OP_ERROR, NULL,
     .before = {.value = {ARG(1), INT_ARG(2)}}},
};

const struct probe_row callback_row = {
    .place = ON_ENTRY, .type = EVENT_CALLBACK, .before = {.value = {ARG(1), INT_ARG(2)}}};
const struct probe_row user_function_row = {
    .place = AROUND_FUNCTION, .type = EVENT_PROBE, .before = {.value = {ADDRESS}}};
const struct probe_row tail_calling_user_function_row = {
    .place = AROUND_FUNCTION, .type = EVENT_PROBE, .before = {.value = {ADDRESS, ADDRESS}}};
/* clang-format on */

const size_t probe_row_count = COUNT_OF(probe_rows);

bool has_runtime_file_name(const char *path)
{
    const char *name = basename(path);

    for (size_t i = 0; i < role_row_count; i++) {
        if (role_rows[i].library && text_starts_with(name, role_rows[i].library))
            return true;
    }
    return false;
}

const char *generation_name(unsigned roles)
{
    return roles & (ROLE_UCP | ROLE_UCP_DNN) ? "UCP" : "DNN 1.x";
}

unsigned settle_roles(unsigned roles)
{
    if (roles & (ROLE_UCP_DNN | ROLE_UCP | ROLE_LIBBPU))
        roles &= ROLE_UCP_DNN | ROLE_UCP | ROLE_LIBBPU;
    /* Linked in with the rest, its reads and writes could not be told from others. */
    if (roles & ROLE_DNN1)
        roles &= ~ROLE_CNN_INTF;
    return roles;
}

bool symbol_matches(const char *glob, const char *name)
{
    static const char wildcards[] = "*?[\\";
    size_t literal = strcspn(glob, wildcards);
    const char *piece = glob + literal + 1;

    if (!glob[literal])
        return strcmp(glob, name) == 0;
    if (strncmp(glob, name, literal) != 0)
        return false;

    /* fnmatch is slow, and a large library has 100,000 names that begin alike. */
    size_t length = strlen(name);
    return length < NAME_LENGTH_LIMIT &&
           (glob[literal] != '*' || memmem(name, length, piece, strcspn(piece, wildcards))) &&
           fnmatch(glob, name, 0) == 0;
}

bool is_same_import(const char *callee, const char *wanted)
{
    size_t length = strlen(wanted);

    if (strncmp(callee, "__", 2) == 0)
        return strncmp(callee + 2, wanted, length) == 0 && strcmp(callee + 2 + length, "_chk") == 0;
    return strcmp(callee, wanted) == 0;
}
