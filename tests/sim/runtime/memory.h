// Memory for tensors. DNN 1.x has the hbSys calls, in libdnn; UCP has the others, in libhbucp.
#pragma once

#include "api.h"

enum : int32_t {
    FLUSH_INVALIDATE = 1,
    FLUSH_CLEAN = 2,
};

extern "C" {
SIM_EXPORT int32_t hbSysAllocMem(hbSysMem *memory, uint32_t size);
SIM_EXPORT int32_t hbSysAllocCachedMem(hbSysMem *memory, uint32_t size);
SIM_EXPORT int32_t hbSysFlushMem(hbSysMem *memory, int32_t kind);
SIM_EXPORT int32_t hbSysFreeMem(hbSysMem *memory);

SIM_EXPORT int32_t hbUCPMalloc(hbSysMem *memory, uint64_t size, int32_t device);
SIM_EXPORT int32_t hbUCPMallocCached(hbSysMem *memory, uint64_t size, int32_t device);
SIM_EXPORT int32_t hbUCPMemFlush(hbSysMem *memory, int32_t kind);
SIM_EXPORT int32_t hbUCPFree(hbSysMem *memory);
}
