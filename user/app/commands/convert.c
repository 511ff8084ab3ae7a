#include <stdio.h>
#include <string.h>

#include "app/commands/command.h"
#include "app/commands/reading.h"
#include "formats/layout/writer.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static const char usage[] = "Usage: bputraced convert FILE -o OUT [OPTION...]\n"
                            "Makes a trace from a log of the vendor's runtime (DNN 1.x or UCP, raw or\n"
                            "filtered), or from the events of --save-events. It can also repair a trace, or\n"
                            "change its layout. FILE can be compressed with gzip; - is standard input.";

struct convert_options {
    const char *output;
    enum layout layout;
};

#define FIELD(type, member) &(type), offsetof(struct convert_options, member)

static const struct option_spec options[] = {
    {'o', "output", "OUT", FIELD(text_value, output),
     "the new trace. A name that ends in .pftrace is Perfetto's protobuf, one that ends in .gz is "
     "compressed, and - is standard output"},
    {0, "layout", "lanes|vendor", FIELD(layout_value, layout),
     "vendor gives each task its own row (default: lanes)"},
    {0},
};

/* Passes one capture to the writer, since a trace holds no more. */
struct conversion {
    struct sink sink, *writer;
    unsigned captures;
    uint64_t tasks;
};

static void take(struct sink *sink, const struct item *item)
{
    struct conversion *conversion = CONTAINER_OF(sink, struct conversion, sink);

    conversion->captures += item->kind == ITEM_START;
    if (conversion->captures > 1)
        return;
    conversion->tasks += item->kind == ITEM_TASK;
    conversion->writer->take(conversion->writer, item);
}

static int convert(const char *path, const char *output_path, enum layout layout)
{
    if (is_same_file(path, output_path)) {
        say("%s is both the input and the output. Give -o another name.", PRINTABLE(path));
        return EXIT_FAILED;
    }

    struct output *output = output_open(output_path);
    if (!output)
        return EXIT_FAILED;

    struct conversion conversion = {.sink.take = take,
                                    .writer = trace_writer_new(output, layout, trace_format_of(output_path))};
    bool ok = read_file_with_frames(path, &conversion.sink, READ_EVERYTHING);
    trace_writer_free(conversion.writer);
    if (ok && conversion.captures > 1)
        say("%s holds %u captures, and a trace holds one. Convert them apart.", PRINTABLE(path),
            conversion.captures);
    if (!ok || conversion.captures > 1) {
        output_abandon(output);
        return EXIT_FAILED;
    }
    if (output_close(output) != 0)
        return EXIT_FAILED;
    if (strcmp(output_path, "-") != 0)
        say("wrote %s task%s to %s. Open it at ui.perfetto.dev", format_count(conversion.tasks).text,
            conversion.tasks == 1 ? "" : "s", PRINTABLE(output_path));
    return EXIT_DONE;
}

int convert_command(int argc, char **argv)
{
    struct convert_options chosen = {.layout = LAYOUT_LANES};
    int status = options_parse(&(struct syntax){"convert", usage, .groups = {{"Options", options, &chosen}}},
                               argc, argv);

    if (status != GO_ON)
        return status;
    if (optind != argc - 1)
        return usage_error("convert", "convert takes one file.");
    if (!chosen.output)
        return usage_error("convert", "say where the trace goes, with -o FILE or -o -.");
    return convert(argv[optind], chosen.output, chosen.layout);
}
