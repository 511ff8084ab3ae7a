#include "formats/read/read.h"

#include "formats/read/foreign.h"
#include "formats/read/playback.h"
#include "formats/read/scanner.h"
#include "formats/saved_events.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "model/decoder/decoder.h"

#define EVENTS_A_PROGRESS_STEP 4096

static void warn_of_damage(const struct scanner *scanner, const struct playback *playback)
{
    const char *name = scanner->input->name;

    if (scanner->cut || scanner->input->cut_short)
        say("warning: %s is cut short; its last, incomplete line is left out.", PRINTABLE(name));
    else if (playback_lacks_end(playback))
        say("warning: %s has no capture_end: it is cut short, or still being written.", PRINTABLE(name));
    damage_warn(&scanner->damage, name);
}

static bool read_text(struct input *input, struct sink *sink, bool everything)
{
    const char *otherwise = foreign_text_format(input->text, input->end - input->text);
    struct scanner scanner;
    struct fields fields;

    scanner_init(&scanner, input);
    bool more = scanner_next(&scanner, &fields), ok = more;
    if (!more && !scanner.failed && !damage_refuse(&scanner.damage, input->name))
        say("%s %s", PRINTABLE(input->name),
            scanner.cut ? "is cut short before its first event ends, or all its lines are cut." : otherwise);

    while (more && ok) {
        struct playback *playback = playback_new(sink, input->name, everything);

        while (playback_take(playback, &fields, scanner.prefix) && (more = scanner_next(&scanner, &fields)) &&
               !playback_is_over(playback, &fields))
            continue;
        ok = !scanner.failed && !damage_refuse(&scanner.damage, input->name) && playback_finish(playback);
        if (ok && !more)
            warn_of_damage(&scanner, playback);
        playback_free(playback);
    }
    return ok;
}

struct progress_stream {
    struct stream stream, *next;
    struct input *input;
    uint64_t events;
};

static void show_progress_and_pass_on(struct stream *stream, const struct event *event)
{
    struct progress_stream *progress = CONTAINER_OF(stream, struct progress_stream, stream);

    if (++progress->events % EVENTS_A_PROGRESS_STEP == 0)
        input_show_progress(progress->input);
    progress->next->take(progress->next, event);
}

static bool read_saved_events(struct input *input, struct sink *sink)
{
    struct decoder *decoder = decoder_new(sink);
    struct progress_stream progress = {{show_progress_and_pass_on}, decoder_stream(decoder), input, 0};
    bool ok = saved_read(input->file, input->name, &progress.stream);

    decoder_free(decoder);
    return ok;
}

bool read_file(const char *path, struct sink *sink, enum read_detail detail)
{
    struct input input;
    bool ok = input_open(&input, path);

    if (ok && input.is_saved_events)
        ok = read_saved_events(&input, sink);
    else if (ok)
        ok = read_text(&input, sink, detail == READ_EVERYTHING);
    input_close(&input);
    return ok;
}
