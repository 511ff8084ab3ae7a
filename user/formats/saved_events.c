
#include "formats/saved_events.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

static void save(struct stream *stream, const struct event *event)
{
    struct saver *saver = CONTAINER_OF(stream, struct saver, stream);

    if (event->type == NOTE_START)
        output_printf(saver->output, SAVED_MAGIC "%d\n", SAVED_FORMAT);
    output_commit(saver->output, mempcpy(output_reserve(saver->output), event, event_size(event)));
    if (saver->next)
        saver->next->take(saver->next, event);
}

void saver_init(struct saver *saver, struct output *output, struct stream *next)
{
    *saver = (struct saver){{save}, next, output};
}

static bool read_first_line(gzFile file, const char *name)
{
    char line[64];

    if (!gzgets(file, line, sizeof(line)) || !text_starts_with(line, SAVED_MAGIC)) {
        say("%s does not hold events saved with --save-events.", PRINTABLE(name));
        return false;
    }
    long format = strtol(line + strlen(SAVED_MAGIC), NULL, 10);
    if (format != SAVED_FORMAT) {
        say("%s holds events of format %ld, and this bputraced knows up to %d.\n  Use a newer one.",
            PRINTABLE(name), format, SAVED_FORMAT);
        return false;
    }
    return true;
}

static bool read_event(gzFile file, struct event *event)
{
    return gzread(file, event, sizeof(*event)) == sizeof(*event) && event->data_size <= NOTE_DATA_LIMIT &&
           gzread(file, event->data, event->data_size) == event->data_size;
}

bool saved_read(gzFile file, const char *name, struct stream *stream)
{
    uint64_t buffer[(sizeof(struct event) + NOTE_DATA_LIMIT) / sizeof(uint64_t)], time;
    struct event *event = (struct event *)buffer;

    if (!read_first_line(file, name))
        return false;
    if (!read_event(file, event) || event->type != NOTE_START) {
        say("%s is damaged: it lacks the start of the capture.", PRINTABLE(name));
        return false;
    }
    do {
        time = event->time;
        stream->take(stream, event);
        if (event->type == NOTE_END)
            return true;
    } while (read_event(file, event) && event->time >= time && event->type != NOTE_START);

    say("%s is cut short or damaged; the events before that point are used.", PRINTABLE(name));
    stream_note(stream, "cut short", .type = NOTE_END, .time = time);
    return true;
}
