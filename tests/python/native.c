/* What calls.py calls. */
#include <time.h>
#include <unistd.h>

static long now_us(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

void spin_a(int microseconds)
{
    for (long end = now_us() + microseconds; now_us() < end;)
        ;
}

void spin_b(int microseconds)
{
    for (long start = now_us(); now_us() - start < microseconds;)
        ;
}

void rest(int microseconds)
{
    usleep(microseconds);
}
