#include "formats/input/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unistr.h>

#include "formats/perfetto/decoder.h"
#include "formats/perfetto/schema.h"
#include "formats/saved_events.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define WHAT_IS_READ "Give a trace of bputraced, its saved events, or the vendor's log with tracing on."
#define UTF32 "in UTF-32, which is not read.\n  Convert it: iconv -f UTF-32 -t UTF-8"
#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define PACKET_TAG 0x0a
#define VARINT_BITS 28
#define CHUNK_SIZE (128 << 10)
#define PADDING 16
#define BYTE_ORDER_MARK 0xfeff
#define SWAPPED_BYTE_ORDER_MARK 0xfffe
#define ESCAPE '\033'
#define PROGRESS_AFTER_NS (500 * NS_PER_MS)
#define PROGRESS_EVERY_NS (100 * NS_PER_MS)
#define BAR "##############################"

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

/* Words that follow "FILE is", or NULL if it is no format that we know. */
static const char *foreign_binary_format(const char *bytes, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (size >= formats[i].length && memcmp(bytes, formats[i].magic, formats[i].length) == 0)
            return formats[i].what;
    }
    if (is_perfetto_trace((const uint8_t *)bytes, size))
        return "a Perfetto trace (protobuf) of another tool, or one that has lost its start.\n"
               "  Open it at ui.perfetto.dev. For a report, record a trace with bputraced:\n"
               "    sudo bputraced -o trace.pftrace -- PROGRAM";
    return NULL;
}

