/* Keeps one perf event open, so that the guest's kernel patches its scheduler only once. See README.md. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr), .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};

    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0 || daemon(0, 0) != 0)
        return 1;
    return pause();
}
