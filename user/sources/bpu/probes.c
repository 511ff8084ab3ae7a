/* The probes on both generations of the runtime. A library is known by its symbols, not by its name. */
#include "sources/bpu/bpu.h"
#include "sources/bpu/events.h"

enum role {
    ROLE_DNN1 = 1 << 0,
    ROLE_HBRT = 1 << 1,
    ROLE_CNN_INTF = 1 << 2,
    ROLE_OPERATORS = 1 << 3,
    ROLE_UCP_DNN = 1 << 4,
    ROLE_UCP = 1 << 5,
    ROLE_LIBBPU = 1 << 6,
};

/* clang-format off */
#define RETURNS_STATUS      .after = {.value = {RESULT}}
#define RETURNS_HANDLE      .after = {.value = {RESULT, AT_SAVED(1)}}
#define BOTH_LIBDNN         (ROLE_DNN1 | ROLE_UCP_DNN)
#define ANY_UCP             (ROLE_UCP_DNN | ROLE_UCP | ROLE_LIBBPU)
#define UCP(name)           "_ZN5hobot3ucp" name
/* A user's operator lies in another namespace, and is mangled a little differently. */
#define FORWARD             "_ZN*7ForwardERKSt6vectorIP*7NDArray*"

static const struct library_row libraries[] = {
    {ROLE_DNN1, "libdnn", "hbDNNInfer", .excluded_by = ANY_UCP, .runtime = "DNN 1.x"},
    {ROLE_HBRT, "libhbrt", "hbrtRiStart", .excluded_by = ANY_UCP,
     .needed_by = ROLE_DNN1, .lacking = "FCs cannot be paired with tasks by their input"},
    /* If it is linked into libdnn, its reads and writes cannot be told from others. */
    {ROLE_CNN_INTF, "libcnn_intf", "hb_bpu_core_set_fc_group", .excluded_by = ANY_UCP | ROLE_DNN1,
     .needed_by = ROLE_DNN1, .lacking = "FCs and BPU time are not shown"},
    {ROLE_OPERATORS, NULL, FORWARD, .excluded_by = ANY_UCP, .title = "exported CPU operators", .is_plugin = true,
     .needed_by = ROLE_DNN1, .lacking = "CPU operators are not shown, and count as scheduling"},
    {ROLE_UCP_DNN, "libdnn", "hbDNNInferV2", .runtime = "UCP"},
    {ROLE_UCP, "libhbucp", "hbUCPSubmitTask", .runtime = "UCP",
     .needed_by = ROLE_UCP_DNN, .lacking = "tasks have no results"},
    {ROLE_LIBBPU, "libbpu", "hb_bpu_core_process",
     .needed_by = ROLE_UCP_DNN, .lacking = "hand-over times are a little late"},
};

static const struct probe_row callback_row = {
    .place = ON_ENTRY, .type = EVENT_CALLBACK, .before = {.value = {ARG(1), INT_ARG(2)}}};

