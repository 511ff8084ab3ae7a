#include <stdlib.h>
#include <string.h>

#include "app/doctor/fc_time.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct run runs[] = {{.start = NS_PER_MS, .end = 3 * NS_PER_MS},
                         {.start = NS_PER_S, .end = 2 * NS_PER_S}};
    char *text = memcpy(allocate(size + 1), bytes, size);
    struct fc_comparison result =
        fc_time_compare(text, 0, &(run_array){runs, COUNT_OF(runs), COUNT_OF(runs)}, 1000 * NS_PER_S);

    if (result.matched > MIN(result.listed, COUNT_OF(runs)))
        abort();
    free(text);
    return 0;
}
