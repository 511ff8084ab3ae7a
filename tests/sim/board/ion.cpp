#include "ion.h"

#include <mutex>
#include <sys/mman.h>
#include <vector>

namespace sim
{
namespace
{
struct Block {
    IonBuffer buffer;
    bool in_use;
};

constexpr int32_t FIRST_FD = 100;
constexpr uint64_t PAGE = 4096;

std::mutex mutex;
std::vector<Block> blocks;
std::vector<size_t> freed; // oldest first
uint64_t next_physical = 0xa4100000;
uint64_t available = UINT64_MAX / 2;

Block *reuse_block(uint64_t size)
{
    for (auto index = freed.rbegin(); index != freed.rend(); ++index) {
        Block &block = blocks[*index];
        if (block.buffer.size == size) {
            freed.erase(std::next(index).base());
            return &block;
        }
    }
    return nullptr;
}

Block *new_block(uint64_t size)
{
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return nullptr;
    const auto fd = static_cast<int32_t>(FIRST_FD + blocks.size());
    blocks.push_back({{fd, static_cast<uint8_t *>(memory), next_physical, size}, false});
    next_physical += (size + PAGE - 1) / PAGE * PAGE;
    return &blocks.back();
}

Block *live_block(int32_t fd)
{
    const auto index = static_cast<size_t>(fd - FIRST_FD);
    return index < blocks.size() && blocks[index].in_use ? &blocks[index] : nullptr;
}
} // namespace

IonBuffer ion_allocate(uint64_t size)
{
    const std::lock_guard lock(mutex);
    if (size > available)
        return {};
    Block *block = reuse_block(size);
    if (!block)
        block = new_block(size);
    if (!block)
        return {};
    available -= size;
    block->in_use = true;
    return block->buffer;
}

IonBuffer ion_find_fd(int32_t fd)
{
    const std::lock_guard lock(mutex);
    const Block *block = live_block(fd);
    return block ? block->buffer : IonBuffer();
}

IonBuffer ion_find_address(uint64_t address)
{
    const std::lock_guard lock(mutex);
    for (const Block &block : blocks) {
        if (block.in_use && address - reinterpret_cast<uintptr_t>(block.buffer.address) < block.buffer.size)
            return block.buffer;
    }
    return {};
}

bool ion_free(const IonBuffer &buffer)
{
    const std::lock_guard lock(mutex);
    Block *block = live_block(buffer.fd);
    if (!block)
        return false;
    block->in_use = false;
    available += block->buffer.size;
    freed.push_back(block - blocks.data());
    return true;
}

void ion_limit(uint64_t bytes)
{
    const std::lock_guard lock(mutex);
    available = bytes;
}
} // namespace sim
