#include "analysis/profile/record.h"

#include <stdlib.h>

size_t source_add_binary(struct source *source, const char *path, int fd)
{
    *array_append(&source->binaries) = binary_new(path, fd, &source->debug_files);
    return source->binaries.count - 1;
}

void source_clear(struct source *source)
{
    array_for_each(binary, &source->binaries)
        binary_free(*binary);
    free(source->binaries.items);
    kernel_clear(&source->kernel);
    debug_files_clear(&source->debug_files);
    *source = (struct source){0};
}
