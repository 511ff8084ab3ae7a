/* `flame FILE`: an archive or folded stacks, written in every format. */
#include <fcntl.h>

#include "analysis/profile/collector.h"
#include "analysis/profile/formats.h"
#include "scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {".svg", ".folded", ".pb", ".txt"};
    struct scratch file = scratch_file(data, size);
    struct collector collector = {0};

    if (collector_load(&collector, file.path, size % 2)) {
        struct output *output = output_adopt(open("/dev/null", O_WRONLY | O_CLOEXEC), "nothing");

        collector_set_titles(&collector.whole, &collector);
        for (size_t i = 0; i < COUNT_OF(names); i++)
            profile_writer_for(names[i])(&collector.whole, output);
        output_close(output);
    }
    collector_clear(&collector);
    close(file.fd);
    return 0;
}
