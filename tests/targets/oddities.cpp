// Stacks that profilers get wrong. Each case runs for some seconds of CPU time.
//
//     oddities CASE SECONDS [ARGUMENT]
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "target.h"

static double length;
static const char *argument;

static FRAME void burn()
{
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + length; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        spin(1000000);
}

namespace vision
{
template <typename Pixel> struct Image {
    FRAME void resize(int, const std::string &) const
    {
        burn();
    }
};
} // namespace vision

static FRAME void in_template()
{
    vision::Image<unsigned char>().resize(1, "");
}

static FRAME void handler(int)
{
    burn(); // NOLINT(bugprone-signal-handler): nothing else runs
}

static FRAME void in_signal_handler()
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
}

static FRAME void descend(long depth)
{
    volatile char room[1024];

    room[0] = 0;
    if (depth > 0)
        descend(depth - 1);
    else
        burn();
    room[1] = room[0];
}

static FRAME void in_deep_stack()
{
    descend(40);
}

static FRAME void in_library()
{
    void *library = dlopen(argument, RTLD_NOW);
    auto *exported = reinterpret_cast<int (*)(int)>(library ? dlsym(library, "exported_after") : nullptr);

    while (exported && seconds(CLOCK_THREAD_CPUTIME_ID) < length)
        exported(1);
}

static FRAME void *named_thread(void *)
{
    pthread_setname_np(pthread_self(), argument);
    burn();
    return nullptr;
}

static FRAME void after_main_thread()
{
    pthread_t thread;

    pthread_create(&thread, nullptr, named_thread, nullptr);
    pthread_exit(nullptr);
}

extern "C" FRAME void doze()
{
    usleep(10000);
}

static std::atomic<double> doze_until{HUGE_VAL};

static void *time_dozes(void *)
{
    double longest = 0;

    while (seconds(CLOCK_MONOTONIC) < doze_until) {
        double begin = seconds(CLOCK_MONOTONIC);

        doze();
        longest = std::max(longest, seconds(CLOCK_MONOTONIC) - begin);
    }
    printf("longest_us %.0f\n", longest * 1e6 + 1);
    return nullptr;
}

// The main thread exits at a signal, while another is in a call. The seconds count from then, by the clock.
static void during_call()
{
    pthread_t thread;
    sigset_t signals;
    int signal;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    pthread_create(&thread, nullptr, time_dozes, nullptr);
    sigwait(&signals, &signal);
    doze_until = seconds(CLOCK_MONOTONIC) + length;
    pthread_exit(nullptr);
}

static FRAME void in_child()
{
    if (fork() == 0)
        burn();
    else
        wait(nullptr);
}

// Makes 5,000 page faults and 200 context switches.
static FRAME void known_counts()
{
    const size_t page = sysconf(_SC_PAGESIZE), size = 5000 * page;
    auto *memory =
        static_cast<char *>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    for (int i = 0; i < 200; i++)
        usleep(500);
    burn();
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> cases = {
        {"template", in_template},     {"signal", in_signal_handler}, {"deep", in_deep_stack},
        {"library", in_library},       {"child", in_child},           {"counts", known_counts},
        {"thread", after_main_thread}, {"dozing", during_call},
    };

    if (argc < 3 || !cases.count(argv[1])) {
        fputs("usage: oddities CASE SECONDS [ARGUMENT]\n", stderr);
        return 2;
    }
    length = strtod(argv[2], nullptr);
    argument = argv[3];
    cases.at(argv[1])();
    return 0;
}
