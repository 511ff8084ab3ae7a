// The kernel's allocator of memory that the CPU shares with devices. A freed address is reused at once.
#pragma once

#include <cstdint>

namespace sim
{
struct IonBuffer {
    int32_t fd = 0;
    uint8_t *address = nullptr; // null if the allocation failed
    uint64_t physical = 0;
    uint64_t size = 0;
};

IonBuffer ion_allocate(uint64_t size);
// The live buffer that has this descriptor, or that holds this address. Its address is null if there is none.
IonBuffer ion_find_fd(int32_t fd);
IonBuffer ion_find_address(uint64_t address);
bool ion_free(const IonBuffer &buffer);

// Makes allocations fail that would take more than this many further bytes.
void ion_limit(uint64_t bytes);
} // namespace sim