/* Rows are attached last to first, so that a task is rarely seen to start before its end can be. */
static const struct probe_row rows[] = {
    /* Starting a task. */
    {ROLE_DNN1, "hbDNNInfer", AROUND_API_CALL, EVENT_INFER, "tasks are not seen to start",
     {.value = {AT(1, 0), ARG(4), AT(3, 0), AT(3, 8), ARG(5)}, .save = {ARG(1)}, BYTES(24, ARG(5))},
     RETURNS_HANDLE, .traits = TRAIT_STARTS_WORK},
    {ROLE_DNN1, "hbDNNRoiInfer", AROUND_API_CALL, EVENT_INFER, "ROI tasks are not seen to start",
     {.value = {AT(1, 0), ARG(6), AT(3, 0), AT(3, 8), ARG(7)}, .save = {ARG(1)}, BYTES(24, ARG(7))},
     RETURNS_HANDLE, .traits = TRAIT_STARTS_WORK},
    {ROLE_DNN1, "hbDNNResize", AROUND_API_CALL, EVENT_RESIZE, NULL,
     {.value = {NOTHING, NOTHING, AT(3, 0), AT(3, 8), ARG(5)}, .save = {ARG(1)}, BYTES(8, ARG(5))},
     RETURNS_HANDLE},
    {ROLE_UCP_DNN, "hbDNNInferV2", AROUND_API_CALL, EVENT_UCP_BUILD, "tasks have no model names",
     {.value = {ARG(1), AT(1, 0), ARG(4), AT(3, 0), AT(3, 8)}, .save = {ARG(1)}},
     RETURNS_HANDLE, .traits = TRAIT_STARTS_WORK},
    {ROLE_UCP_DNN, UCP("3dnn7DNNTask7AddTaskEPP11hbDNNTensorPKS3_PNS1_5ModelE"), ON_ENTRY, EVENT_UCP_ADD_MODEL,
     "tasks built by other calls than hbDNNInferV2 have no model names",
     .before = {.value = {ARG(1), ARG(4)}}},
    {ROLE_UCP, "hbUCPSubmitTask", AROUND_API_CALL, EVENT_UCP_SUBMIT, "tasks have no priorities",
     {.value = {ARG(1), ARG(2)}, BYTES(24, ARG(2))},
     RETURNS_STATUS, .traits = TRAIT_STARTS_WORK},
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
     .before = {.value = {ARG(1), ARG(2)}}, .callback_argument = 2, .callback = &callback_row},
    {ROLE_UCP, "hbUCPSetTaskDoneCb", ON_ENTRY, EVENT_SET_CALLBACK, "callbacks are not shown",
     .before = {.value = {ARG(1), ARG(2)}}, .callback_argument = 2, .callback = &callback_row},
    {ROLE_UCP, UCP("11UCPBaseTask7SetDoneEv"), ON_ENTRY, EVENT_UCP_TASK_DONE,
     "a task whose callback is not seen ends with its last operator",
     .before = {.value = {ARG(1)}}},
    {ROLE_UCP, UCP("11ReleaseTaskEPNS0_7UCPTaskE"), ON_ENTRY, EVENT_UCP_RELEASE,
     "a synchronous task's latency includes its release",
     .before = {.value = {ARG(1)}}},

    /* Models. */
    {BOTH_LIBDNN, "hbDNNInitializeFromFiles", AROUND_API_CALL, EVENT_MODEL_LOAD, "loading a model is not shown",
     {.save = {AT(2, 0)}},
     .after = {.value = {RESULT}, TEXT(SAVED(1))}},
    {BOTH_LIBDNN, "hbDNNInitializeFromDDR", AROUND_API_CALL, EVENT_MODEL_LOAD, NULL,
     RETURNS_STATUS},
    /* The name is read on return: by then the runtime has touched it, so its page is resident. */
    {BOTH_LIBDNN, "hbDNNGetModelHandle", AROUND_API_CALL, EVENT_MODEL_HANDLE, "model names are guessed from memory",
     {.save = {ARG(1), ARG(3)}},
     .after = {.value = {RESULT, AT_SAVED(1)}, TEXT(SAVED(2))}},

    /* The work of DNN 1.x. */
    {ROLE_OPERATORS, FORWARD, AROUND_FUNCTION, EVENT_OPERATOR, "CPU operators are not shown",
     .before = {.value = {ADDRESS, AT(4, 16)}}, .noun = "CPU operator"},
    {ROLE_HBRT, "hbrtRiStart", ON_ENTRY, EVENT_RI_START, "FCs cannot be paired by their input",
     .before = {.value = {INT_ARG(6), INT_ARG(7), ARG(3)}, BYTES(40, ARG(4))}, .traits = TRAIT_STARTS_WORK},
    {ROLE_HBRT, "hbrtRiBatchStart", ON_ENTRY, EVENT_RI_START, NULL,
     .before = {.value = {INT_ARG(7), INT_ARG(8), ARG(3)}, BYTES(40, AT(4, 0))}, .traits = TRAIT_STARTS_WORK},
    {ROLE_HBRT, "hbrtRiContinue", ON_ENTRY, EVENT_RI_CONTINUE, "the later FCs of a segment are paired by order",
     .before = {.value = {INT_ARG(3), INT_ARG(4)}}},
    /* The library's only reads and writes are the driver's, whichever of its many wrappers was called. */
    {ROLE_CNN_INTF, "write", BEFORE_CALLS_TO, EVENT_DRIVER_WRITE, "FCs and BPU time are not shown",
     .before = {.value = {INT_ARG(3)}, RECORDS(struct driver_record, ARG(2)),
                .length_offset = offsetof(struct driver_record, length)},
     .traits = TRAIT_STARTS_WORK | TRAIT_USES_DEVICE},
    {ROLE_CNN_INTF, "read", AROUND_CALLS_TO, EVENT_DRIVER_READ, "FCs are not seen to end",
     {.save = {ARG(2)}, .silent = true},
     {.value = {RESULT}, RECORDS(struct driver_record, SAVED(1))},
     .traits = TRAIT_USES_DEVICE | TRAIT_COMPLETES},

    /* The work of UCP. */
    {ROLE_UCP, UCP("12TaskSchedule9SubmitOpsERKSt6vectorIPNS0_5UCPOpESaIS4_EE"), ON_ENTRY, EVENT_UCP_OPS_READY,
     "waiting for a core inside the runtime counts as scheduling",
     .before = {.value = {AT(2, 0), AT(2, 8), AT_AT(2, 0), AT_AT(2, 8), AT_AT(2, 16)}}},
    {ROLE_UCP, UCP("5UCPOpclEv"), AROUND_FUNCTION, EVENT_UCP_OP_START,
     "CPU operators are not shown, and count as scheduling",
     .before = {.value = {ARG(1), MEMBER_OFFSET}, OBJECT(ARG(1))}, .getter = "_ZNK5hobot3ucp5UCPOp7GetOpIdEv"},
    {ROLE_LIBBPU, "hb_bpu_task_set_cb", ON_ENTRY, EVENT_UCP_OP_BOUND, "an FC's core may be wrong",
     .before = {.value = {ARG(3)}, OBJECT(ARG(3))}},
    {ROLE_LIBBPU, "hb_bpu_core_process", ON_ENTRY, EVENT_UCP_HAND_OVER, "hand-over times are a little late",
     .before = {.value = {ARG(1)}}, .traits = TRAIT_USES_DEVICE},
    {ROLE_UCP, UCP("5FniOpEPNS0_5UCPOpE"), ON_ENTRY, EVENT_UCP_OP_DONE,
     "an FC is taken to run until its task goes on",
     .before = {.value = {ARG(1)}}, .traits = TRAIT_COMPLETES},
    {ROLE_UCP, UCP("5UCPOp12SetErrorCodeEi"), ON_ENTRY, EVENT_UCP_OP_ERROR, NULL,
     .before = {.value = {ARG(1), INT_ARG(2)}}},
};
/* clang-format on */

const struct probe_set bpu_probes = {libraries,
                                     COUNT_OF(libraries),
                                     rows,
                                     COUNT_OF(rows),
                                     .folders = "/usr/lib/hbbpu:/usr/hobot/lib",
                                     .plugin_setting = "HB_DNN_PLUGIN_PATH="};
