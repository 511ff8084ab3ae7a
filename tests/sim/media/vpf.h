// libvpf of X5 and S100: cameras and scalers. Its frames have one of two layouts, by the board's release.
#pragma once

#include <sys/time.h>

#include "hbmem.h"

struct VpfFrame2024 {
    uint32_t id;
    uint64_t raw_ns;
    timeval wall, trigger;
    uint32_t done;
    int32_t index;
    GraphicBuffer buffer;
    void *metadata;
};
static_assert(offsetof(VpfFrame2024, buffer) == 56);

struct VpfFrame {
    uint32_t id;
    uint64_t raw_ns;
    uint64_t wall_ns;
    timeval wall, trigger;
    uint32_t done;
    int32_t index;
    GraphicBuffer buffer;
    void *metadata;
};
static_assert(offsetof(VpfFrame, buffer) == 64);

enum : int32_t {
    VPF_CAMERA = 0,
    VPF_SCALER = 2,
    VPF_FAILED = -41,
};

// A group starts like a frame. Its further layers are not simulated.
extern "C" {
SIM_EXPORT int32_t hbn_vnode_open(int32_t type, uint32_t unit, int32_t context, int64_t *node);
SIM_EXPORT int32_t hbn_vnode_get_fd(int64_t node, uint32_t channel, int32_t *fd);
SIM_EXPORT int32_t hbn_vnode_getframe(int64_t node, uint32_t channel, uint32_t timeout_ms, void *frame);
SIM_EXPORT int32_t hbn_vnode_getframe_cond(int64_t node, uint32_t channel, uint32_t timeout_ms, int32_t age,
                                           void *frame);
SIM_EXPORT int32_t hbn_vnode_getframe_group(int64_t node, uint32_t channel, uint32_t timeout_ms, void *group);
SIM_EXPORT int32_t hbn_vnode_getframe_group_cond(int64_t node, uint32_t channel, uint32_t timeout_ms,
                                                 int32_t age, void *group);
SIM_EXPORT int32_t hbn_vnode_sendframe(int64_t node, uint32_t channel, void *frame);
SIM_EXPORT int32_t hbn_vnode_releaseframe(int64_t node, uint32_t channel, void *frame);
SIM_EXPORT int32_t hbn_vnode_releaseframe_group(int64_t node, uint32_t channel, void *group);
}
