/* Sends a file through the readers to every output. */
#pragma once

#include <fcntl.h>

#include "analysis/html/diff_page.h"
#include "analysis/html/html.h"
#include "analysis/report/report.h"
#include "analysis/report/state.h"
#include "app/commands/reading.h"
#include "formats/layout/writer.h"
#include "scratch.h"

static inline void write_csv_row(void *output, const struct task *task, uint64_t wall_clock_ns)
{
    csv_write_task(output, task, wall_clock_ns);
}

static inline void read_into_everything(const uint8_t *data, size_t size)
{
    struct scratch file = scratch_file(data, size);
    struct output *output = output_adopt(open("/dev/null", O_WRONLY | O_CLOEXEC), "nothing");
    struct report *report =
        report_new(&(struct report_options){.charts = true, .on_task = write_csv_row, .context = output});
    struct sink *writer = trace_writer_new(output, size % 4 ? LAYOUT_LANES : LAYOUT_VENDOR,
                                           size % 3 ? FORMAT_JSON : FORMAT_PFTRACE);
    FILE *text = fopen("/dev/null", "we");
    struct diff_input compared;
    struct comparison comparison;
    struct tee tee;

    diff_input_init(&compared, NULL, NULL);
    tee_init(&tee);
    tee_add(&tee, &compared.sink);
    tee_add(&tee, writer);
    tee_add(&tee, report_sink(report));
    if (read_file_with_frames(file.path, &tee.sink, READ_EVERYTHING)) {
        report_print_details(report, text);
        report_print_json(report, text);
        comparison_make(&comparison, &compared, &compared);
        diff_print_text(&comparison, text);
        html_write_diff(&comparison, output);
        comparison_free(&comparison);
        html_write_report(report, output);
    }
    trace_writer_free(writer);
    diff_input_free(&compared);
    report_free(report);
    output_close(output);
    fclose(text);
    close(file.fd);
}
