#include <bputraced.h>

void preprocess(uint64_t frame);

void preprocess(uint64_t frame)
{
    bputraced_begin("preprocess", frame);
    bputraced_begin("resize", 0);
    bputraced_end();
    bputraced_end();
}
