#include "model/frame.h"

const char *const frame_source_names[] = {[FRAME_FROM_LOOP] = "loop",
                                          [FRAME_FROM_TOPIC] = "topic",
                                          [FRAME_FROM_CAMERA] = "camera",
                                          [FRAME_FROM_MARKS] = "marks"};

const char *const tie_names[] = {[TIE_ORDER] = "order", [TIE_EXACT] = "exact"};

const char *const stage_kind_names[] = {
    [KIND_CAMERA] = "camera",     [KIND_TASK] = "task", [KIND_CALL] = "call",   [KIND_MARK] = "mark",
    [KIND_CALLBACK] = "callback", [KIND_WAIT] = "wait", [KIND_OTHER] = "other",
};
