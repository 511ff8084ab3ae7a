/* doctor --bundle: an archive that a board's owner sends us, to show where our guesses are wrong. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tar.h>
#include <time.h>
#include <unistd.h>

#include "app/doctor/doctor.h"
#include "app/doctor/fc_time.h"
#include "capture/options.h"
#include "capture/session.h"
#include "formats/saved_events.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "model/decoder/decoder.h"

#define TAR_BLOCK_SIZE 512

/* The ustar format. A name must have under 100 bytes. libarchive would add too much to a static binary. */
struct tar_header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[TMAGLEN], version[TVERSLEN], unused[247];
};
_Static_assert(sizeof(struct tar_header) == TAR_BLOCK_SIZE, "a header is one block");

static const char zeros[TAR_BLOCK_SIZE];

static void write_header(struct output *output, const char *name, uint32_t size)
{
    struct tar_header header = {
        .mode = "0000644", .user = "0000000", .group = "0000000", .type = REGTYPE, .magic = TMAGIC};
    unsigned sum = 0;

    snprintf(header.name, sizeof(header.name), "%s", name);
    snprintf(header.size, sizeof(header.size), "%011o", size);
    snprintf(header.time, sizeof(header.time), "%011o", (uint32_t)time(NULL));
    memcpy(header.version, TVERSION, TVERSLEN);
    memset(header.checksum, ' ', sizeof(header.checksum));
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const uint8_t *)&header)[i];
    snprintf(header.checksum, sizeof(header.checksum), "%06o", sum);
    output_write(output, &header, sizeof(header));
}

static void fill_block(struct output *output, size_t size)
{
    output_write(output, zeros, -size % TAR_BLOCK_SIZE);
}

static void tar_add(struct output *output, const char *name, const void *bytes, size_t size)
{
    write_header(output, name, size);
    output_write(output, bytes, size);
    fill_block(output, size);
}

static void tar_add_file(struct output *output, const char *name, int fd)
{
    struct stat status;
    uint32_t size = fstat(fd, &status) == 0 ? MIN(status.st_size, INT32_MAX) : 0;

    write_header(output, name, size);
    for (uint32_t done = 0; done < size; done += OUTPUT_PIECE_LIMIT) {
        size_t piece = MIN(size - done, OUTPUT_PIECE_LIMIT);
        char *to = output_reserve(output);

        /* The header has promised that many bytes. */
        if (pread(fd, to, piece, done) != (ssize_t)piece)
            memset(to, 0, piece);
        output_commit(output, to + piece);
    }
    fill_block(output, size);
}

static void tar_finish(struct output *output)
{
    output_write(output, zeros, sizeof(zeros));
    output_write(output, zeros, sizeof(zeros));
}

#define TRIAL_SECONDS 2
#define FC_TIME_SIZE 8192

/* A short capture, and the driver's list of its last FCs. */
struct trial_capture {
    struct sink sink;
    int events;          /* a file in the format of --save-events, or -1 */
    const char *backend; /* NULL if there was no capture */
    uint64_t wall_clock_offset;
    uint64_t pairings[PAIRING_EXACT + 1], unnamed, lost_events;
    run_array runs;
    char fc_time[CORE_LIMIT][FC_TIME_SIZE]; /* empty where the driver has none */
    char *frames;                           /* the cameras' structs; may be NULL */
};

#define RUN_LIMIT 65536

static void take(struct sink *sink, const struct item *item)
{
    struct trial_capture *trial = CONTAINER_OF(sink, struct trial_capture, sink);

    if (item->kind == ITEM_START) {
        trial->backend = item->start->backend;
        trial->wall_clock_offset = elapsed(item->start->time, item->start->wall_clock_ns);
    } else if (item->kind == ITEM_TASK) {
        trial->pairings[item->task->pairing]++;
        trial->unnamed += !item->task->model;
    } else if (item->kind == ITEM_RUN && trial->runs.count < RUN_LIMIT) {
        *array_append(&trial->runs) = *item->run;
    } else if (item->kind == ITEM_END) {
        trial->lost_events = item->end->lost_events;
    }
}

static void read_driver_lists(struct trial_capture *trial)
{
    for (int core = 0; core < CORE_LIMIT; core++)
        read_fc_time(trial->fc_time[core], FC_TIME_SIZE, core);
}

static void run_until(struct session *session, uint64_t deadline)
{
    while (monotonic_ns() < deadline && !session_is_over(session))
        session_step(session, NULL, 0, deadline);
}

static void record(struct trial_capture *trial, struct session *session, struct checklist *list)
{
    /* The runtime may not yet have read the last completions that the driver lists. */
    const uint64_t afterwards = 50 * NS_PER_MS;
    struct output *output = output_adopt(fcntl(trial->events, F_DUPFD_CLOEXEC, 0), "the bundle's events");
    struct decoder *decoder = decoder_new(&trial->sink);
    struct saver saver;

    saver_init(&saver, output, decoder_stream(decoder));
    if (session_start(session, &saver.stream)) {
        run_until(session, monotonic_ns() + TRIAL_SECONDS * NS_PER_S);
        read_driver_lists(trial);
        run_until(session, monotonic_ns() + afterwards);
        trial->frames = examine_cameras(list, decoder);
        session_stop(session, "duration");
    }
    output_close(output);
    decoder_free(decoder);
}

