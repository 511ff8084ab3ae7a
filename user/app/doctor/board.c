/* The machine and its BPU. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "app/doctor/doctor.h"
#include "capture/board/poller.h"
#include "lib/base/text.h"
#include "lib/system/proc.h"

#define CORE_FILE "/devices/system/bpu/bpu%d/%s"
#define SENSORS_WAIT_NS (5 * NS_PER_S)

/* The driver prints 64 rows into one page with no check of the length, and X3's long times nearly fill it. */
bool fc_time_is_safe(void)
{
    return board_identify() != BOARD_X3;
}

void read_fc_time(char *text, size_t size, int core)
{
    text[0] = '\0';
    if (fc_time_is_safe())
        read_small_file(text, size, "%s" CORE_FILE, sysfs_root(), core, "fc_time");
}

static void describe_model(struct checklist *list)
{
    char model[256];

    if (read_small_file(model, sizeof(model), "%s/firmware/devicetree/base/model", sysfs_root()) <= 0 &&
        read_small_file(model, sizeof(model), "%s/class/dmi/id/product_name", sysfs_root()) <= 0)
        snprintf(model, sizeof(model), "unknown");
    checklist_row(list, MARK_FACT, "model", "%s", PRINTABLE(model));
}

static void describe_system(struct checklist *list)
{
    static const char key[] = "PRETTY_NAME=\"";
    char release[2048] = "", image[128];
    struct utsname system;

    uname(&system);
    checklist_row(list, MARK_FACT, "kernel", "Linux %s, %s%s", PRINTABLE(system.release), system.machine,
                  strstr(system.version, "PREEMPT_RT") ? ", PREEMPT_RT" : "");

    read_small_file(release, sizeof(release), "/etc/os-release");
    char *name = strstr(release, key);
    if (name) {
        name += strlen(key);
        name[strcspn(name, "\"\n")] = '\0';
        checklist_row(list, MARK_FACT, "system", "%s", PRINTABLE(name));
    }
    if (read_small_file(image, sizeof(image), "/etc/version") > 0)
        checklist_row(list, MARK_FACT, "image", "%s", PRINTABLE(image));
    checklist_row(list, MARK_FACT, "CPUs", "%ld", sysconf(_SC_NPROCESSORS_ONLN));
}

/* With either setting on, the driver no longer serves first in, first out. */
static void check_order(struct checklist *list, const struct board_sensor *sensor)
{
    const char *setting = strrchr(sensor->path, '/') + 1;
    char *state = format_text("%s is %g on core %d, so FCs can overtake each other", setting,
                              (double)sensor->thousandths / 1000, sensor->core);
    char *fix =
        format_text("if no model needs to preempt:  echo 0 | sudo tee /sys" CORE_FILE, sensor->core, setting);

    checklist_problem(list,
                      &(struct problem){"queue order", state,
                                        "the split of an FC's time into queue and BPU is an estimate", fix});
    free(state);
    free(fix);
}

static void describe_bpu(struct checklist *list, const struct board_sensors *sensors)
{
    bool has_core = false;

    for (const struct board_sensor *sensor = sensors->items; sensor < sensors->items + sensors->count;
         sensor++) {
        has_core |= sensor->kind == SYSFS_BPU_LOAD;
        if (sensor->is_fresh && sensor->kind == SYSFS_BPU_LOAD)
            checklist_row(list, MARK_OK, "BPU", "core %d is %g%% busy", sensor->core,
                          (double)sensor->thousandths / 1000);
        if (sensor->is_fresh && sensor->kind == SYSFS_QUEUE_SETTING && sensor->thousandths != 0)
            check_order(list, sensor);
    }
    if (!has_core)
        checklist_problem(
            list, &(struct problem){"BPU", "no core under /sys/devices/system/bpu",
                                    "the BPU's clock, and the check against the driver's own times",
                                    "on a board, see whether the driver started:  sudo dmesg | grep -i bpu"});
}

static void describe_sensors(struct checklist *list, const struct board_sensors *sensors)
{
    const char *title = "sensors";

    for (const struct board_sensor *sensor = sensors->items; sensor < sensors->items + sensors->count;
         sensor++) {
        if (!board_sensor_is_counter(sensor))
            continue;
        if (sensor->is_fresh)
            checklist_row(list, MARK_FACT, title, "%s: %g", PRINTABLE(sensor->name),
                          (double)sensor->thousandths / 1000);
        else
            checklist_row(list, MARK_FACT, title, "%s: %s", PRINTABLE(sensor->name),
                          sensor->error == ETIME ? "no answer in 1 s"
                          : sensor->error        ? strerror(sensor->error)
                                                 : "read only while the BPU works");
        title = "";
    }
}

enum board_kind examine_board(struct checklist *list)
{
    struct poller *poller = poller_new();
    const struct poll_result *result =
        poller && poller_start(poller, (struct poll_request){.finds_sensors = true})
            ? poller_collect(poller, SENSORS_WAIT_NS)
            : NULL;

    checklist_section(list, "Board");
    describe_model(list);
    describe_system(list);
    if (result) {
        describe_sensors(list, &result->sensors);
        describe_bpu(list, &result->sensors);
    } else {
        checklist_row(list, MARK_UNKNOWN, "sensors", "we could not read the sensors and the BPU's load");
    }
    poller_free(poller);

    enum board_kind kind = board_identify();
    return kind == BOARD_S100 ? BOARD_OTHER : kind;
}
