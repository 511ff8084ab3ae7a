#include "analysis/profile/formats.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

static void write_functions(struct profile *profile, struct output *output)
{
    char *text = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&text, &size);

    if (to) {
        functions_print(profile, &(struct function_table_options){.rows = 30, .callers = 3}, to);
        fclose(to);
    }
    output_write(output, text, size);
    free(text);
}

profile_writer *profile_writer_for(const char *path)
{
    static const struct {
        const char *suffix;
        profile_writer *write;
    } formats[] = {
        {".svg", svg_write},  {".folded", folded_write}, {".pb.gz", pprof_write},
        {".pb", pprof_write}, {".pprof", pprof_write},   {".txt", write_functions},
    };

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (text_ends_with(path, formats[i].suffix))
            return formats[i].write;
    }
    return strcmp(path, "-") == 0 ? folded_write : NULL;
}