/* Says why, if it cannot capture. With no pids in `options`, it only reads the driver's lists. */
static struct trial_capture *trial_take(const struct capture_options *options, struct checklist *list)
{
    struct trial_capture *trial = allocate(sizeof(*trial));
    struct session *session = options->pids.count > 0 ? session_open(options) : NULL;

    trial->sink.take = take;
    trial->events = session ? memfd_create("events", MFD_CLOEXEC) : -1;
    if (session && trial->events < 0)
        say("cannot keep the events in memory: %m.");
    if (trial->events >= 0)
        record(trial, session, list);
    else
        read_driver_lists(trial);
    session_close(session);
    return trial;
}

static void trial_free(struct trial_capture *trial)
{
    if (trial->events >= 0)
        close(trial->events);
    free(trial->runs.items);
    free(trial->frames);
    free(trial);
}

#define FOLDER "bputraced-doctor/"

static void describe_events(struct checklist *list, const struct trial_capture *trial, bool had_targets)
{
    const uint64_t *pairings = trial->pairings;
    uint64_t tasks = 0;

    if (!trial->backend) {
        checklist_problem(
            list, &(struct problem){"events", had_targets ? "the capture failed" : "no process has a runtime",
                                    "the bundle has no raw events, which tell us the most",
                                    had_targets ? "see the message above; without uprobes, add --inject"
                                                : "make the bundle with sudo, while a model runs"});
        return;
    }
    for (size_t i = 0; i < COUNT_OF(trial->pairings); i++)
        tasks += pairings[i];
    checklist_row(list, tasks ? MARK_OK : MARK_UNKNOWN, "events",
                  "%s tasks and %s FCs through %s; %s events lost", format_count(tasks).text,
                  format_count(trial->runs.count).text, trial->backend,
                  format_count(trial->lost_events).text);
    checklist_row(list, MARK_FACT, "pairing", "%s exact, %s by input, %s by order, %s none",
                  format_count(pairings[PAIRING_EXACT]).text, format_count(pairings[PAIRING_INPUT]).text,
                  format_count(pairings[PAIRING_ORDER]).text, format_count(pairings[PAIRING_NONE]).text);
    checklist_row(list, MARK_FACT, "model names", "%s tasks have none", format_count(trial->unnamed).text);
}

static struct short_text microseconds(uint64_t ns)
{
    return format_count((ns + NS_PER_US / 2) / NS_PER_US);
}

/* Our times include the way from the probe to the driver, and on UCP the way back. */
static bool agrees(const struct fc_comparison *result)
{
    return 2 * result->matched >= result->listed &&
           result->median_error_ns <= MAX(200 * NS_PER_US, result->driver_ns / 20);
}

static void describe_comparison(struct checklist *list, int core, const struct fc_comparison *result)
{
    bool fine = result->matched > 0 && agrees(result);

    checklist_row(list, fine ? MARK_OK : MARK_UNKNOWN, "fc_time",
                  "core %d: we saw %zu of the driver's last %zu FCs", core, result->matched, result->listed);
    if (result->listed == 0 || result->our_ns == 0)
        return;
    checklist_more(list, "hand-over to completion, median: driver %s us, ours %s us",
                   microseconds(result->driver_ns).text, microseconds(result->our_ns).text);
    if (result->matched > 0) {
        checklist_more(list, "difference for the same FC: median %s us, worst %s us",
                       microseconds(result->median_error_ns).text, microseconds(result->worst_error_ns).text);
        checklist_more(list, "their time on the core: driver %.1f ms, ours %.1f ms",
                       (double)result->driver_core_ns / NS_PER_MS, (double)result->our_core_ns / NS_PER_MS);
    }
    if (!fine)
        checklist_more(list, "We disagree with the driver. Please send us this bundle.");
}

static void compare_cores(struct output *output, struct checklist *list, const struct trial_capture *trial)
{
    bool any = false;

    for (int core = 0; core < CORE_LIMIT; core++) {
        const char *text = trial->fc_time[core];
        char name[64];

        if (!text[0])
            continue;

        struct fc_comparison result = fc_time_compare(text, core, &trial->runs, trial->wall_clock_offset);
        describe_comparison(list, core, &result);
        snprintf(name, sizeof(name), FOLDER "bpu%d-fc_time.txt", core);
        tar_add(output, name, text, strlen(text));
        any = true;
    }
    if (!any)
        checklist_row(list, MARK_UNKNOWN, "fc_time", "%s",
                      fc_time_is_safe() ? "the driver has none to compare our times with"
                                        : "not read: on X3 it can overrun a buffer of the kernel");
}

void bundle_write(struct output *output, struct checklist *list, const struct capture_options *options)
{
    checklist_print(list, "\nCapture of %d seconds\n", TRIAL_SECONDS);

    struct trial_capture *trial = trial_take(options, list);
    char *config = kernel_config_read();

    describe_events(list, trial, options->pids.count > 0);
    compare_cores(output, list, trial);

    const char *report = checklist_text(list);
    tar_add(output, FOLDER "doctor.txt", report, strlen(report));
    if (config)
        tar_add(output, FOLDER "kernel.config", config, strlen(config));
    if (trial->frames)
        tar_add(output, FOLDER "frames.txt", trial->frames, strlen(trial->frames));
    if (trial->backend)
        tar_add_file(output, FOLDER "capture.events", trial->events);
    tar_finish(output);
    free(config);
    trial_free(trial);
}
