// libhbmedia of X3: cameras, scalers and the display.
#pragma once

#include <cstddef>
#include <sys/time.h>

#include "../runtime/api.h"

struct X3Frame {
    uint16_t sensor;
    uint32_t pipeline;
    uint32_t id;
    uint64_t counter; // the hardware's, on no clock of the kernel
    timeval wall;
    int32_t index;
    int32_t format;
    int32_t fd[3];
    uint32_t size[3];
    uint32_t planes;
    uint32_t unused[5];
    uint16_t width, height, stride;
    uint8_t *address[3];
    uint64_t physical[3];
};
static_assert(offsetof(X3Frame, wall) == 24 && offsetof(X3Frame, size) == 60);
static_assert(offsetof(X3Frame, address) == 104 && offsetof(X3Frame, physical) == 128);

struct X3DisplayFrame {
    void *address;
    uint32_t size;
};

// The groups below this one are bound to cameras. The others scale what is sent to them.
constexpr int32_t X3_FIRST_SCALER = 4;

extern "C" {
SIM_EXPORT int32_t HB_VIN_GetChnFrame(uint32_t pipeline, uint32_t channel, X3Frame *frame,
                                      int32_t timeout_ms);
SIM_EXPORT int32_t HB_VIN_ReleaseChnFrame(uint32_t pipeline, uint32_t channel, X3Frame *frame);
SIM_EXPORT int32_t HB_VPS_GetChnFrame(int32_t group, int32_t channel, X3Frame *frame, int32_t timeout_ms);
SIM_EXPORT int32_t HB_VPS_GetChnFrame_Cond(int32_t group, int32_t channel, X3Frame *frame, int32_t timeout_ms,
                                           int32_t age);
SIM_EXPORT int32_t HB_VPS_ReleaseChnFrame(int32_t group, int32_t channel, X3Frame *frame);
SIM_EXPORT int32_t HB_VPS_SendFrame(int32_t group, X3Frame *frame, int32_t timeout_ms);
SIM_EXPORT int32_t HB_VOT_SendFrame(uint8_t layer, uint8_t channel, X3DisplayFrame *frame,
                                    int32_t timeout_ms);
}
