#include "memory.h"

#include <cstring>

#include "../media/hbmem.h"

#ifdef SIM_UCP
constexpr int32_t INVALID_ARGUMENT = -100001, NO_MEMORY = -400001;
#else
constexpr int32_t INVALID_ARGUMENT = -6000129, NO_MEMORY = -6000130;
#endif
constexpr int64_t UNCACHED = 0x11, CACHED = 0x4000011;

static int32_t allocate(hbSysMem *memory, uint64_t size, int64_t flags)
{
    CommonBuffer buffer{};
    if (hb_mem_alloc_com_buf(size, flags, &buffer))
        return NO_MEMORY;
#ifdef SIM_UCP
    // Its size has 64 bits. In DNN 1.x, the upper half is padding that keeps what it held.
    memset(memory, 0, sizeof(*memory));
#endif
    memory->physical = buffer.physical;
    memory->address = buffer.address;
    memory->size = size;
    return 0;
}

static int32_t flush(const hbSysMem *memory, int32_t kind)
{
    const auto address = reinterpret_cast<uintptr_t>(memory->address);
    const int32_t error = kind == FLUSH_CLEAN ? hb_mem_flush_buf_with_vaddr(address, memory->size)
                                              : hb_mem_invalidate_buf_with_vaddr(address, memory->size);
    return error ? INVALID_ARGUMENT : 0;
}

static int32_t release(hbSysMem *memory)
{
    if (hb_mem_free_buf_with_vaddr(reinterpret_cast<uintptr_t>(memory->address)))
        return INVALID_ARGUMENT;
    *memory = {};
    return 0;
}

#ifdef SIM_UCP
int32_t hbUCPMalloc(hbSysMem *memory, uint64_t size, int32_t)
{
    return allocate(memory, size, UNCACHED);
}

int32_t hbUCPMallocCached(hbSysMem *memory, uint64_t size, int32_t)
{
    return allocate(memory, size, CACHED);
}

int32_t hbUCPMemFlush(hbSysMem *memory, int32_t kind)
{
    return flush(memory, kind);
}

int32_t hbUCPFree(hbSysMem *memory)
{
    return release(memory);
}
#else
int32_t hbSysAllocMem(hbSysMem *memory, uint32_t size)
{
    return allocate(memory, size, UNCACHED);
}

int32_t hbSysAllocCachedMem(hbSysMem *memory, uint32_t size)
{
    return allocate(memory, size, CACHED);
}

int32_t hbSysFlushMem(hbSysMem *memory, int32_t kind)
{
    return flush(memory, kind);
}

int32_t hbSysFreeMem(hbSysMem *memory)
{
    return release(memory);
}
#endif
