/* marked frames COUNT | forever | bad. It is C99 and C++11, and links with stages.c and library.c. */
#define _POSIX_C_SOURCE 200809L
#include <bputraced.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void preprocess(uint64_t frame);
void library_work(void);

static void run_frame(uint64_t frame)
{
    struct timespec pause = {0, 2000000};

    bputraced_frame_begin(frame);
    preprocess(frame);
    bputraced_begin("outside", 0);
    library_work();
    nanosleep(&pause, NULL);
    bputraced_end();
    bputraced_frame_end(frame);
}

static void mark(const char *name)
{
    bputraced_begin(name, 0);
    bputraced_end();
}

static void make_bad_marks(void)
{
    static char huge[1 << 20];
    char name[32];

    for (int i = 0; i < 3; i++)
        bputraced_end();
    bputraced_frame_begin(1);
    bputraced_frame_end(1);
    bputraced_frame_end(1);
    bputraced_frame_end(2);
    mark(NULL);
    mark((const char *)16);
    mark("\xff\xfe<b>\"\x1b[2J");
    /* Characters of two bytes, so that the cut falls inside one. */
    for (size_t i = 0; i + 2 < sizeof(huge); i += 2)
        memcpy(huge + i, "\xc3\xa9", 3);
    mark(huge);
    for (int i = 0; i < 1000; i++) {
        snprintf(name, sizeof(name), "step %d", i);
        mark(name);
    }
    for (int i = 0; i < 100; i++)
        bputraced_begin("step 1", 0);
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 2 ? strtoull(argv[2], NULL, 10) : UINT64_MAX;

    if (argc > 1 && strcmp(argv[1], "bad") == 0) {
        make_bad_marks();
        return 0;
    }
    bputraced_begin("whole run", 0);
    for (uint64_t frame = 1; frame <= count; frame++) {
        run_frame(frame);
        if (frame == 1 && argc == 2 && puts("ready") > 0)
            fflush(stdout);
    }
    bputraced_end();
    return 0;
}
