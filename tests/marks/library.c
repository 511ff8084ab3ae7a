#include <bputraced.h>

__attribute__((visibility("default"))) void library_work(void);

void library_work(void)
{
    bputraced_begin("in a library", 0);
    bputraced_end();
}
