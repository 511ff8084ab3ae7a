#include "formats/read/foreign.h"

#include <string.h>

#include "lib/base/text.h"

#define WHAT_IS_READ "Give a trace of bputraced, its saved events, or the vendor's log with tracing on."
#define UTF32 "in UTF-32, which is not read.\n  Convert it: iconv -f UTF-32 -t UTF-8"
#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define PACKET_TAG 0x0a
#define VARINT_BITS 28

static const struct {
    const char *magic;
    size_t length;
    const char *what;
} formats[] = {
    {MAGIC("PK\3\4"), "a zip archive.\n  Unpack it first."},
    {MAGIC("\3757zXZ"), "compressed with xz.\n  Unpack it first; only gzip is read directly."},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd.\n  Unpack it first; only gzip is read directly."},
    {MAGIC("BZh9"), "compressed with bzip2.\n  Unpack it first; only gzip is read directly."},
    {MAGIC("\177ELF"),
     "a program or library, not a trace.\n  To trace a program:  sudo bputraced -- PROGRAM"},
    {MAGIC("PERFILE2"), "another tool's recording (perf).\n  Read it with perf report."},
    {MAGIC("\xff\xfe\0\0"), UTF32},
    {MAGIC("\0\0\xfe\xff"), UTF32},
};

static bool has_binary_byte(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] < ' ' && bytes[i] != '\033' && (bytes[i] < '\t' || bytes[i] > '\r'))
            return true;
    }
    return false;
}

/* It has no magic number. It is a row of packets: a tag, which is also a line feed, a length and the bytes.
 */
static bool is_perfetto_trace(const uint8_t *bytes, size_t size)
{
    size_t place = 0, packets = 0;

    for (; place < size; packets++) {
        size_t length = 0;

        if (bytes[place++] != PACKET_TAG)
            return false;
        for (unsigned shift = 0; shift < VARINT_BITS && place < size; shift += 7) {
            length |= (size_t)(bytes[place] & 0x7f) << shift;
            if (bytes[place++] < 0x80)
                break;
        }
        place += length;
    }
    return (packets > 1 || place == size) && has_binary_byte(bytes, size);
}

const char *foreign_binary_format(const char *bytes, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (size >= formats[i].length && memcmp(bytes, formats[i].magic, formats[i].length) == 0)
            return formats[i].what;
    }
    if (is_perfetto_trace((const uint8_t *)bytes, size))
        return "a Perfetto trace (protobuf), which bputraced does not read.\n"
               "  Open it at ui.perfetto.dev. For a report, record a JSON trace:\n"
               "    sudo bputraced -o trace.json -- PROGRAM";
    return NULL;
}

const char *foreign_text_format(const char *text, size_t size)
{
    size_t mark = text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;

    text += mark;
    size -= mark;
    if (strspn(text, " \t\r\n") == size)
        return "is empty.\n  Check that the capture ran, and that the copy is whole.";
    if (strspn(text, "[], \t\r\n") == size)
        return "is empty but for its brackets.\n  Check that tracing was on, and that the filter matches.";
    if (memchr(text, '\0', size))
        return "is a binary file, or text in an encoding other than UTF-8.\n  " WHAT_IS_READ;
    if (text_starts_with(text, "# tracer:"))
        return "is another tool's trace (ftrace).\n  " WHAT_IS_READ;
    if (strstr(text, "perf_result") || strstr(text, "processor_latency") || strstr(text, "running_condition"))
        return "is a summary from the vendor's profiler (hrt_model_exec).\n"
               "  It has averages, but no single tasks. To get those, trace the same command:\n"
               "    sudo bputraced -o trace.json -- hrt_model_exec perf ...";
    if (strstr(text, "[T][") || strstr(text, "[Trace]"))
        return "has the vendor's trace lines, but not their events: the lines seem to be cut.\n"
               "  Use the file that the program wrote, not a copy from a terminal.";
    if (strstr(text, "[UCP]"))
        return "is a log of UCP with no trace events.\n  Run the program with HB_UCP_TRACE_LOG_LEVEL=0.";
    if (strstr(text, "[DNN]"))
        return "is a log of DNN 1.x with no trace events.\n"
               "  Run the program with _HB_DNN_LOG_LEVEL_=1, and check that no lines are cut.";
    return "is not a trace: it has no trace events.\n  " WHAT_IS_READ;
}
