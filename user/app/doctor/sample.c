#include "app/doctor/sample.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "app/doctor/board.h"
#include "capture/session.h"
#include "formats/saved_events.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "model/decoder/decoder.h"

#define RUN_LIMIT 65536

static void take(struct sink *sink, const struct item *item)
{
    struct sample *sample = CONTAINER_OF(sink, struct sample, sink);

    if (item->kind == ITEM_START) {
        sample->backend = item->start->backend;
        sample->wall_clock_offset = elapsed(item->start->time, item->start->wall_clock_ns);
    } else if (item->kind == ITEM_TASK) {
        sample->pairings[item->task->pairing]++;
        sample->unnamed += !item->task->model;
    } else if (item->kind == ITEM_RUN && sample->runs.count < RUN_LIMIT) {
        *array_append(&sample->runs) = *item->run;
    } else if (item->kind == ITEM_END) {
        sample->lost_events = item->end->lost_events;
    }
}

static void read_driver_lists(struct sample *sample)
{
    for (int core = 0; core < CORE_LIMIT; core++)
        read_fc_time(sample->fc_time[core], FC_TIME_SIZE, core);
}

static void run_until(struct session *session, uint64_t deadline)
{
    while (monotonic_ns() < deadline && !session_is_over(session))
        session_step(session, NULL, 0, deadline);
}

static void record(struct sample *sample, struct session *session)
{
    /* The runtime may not yet have read the last completions that the driver lists. */
    const uint64_t afterwards = 50 * NS_PER_MS;
    struct output *output = output_adopt(fcntl(sample->events, F_DUPFD_CLOEXEC, 0), "the bundle's events");
    struct decoder *decoder = decoder_new(&sample->sink);
    struct saver saver;

    saver_init(&saver, output, decoder_stream(decoder));
    if (session_start(session, &saver.stream)) {
        run_until(session, monotonic_ns() + SAMPLE_SECONDS * NS_PER_S);
        read_driver_lists(sample);
        run_until(session, monotonic_ns() + afterwards);
        session_stop(session, "duration");
    }
    output_close(output);
    decoder_free(decoder);
}

struct sample *sample_take(const struct capture_options *options)
{
    struct sample *sample = allocate(sizeof(*sample));
    struct session *session = options->pids.count > 0 ? session_open(options) : NULL;

    sample->sink.take = take;
    sample->events = session ? memfd_create("events", MFD_CLOEXEC) : -1;
    if (session && sample->events < 0)
        say("cannot keep the events in memory: %m.");
    if (sample->events >= 0)
        record(sample, session);
    else
        read_driver_lists(sample);
    session_close(session);
    return sample;
}

void sample_free(struct sample *sample)
{
    if (sample->events >= 0)
        close(sample->events);
    free(sample->runs.items);
    free(sample);
}
