#include "app/service/figures.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/system/proc.h"

static uint64_t count_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    uint64_t count = 0;

    if (!listing)
        return 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count - 1; /* the listing's own */
}

static uint64_t resident_bytes(void)
{
    char text[128];
    const char *second =
        read_small_file(text, sizeof(text), "/proc/self/statm") > 0 ? strchr(text, ' ') : NULL;

    return second ? strtoull(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

uint64_t own_cpu_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * NS_PER_S + used.tv_nsec;
}

struct own_cost own_cost_now(uint64_t start_cpu_ns, uint64_t writers_cpu_ns)
{
    return (struct own_cost){(double)(own_cpu_ns() - start_cpu_ns + writers_cpu_ns) / NS_PER_S,
                             resident_bytes(), count_descriptors()};
}
