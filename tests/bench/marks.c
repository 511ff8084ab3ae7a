/* What a mark costs when nobody traces: the best of several rounds, since noise only adds time. */
#include <bputraced.h>
#include <stdio.h>
#include <time.h>

#define ROUNDS 20
#define FRAMES 1000000
#define MARKS_PER_FRAME 4
#define LIMIT_NS 10.0

static double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void)
{
    double best = 0;

    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ns();

        for (uint64_t frame = 1; frame <= FRAMES; frame++) {
            bputraced_frame_begin(frame);
            bputraced_begin("work", frame);
            bputraced_end();
            bputraced_frame_end(frame);
        }

        double each = (now_ns() - start) / FRAMES / MARKS_PER_FRAME;
        best = round == 0 || each < best ? each : best;
    }
    printf("an untraced mark in C: %.1f ns (limit %.0f)\n", best, LIMIT_NS);
    return best >= LIMIT_NS;
}
