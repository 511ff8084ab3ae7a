/* What the doctor's capture showed of each camera: the layout of its frames, their clock and their ids. */
#include <stdlib.h>

#include "app/doctor/doctor.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "sources/camera/camera.h"

#define BYTES_A_LINE 16
#define SEND_IT "send us this bundle, with the board's name and release"

struct camera_report {
    struct checklist *list;
    char *dump;
};

static void add_dump(char **dump, const struct camera_facts *facts)
{
    text_append(dump, "%s of process %u", PRINTABLE(facts->stream), facts->pid);
    for (size_t i = 0; i < facts->raw_size; i++) {
        if (i % BYTES_A_LINE == 0)
            text_append(dump, "\n%4zu ", i);
        text_append(dump, " %02x", facts->raw[i]);
    }
    text_append(dump, "\n\n");
}

static void describe_camera(void *context, const struct camera_facts *facts)
{
    struct camera_report *report = context;
    struct checklist *list = report->list;

    checklist_row(list, MARK_OK, "frames", "%s from %s of process %u", format_count(facts->frames).text,
                  PRINTABLE(facts->stream), facts->pid);
    checklist_check(list, facts->layout, facts->layout,
                    &(struct problem){"frame layout", "none that we know fits",
                                      "frames cannot be followed by their address", SEND_IT});
    if (facts->with_age)
        checklist_row(list, MARK_OK, "frame clock", "%s fits %s frames; their mean age is %s", facts->clock,
                      format_count(facts->with_age).text,
                      format_time((double)facts->age_sum_ns / facts->with_age).text);
    else
        checklist_problem(list, &(struct problem){"frame clock", "none that we know fits",
                                                  "a frame's age is left out", SEND_IT});
    if (facts->with_id > 1)
        checklist_row(list, MARK_OK, "frame ids", "they change; %s skipped",
                      format_counted(facts->dropped, "frame was", "frames were").text);
    else if (facts->frames > 2)
        checklist_problem(list, &(struct problem){"frame ids", "they stay the same",
                                                  "the camera's drops are not counted",
                                                  "turn on frame ids in the sensor's configuration"});
    add_dump(&report->dump, facts);
}

char *examine_cameras(struct checklist *list, struct decoder *decoder)
{
    struct camera_report report = {list, NULL};

    camera_visit(decoder, describe_camera, &report);
    if (!report.dump)
        checklist_row(list, MARK_FACT, "frames", "we saw none come from a camera");
    return report.dump;
}
