#include "app/doctor/bundle.h"

#include <stdlib.h>
#include <string.h>

#include "app/doctor/board.h"
#include "app/doctor/kernel_config.h"
#include "app/doctor/sample.h"
#include "app/doctor/tar.h"
#include "lib/base/units.h"

#define FOLDER "bputraced-doctor/"

static void describe_events(struct sheet *sheet, const struct sample *sample, bool had_targets)
{
    const uint64_t *pairings = sample->pairings;
    uint64_t tasks = 0;

    if (!sample->backend) {
        sheet_lack(sheet,
                   &(struct lack){"events", had_targets ? "the capture failed" : "no process has a runtime",
                                  "the bundle has no raw events, which tell us the most",
                                  had_targets ? "see the message above; without uprobes, add --inject"
                                              : "make the bundle with sudo, while a model runs"});
        return;
    }
    for (size_t i = 0; i < COUNT_OF(sample->pairings); i++)
        tasks += pairings[i];
    sheet_row(sheet, tasks ? MARK_OK : MARK_UNKNOWN, "events",
              "%s tasks and %s FCs through %s; %s events lost", format_count(tasks).text,
              format_count(sample->runs.count).text, sample->backend, format_count(sample->lost_events).text);
    sheet_row(sheet, MARK_FACT, "pairing", "%s exact, %s by input, %s by order, %s none",
              format_count(pairings[PAIRING_EXACT]).text, format_count(pairings[PAIRING_INPUT]).text,
              format_count(pairings[PAIRING_ORDER]).text, format_count(pairings[PAIRING_NONE]).text);
    sheet_row(sheet, MARK_FACT, "model names", "%s tasks have none", format_count(sample->unnamed).text);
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

static void describe_comparison(struct sheet *sheet, int core, const struct fc_comparison *result)
{
    bool fine = result->matched > 0 && agrees(result);

    sheet_row(sheet, fine ? MARK_OK : MARK_UNKNOWN, "fc_time",
              "core %d: we saw %zu of the driver's last %zu FCs", core, result->matched, result->listed);
    if (result->listed == 0 || result->our_ns == 0)
        return;
    sheet_more(sheet, "hand-over to completion, median: driver %s us, ours %s us",
               microseconds(result->driver_ns).text, microseconds(result->our_ns).text);
    if (result->matched > 0) {
        sheet_more(sheet, "difference for the same FC: median %s us, worst %s us",
                   microseconds(result->median_error_ns).text, microseconds(result->worst_error_ns).text);
        sheet_more(sheet, "their time on the core: driver %.1f ms, ours %.1f ms",
                   (double)result->driver_core_ns / NS_PER_MS, (double)result->our_core_ns / NS_PER_MS);
    }
    if (!fine)
        sheet_more(sheet, "We disagree with the driver. Please send us this bundle.");
}

static void compare_cores(struct output *output, struct sheet *sheet, const struct sample *sample)
{
    bool any = false;

    for (int core = 0; core < CORE_LIMIT; core++) {
        const char *text = sample->fc_time[core];
        char name[64];

        if (!text[0])
            continue;

        struct fc_comparison result = fc_time_compare(text, core, &sample->runs, sample->wall_clock_offset);
        describe_comparison(sheet, core, &result);
        snprintf(name, sizeof(name), FOLDER "bpu%d-fc_time.txt", core);
        tar_add(output, name, text, strlen(text));
        any = true;
    }
    if (!any)
        sheet_row(sheet, MARK_UNKNOWN, "fc_time", "%s",
                  fc_time_is_safe() ? "the driver has none to compare our times with"
                                    : "not read: on X3 it can overrun a buffer of the kernel");
}

void bundle_write(struct output *output, struct sheet *sheet, const struct capture_options *options)
{
    sheet_print(sheet, "\nCapture of %d seconds\n", SAMPLE_SECONDS);

    struct sample *sample = sample_take(options);
    char *config = kernel_config_read();

    describe_events(sheet, sample, options->pids.count > 0);
    compare_cores(output, sheet, sample);

    const char *report = sheet_text(sheet);
    tar_add(output, FOLDER "doctor.txt", report, strlen(report));
    if (config)
        tar_add(output, FOLDER "kernel.config", config, strlen(config));
    if (sample->backend)
        tar_add_file(output, FOLDER "capture.events", sample->events);
    tar_finish(output);
    free(config);
    sample_free(sample);
}
