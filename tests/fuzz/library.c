/* A traced program's library: its roles are found, its code is decoded, and its probes are planned. */
#include "capture/probes/library.h"
#include "scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct library *library =
        library_inspect(scratch_file(data, size).fd, "libdnn.so", 0, &(struct plan_options){0});

    if (library)
        library_free(library);
    return 0;
}
