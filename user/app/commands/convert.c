#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "app/commands/command.h"
#include "formats/input/read.h"
#include "formats/layout/writer.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static const char help[] = "Usage: bputraced convert FILE -o OUT [--layout lanes|vendor]\n"
                           "Makes a trace from a log of the vendor's runtime (DNN 1.x or UCP, raw or\n"
                           "filtered) or from events kept with --save-events. Given a trace, it repairs it\n"
                           "or changes its layout. FILE may be gzipped; - is standard input.\n"
                           "\n"
                           "  -o, --output OUT  - is standard output; a name ending in .gz is compressed\n"
                           "      --layout L    lanes (default), or vendor: a row a task\n";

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

    struct conversion conversion = {.sink.take = take, .writer = trace_writer_new(output, layout)};
    bool ok = read_file(path, &conversion.sink, READ_EVERYTHING);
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

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"layout", required_argument, NULL, 'L'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    enum layout layout = LAYOUT_LANES;
    const char *output = NULL;

    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            return EXIT_DONE;
        }
        if (option == 'o')
            output = optarg;
        else if (option != 'L')
            return option_error("convert", option, argv);
        else if (!parse_layout(optarg, &layout))
            return usage_error("convert", "--layout takes lanes or vendor, not %s.", optarg);
    }
    if (optind != argc - 1)
        return usage_error("convert", "convert takes one file.");
    if (!output)
        return usage_error("convert", "say where the trace goes, with -o FILE or -o -.");
    return convert(argv[optind], output, layout);
}

COMMAND("convert", "make a trace from a vendor's log or saved events", run);
