// What the simulator's threads have in common.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <sys/prctl.h>
#include <thread>

namespace sim
{
// The default timer slack would make every simulated interrupt 50 us late.
template <typename Body> std::thread start_thread(const std::string &name, Body body)
{
    return std::thread([name, body] {
        prctl(PR_SET_NAME, name.c_str());
        prctl(PR_SET_TIMERSLACK, 1UL);
        body();
    });
}

// A first-in, first-out queue between threads.
template <typename Item> class Channel
{
public:
    void push(Item item)
    {
        {
            const std::lock_guard lock(mutex_);
            items_.push_back(item);
        }
        changed_.notify_one();
    }

    // Returns the item that had to go to keep the limit: the oldest, or else this one.
    std::optional<Item> push_or_drop(Item item, size_t limit, bool drops_oldest)
    {
        const std::lock_guard lock(mutex_);
        std::optional<Item> dropped;
        if (items_.size() >= limit) {
            if (!drops_oldest)
                return item;
            dropped = items_.front();
            items_.pop_front();
        }
        items_.push_back(item);
        changed_.notify_one();
        return dropped;
    }

    // Blocks. Gives nothing once the channel is closed and empty.
    std::optional<Item> pop()
    {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
        if (items_.empty())
            return std::nullopt;
        Item item = items_.front();
        items_.pop_front();
        return item;
    }

    void close()
    {
        const std::lock_guard lock(mutex_);
        closed_ = true;
        changed_.notify_all();
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Item> items_;
    bool closed_ = false;
};
} // namespace sim