const char *input_describe(const struct input *input)
{
    const char *text = input->text + (text_starts_with(input->text, "\xef\xbb\xbf") ? 3 : 0);
    size_t size = input->end - text;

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

static size_t read_bytes(struct input *input, void *to, size_t size)
{
    int count = gzread(input->file, to, size), error;

    if (count == (int)size)
        return size;
    input->ended = true;
    gzerror(input->file, &error);
    input->cut_short = error == Z_BUF_ERROR;
    input->failed = error != Z_OK && error != Z_BUF_ERROR;
    if (input->failed)
        say("cannot read %s: %s.", PRINTABLE(input->name),
            error == Z_ERRNO ? strerror(errno) : "its gzip data is damaged");
    return MAX(count, 0);
}

static bool is_high_surrogate(const struct input *input, const char *unit)
{
    return (unit[input->byte_order_mark == BYTE_ORDER_MARK] & 0xfc) == 0xd8;
}

/* Converts the `size` bytes at the end of the text, and returns their new size. */
static size_t convert_utf16(struct input *input, size_t size)
{
    /* A chunk must end with a whole character. */
    if (size >= 2 && !input->ended && is_high_surrogate(input, input->end + size - 2))
        size += read_bytes(input, input->end + size, 2);
    size -= size % 2;
    if (size >= 2 && input->ended && is_high_surrogate(input, input->end + size - 2))
        size -= 2;

    uint16_t *units = allocate(size + 2);
    size_t length = 2 * (size_t)CHUNK_SIZE - PADDING;
    if (input->byte_order_mark == BYTE_ORDER_MARK)
        memcpy(units, input->end, size);
    else
        swab(input->end, units, size);
    /* Events in UTF-8 would pass for Chinese text, and be lost without a word. */
    if (memmem(input->end, size, "\"ph\":", 5) ||
        !u16_to_u8(units, size / 2, (uint8_t *)input->end, &length)) {
        say("%s starts as UTF-16, but a part of it is damaged or in another encoding.\n"
            "  Save each part as UTF-8 before you join them.",
            PRINTABLE(input->name));
        input->failed = input->ended = true;
        length = 0;
    }
    free(units);
    return length;
}

/* JSON spells its own escape characters out, so a raw one is always a terminal's. */
char *strip_escapes(char *escape, char *text, char *end)
{
    char *to = *escape ? text : memchr(text, ESCAPE, end - text);

    if (!to)
        return end;
    for (const char *next = to; next < end; next++) {
        bool opens = *next == ESCAPE || (*escape == ESCAPE && (*next == '[' || *next == '('));
        bool within = *escape && *escape != ESCAPE && *next >= '0' && *next <= 'z';

        if (opens)
            *escape = *next;
        else if (!within || *next >= '@')
            *escape = 0;
        if (!opens && !within)
            *to++ = *next;
    }
    return to;
}

/* Takes in `size` bytes that were read to the end of the text. */
static void decode_chunk(struct input *input, size_t size)
{
    if (input->byte_order_mark)
        size = convert_utf16(input, size);
    input->end = strip_escapes(&input->escape, input->end, input->end + size);
    memset(input->end, 0, PADDING);
}

static bool read_for_decoder(void *input, void *to, size_t size)
{
    return read_bytes(input, to, size) == size;
}

_Static_assert(DECODED_LINE_LIMIT + PADDING <= CHUNK_SIZE, "a line may follow a full chunk");

static void decode_perfetto(struct input *input)
{
    const char *full = input->end + CHUNK_SIZE;
    enum decoded result = DECODED_LINE;

    while (input->end < full && result == DECODED_LINE)
        result = perfetto_decode(input->perfetto, &input->end);
    memset(input->end, 0, PADDING);
    input->ended = result != DECODED_LINE;
    input->cut_short |= result == DECODED_CUT;
    if (result == DECODED_DAMAGE && !input->failed)
        say("%s is damaged: %s.\n  Copy it again, in binary mode. Join only whole files.",
            PRINTABLE(input->name), perfetto_damage(input->perfetto));
    input->failed |= result == DECODED_DAMAGE;
}

static bool open_perfetto(struct input *input)
{
    input->perfetto = perfetto_decoder_new(read_for_decoder, input);
    decode_perfetto(input);
    if (input->end > input->text || input->failed)
        return !input->failed;
    say("%s is cut short before its first event ends.", PRINTABLE(input->name));
    return false;
}

void input_show_progress(struct input *input)
{
    uint64_t now = monotonic_ns();

    if (now < input->next_progress)
        return;
    input->next_progress = now + PROGRESS_EVERY_NS;

    uint64_t done = MAX(gzoffset(input->file), 0), width = strlen(BAR);
    if (input->size >= MAX(done, 1))
        live_line_show("[%-*.*s] %3d%% of %s", (int)width, (int)(width * done / input->size), BAR,
                       (int)(100 * done / input->size), PRINTABLE(input->name));
    else
        live_line_show("%s of %s", format_size(gztell(input->file)).text, PRINTABLE(input->name));
}

void input_refill(struct input *input, const char *keep)
{
    size_t kept = input->end - keep;

    input->end = (char *)memmove(input->text, keep, kept) + kept;
    if (input->perfetto)
        decode_perfetto(input);
    else
        decode_chunk(input, read_bytes(input, input->end, CHUNK_SIZE));
    input_show_progress(input);
}

_Static_assert(sizeof(SAVED_MAGIC) <= sizeof(PFTRACE_MAGIC), "the shorter is read first");

static bool read_first_chunk(struct input *input)
{
    size_t size = read_bytes(input, input->text, strlen(SAVED_MAGIC));

    input->is_saved_events = strcmp(input->text, SAVED_MAGIC) == 0;
    if (input->is_saved_events) {
        while (size > 0)
            gzungetc(input->text[--size], input->file);
        return true;
    }
    if (!input->ended)
        size += read_bytes(input, input->text + size, PFTRACE_MAGIC_SIZE - size);
    if (memcmp(input->text, PFTRACE_MAGIC, PFTRACE_MAGIC_SIZE) == 0)
        return open_perfetto(input);
    if (!input->ended)
        size += read_bytes(input, input->text + size, CHUNK_SIZE - size);

    const char *what = foreign_binary_format(input->text, size);
    if (what) {
        say("%s is %s", PRINTABLE(input->name), what);
        return false;
    }

    uint16_t first;
    memcpy(&first, input->text, sizeof(first));
    if (first == BYTE_ORDER_MARK || first == SWAPPED_BYTE_ORDER_MARK)
        input->byte_order_mark = first;
    decode_chunk(input, size);
    return !input->failed;
}

bool input_open(struct input *input, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;

    *input = (struct input){.name = is_stdin ? "standard input" : path};
    if (fd < 0 || fstat(fd, &status) != 0 || !(input->file = gzdopen(fd, "rb"))) {
        say("cannot open %s: %m.%s", PRINTABLE(input->name),
            errno == EACCES ? "\n  Change its mode, or use sudo." : "");
        if (fd >= 0)
            close(fd);
        return false;
    }
    if (S_ISDIR(status.st_mode)) {
        say("%s is a directory.\n  Name the files in it, as in %s/*.json", PRINTABLE(path), PRINTABLE(path));
        return false;
    }
    gzbuffer(input->file, CHUNK_SIZE / 4);
    input->size = status.st_size;
    input->next_progress = monotonic_ns() + PROGRESS_AFTER_NS;
    /* UTF-16 can grow by half. */
    input->end = input->text = allocate(LINE_LIMIT + 2 * CHUNK_SIZE);
    return read_first_chunk(input);
}

void input_close(struct input *input)
{
    live_line_clear();
    if (input->file)
        gzclose(input->file);
    perfetto_decoder_free(input->perfetto);
    free(input->text);
}
