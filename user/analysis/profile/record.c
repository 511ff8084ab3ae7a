#include "analysis/profile/record.h"

#include <stdlib.h>

size_t profile_source_add_binary(struct profile_source *source, const char *path, int fd)
{
    *array_append(&source->binaries) = binary_new(path, fd, &source->debug_files);
    return source->binaries.count - 1;
}

void profile_source_clear(struct profile_source *source)
{
    array_for_each(binary, &source->binaries)
        binary_free(*binary);
    free(source->binaries.items);
    kernel_symbols_clear(&source->kernel);
    debug_files_clear(&source->debug_files);
    *source = (struct profile_source){0};
}
